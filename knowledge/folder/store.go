// Package folder keeps knowledge as Markdown files: the entry notes/deploy is
// notes/deploy.md. People may edit, add and delete them at any time, and the
// processes on a machine can share them. The index is in memory, and a search
// first looks at the time and size of every file.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// What is not for people to edit is in a hidden folder, which no path can name.
const (
	private    = ".knowledge"
	lockFile   = private + "/lock"
	planFile   = private + "/plan"
	stagedDir  = private + "/staged"
	commitsDir = private + "/commits" // an empty file for each id
	recordsDir = private + "/records" // a [record] for each entry
	usedDir    = private + "/used"    // the time of each entry's last Touch
)

// A Store is a [knowledge.Store] in a folder.
type Store struct {
	root      *os.Root // refuses every name that leads outside
	foldsCase bool     // the file system takes A and a for one name

	mu     sync.Mutex
	lock   *flock.Flock
	table  *search.Table
	loaded map[string]loaded
}

var _ knowledge.Store = (*Store)(nil)

// Open opens the store in dir, and creates it if there is none.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	s := &Store{lock: flock.New(filepath.Join(dir, lockFile)), table: search.NewTable(), loaded: map[string]loaded{}}
	if err == nil {
		s.root, err = os.OpenRoot(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open knowledge: %w", err)
	}
	if err := s.locked(context.Background(), func() error { return nil }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	_, err = s.root.Lstat(strings.ToUpper(private))
	s.foldsCase = err == nil
	return s, nil
}

// Close waits for the call in progress, and releases the store.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.root.Close()
}

// locked runs fn while no other handle is at work, and no commit is half done.
func (s *Store) locked(ctx context.Context, fn func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	// The lock is taken by its name, so root first vouches for where that leads.
	err := s.root.MkdirAll(private, 0o700)
	if err == nil {
		if _, err = s.root.Stat(lockFile); errors.Is(err, fs.ErrNotExist) {
			err = s.root.WriteFile(lockFile, nil, 0o600)
		}
	}
	if err == nil {
		err = s.lock.Lock()
	}
	if err == nil {
		defer s.lock.Close()
		err = s.finish()
	}
	if err != nil {
		return fmt.Errorf("knowledge in %s: %w", s.root.Name(), err)
	}
	return fn()
}

// view runs fn when the table has caught up with every file.
func view[T any](ctx context.Context, s *Store, fn func() (T, error)) (v T, err error) {
	err = s.locked(ctx, func() error {
		if err = s.scan(); err == nil {
			v, err = fn()
		}
		return err
	})
	return v, err
}

// Read implements [knowledge.Store].
func (s *Store) Read(ctx context.Context, path string) (e knowledge.Entry, err error) {
	err = s.locked(ctx, func() error {
		if err = s.refresh(path); errors.Is(err, knowledge.ErrInvalid) {
			return fmt.Errorf("%w: %w", knowledge.ErrNotFound, err)
		} else if err == nil {
			e, err = s.table.Read(ctx, path)
		}
		return err
	})
	return e, err
}

// List implements [knowledge.Store].
func (s *Store) List(ctx context.Context, folder, after string, limit int) ([]knowledge.Entry, error) {
	return view(ctx, s, func() ([]knowledge.Entry, error) { return s.table.List(folder, after, limit), nil })
}

// Search implements [knowledge.Store].
func (s *Store) Search(ctx context.Context, q knowledge.Query) ([]knowledge.Passage, error) {
	return view(ctx, s, func() ([]knowledge.Passage, error) { return search.Search(ctx, s.table, q) })
}

// Neighbours implements [knowledge.Store].
func (s *Store) Neighbours(ctx context.Context, path string, hops int, folders []string, limit int) ([]knowledge.Neighbour, error) {
	return view(ctx, s, func() ([]knowledge.Neighbour, error) { return search.Walk(ctx, s.table, path, hops, folders, limit) })
}

// Touch implements [knowledge.Store]. It is not synced: a crash may lose a use.
func (s *Store) Touch(ctx context.Context, at time.Time, paths []string) error {
	return s.locked(ctx, func() error {
		err := s.root.MkdirAll(usedDir, 0o700)
		for _, path := range paths {
			if s.refresh(path) == nil && s.loaded[path].info != nil && at.After(s.used(path)) {
				err = errors.Join(err, s.root.WriteFile(keyed(usedDir, path), at.AppendFormat(nil, time.RFC3339Nano), 0o600))
			}
		}
		return err
	})
}

// used returns the time of an entry's last Touch, or the zero time.
func (s *Store) used(path string) time.Time {
	data, _ := s.root.ReadFile(keyed(usedDir, path))
	at, _ := time.Parse(time.RFC3339Nano, string(data))
	return at
}

// Trim implements [knowledge.Store].
func (s *Store) Trim(ctx context.Context, folder string, kind knowledge.Kind, keep int) error {
	return s.locked(ctx, func() error {
		if err := s.scan(); err != nil {
			return err
		}
		for _, path := range s.table.Surplus(folder, kind, 0) {
			s.table.Touch(path, s.used(path))
		}
		var deletes []knowledge.Write
		for _, path := range s.table.Surplus(folder, kind, keep) {
			deletes = append(deletes, knowledge.Write{Entry: knowledge.Entry{Path: path}, Delete: true})
		}
		return s.commit("", deletes)
	})
}
