// Package sqlite keeps journals in one SQLite file, which the processes on a
// machine can share. Every commit is synced, and concurrent appends share one.
package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/moved"
	"github.com/agentos/agentos/journal/internal/presence"
)

const (
	// File is the name of the database in the store's folder.
	File = "journal.db"
	// Restoring is the name of a folder that is there until a restore has finished.
	Restoring = "restore.tmp"
)

// maxReaders is how many queries run at once.
const maxReaders = 4

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is a [journal.Store] in a folder.
type Store struct {
	dir, path string
	writer    *writer
	// readers holds one entry for each query that may run; nil until first used.
	readers chan *sqlite.Conn
	workers *presence.Folder

	close func() error
}

var _ journal.Store = (*Store)(nil)

// Open opens the store in dir, and creates it if there is none.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, path: filepath.Join(dir, File), readers: make(chan *sqlite.Conn, maxReaders)}
	c, err := s.prepare()
	if err != nil {
		return nil, fmt.Errorf("open journal %s: %w", s.path, err)
	}
	if s.writer, err = startWriter(c); err != nil {
		return nil, errors.Join(fmt.Errorf("open journal %s: %w", s.path, err), c.Close())
	}
	for range maxReaders {
		s.readers <- nil
	}
	s.close = sync.OnceValue(s.shutDown)
	return s, nil
}

// prepare returns the writer's connection to an up-to-date database.
func (s *Store) prepare() (*sqlite.Conn, error) {
	if _, err := os.Stat(filepath.Join(s.dir, Restoring)); err == nil {
		return nil, errors.New("a restore has not finished: wait for it, or run it again")
	}
	err := moved.Check(s.dir) // or a journal that has been cleared away would be made anew
	if err != nil {
		return nil, err
	}
	if s.workers, err = presence.In(s.dir); err != nil {
		return nil, err
	}
	c, err := sqlite.Open(s.path, migrations)
	if err != nil {
		return nil, err
	} else if err := moved.Check(s.dir); err != nil { // again, now that the connection keeps a migration out
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Worker implements [journal.Store].
func (s *Store) Worker(context.Context) (string, error) { return s.workers.Enter() }

// Alive implements [journal.Store]. The OS shows at once that a worker has died.
func (s *Store) Alive(_ context.Context, worker string) (bool, error) { return s.workers.Alive(worker) }

// Close waits for the appends and queries in progress, and releases the store.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	var errs []error
	for range maxReaders {
		if c := <-s.readers; c != nil {
			errs = append(errs, c.Close())
		}
	}
	close(s.readers)
	defer s.workers.Leave()
	return errors.Join(append(errs, s.writer.stop())...)
}
