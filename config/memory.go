package config

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/folder"
	inmemory "github.com/agentos/agentos/knowledge/memory"
	"github.com/agentos/agentos/knowledge/postgres"
	"github.com/agentos/agentos/knowledge/redis"
	"github.com/agentos/agentos/knowledge/sqlite"
)

type memorySpec struct {
	Store      string `json:"store,omitzero"`
	At         string `json:"at,omitzero"`
	Embeddings string `json:"embeddings,omitzero"`
}

// memory returns the file's knowledge store. By default each workspace has its
// own, so that two projects' agents of one name share nothing.
func (b *builder) memory() (m agentos.Memory) {
	store, where := b.Memory.Store, b.secret(b.Memory.At, "memory", "at")
	own := memoryFile(journal.NewBlob([]byte(b.dir())).Hash)
	if b.Memory.Embeddings != "" {
		m.Embedder = b.embedder(b.Memory.Embeddings)
	}
	switch {
	case where == "" && store == "" && b.DatabaseURL() != "":
		b.share(&m, own)
		return m
	case store == "memory":
		where = b.dir()
	case where == "" && (store == "" || store == "sqlite"):
		where = filepath.Join(b.Home, own)
	case where == "":
		b.fail(at("memory"), errors.New("needs at: the store's folder or URL"))
	case store == "" && strings.Contains(where, "://"):
		b.fail(at("memory"), errors.New("needs store: redis or postgres"))
	case store != "redis" && store != "postgres":
		where = b.inWorkspace(where)
	}
	if store == "folder" && b.Warn != nil && !b.restoring {
		if loose, _ := fs.Glob(os.DirFS(where), "*.md"); len(loose) > 0 {
			b.Warn(fmt.Errorf("no agent can recall %s: a folder store keeps what agents share in %s",
				filepath.Join(where, loose[0]), filepath.Join(where, "default", "shared")))
		}
	}
	m.ID, m.Open = store+" "+where, func(ctx context.Context) (knowledge.Store, error) {
		switch store {
		case "memory":
			return inmemory.New(), nil
		case "folder":
			return folder.Open(where)
		case "redis":
			return redis.Open(ctx, where)
		case "postgres":
			return postgres.Open(ctx, where)
		}
		if err := os.MkdirAll(filepath.Dir(where), 0o700); err != nil {
			return nil, err
		}
		return sqlite.Open(where)
	}
	return m
}

// memoryFile names a workspace's default store in the state folder.
func memoryFile(workspace string) string { return "memory/" + workspace + ".db" }

// libraryMemory is where the runtime keeps that of a config with no file.
const libraryMemory = "memory.db"

// memorySchema names what stands in a database for a default store's file.
func memorySchema(file string) string {
	return "agentos_" + strings.ReplaceAll(strings.TrimSuffix(file, ".db"), "/", "_")
}

// share keeps in the database what would be in a file of the state folder.
func (l Loader) share(m *agentos.Memory, file string) {
	database, schema := l.DatabaseURL(), memorySchema(file)
	m.ID, m.Open = "shared "+schema, func(ctx context.Context) (knowledge.Store, error) { return postgres.OpenIn(ctx, database, schema) }
}

// storeFiles returns the store's own path, if it is a folder or a file that the config names.
func (b *builder) storeFiles() []string {
	if where := b.builder(b.file).text(b.Memory.At); where != "" && !strings.Contains(where, "://") {
		return []string{b.inWorkspace(where)}
	}
	return nil
}
