package config

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/identity"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/postgres"
	"github.com/agentos/agentos/journal/sqlite"
	memories "github.com/agentos/agentos/knowledge/postgres"
	"github.com/agentos/agentos/tool"
)

// Migrated is what [Loader.Migrate] did.
type Migrated struct {
	postgres.Loaded
	// Memory is how many entries of memory were copied.
	Memory int64 `json:"memory"`
}

// Migrate moves the state folder's journal, identity key and default memory into the database, as [postgres.Store.Load] says.
func (l Loader) Migrate(ctx context.Context) (done Migrated, _ error) {
	home, err := filepath.Abs(l.Empty().Home)
	if err != nil {
		return done, err
	}
	from := postgres.Source{Journal: filepath.Join(home, sqlite.File)}
	if tool.Caller(ctx) != "" {
		return done, fmt.Errorf("%w: only a person can migrate a state folder", agentos.ErrForbidden)
	} else if _, err := os.Stat(filepath.Join(home, sqlite.Restoring)); err == nil {
		return done, fmt.Errorf("a restore into %s has not finished: wait for it, or run it again", home)
	} else if _, err := os.Stat(from.Journal); err != nil {
		return done, fmt.Errorf("there is no state to migrate; name the folder with --home: %w", err)
	}
	key, err := os.ReadFile(filepath.Join(home, identity.File))
	if err == nil {
		_, err = identity.Load(filepath.Join(home, identity.File))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return done, err
	}
	from.Key, from.Also = string(key), func(ctx context.Context, tx pgx.Tx) error {
		workspaces, _ := fs.Glob(os.DirFS(home), memoryFile(strings.Repeat("[0-9a-f]", len(journal.NewBlob(nil).Hash)))) // the patterns are valid
		library, _ := fs.Glob(os.DirFS(home), libraryMemory)
		for _, file := range append(workspaces, library...) {
			entries, err := memories.Load(ctx, tx, memorySchema(file), filepath.Join(home, file))
			if done.Memory += entries; err != nil {
				return err
			}
		}
		return nil
	}
	store, err := postgres.Open(ctx, l.DatabaseURL(), home)
	if err != nil {
		return done, err
	}
	defer store.Close()
	done.Loaded, err = store.Load(ctx, from)
	return done, err
}
