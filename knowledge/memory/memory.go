// Package memory is a knowledge store that lasts as long as its process.
package memory

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// A Store is a [knowledge.Store] in memory.
type Store struct {
	mu      sync.RWMutex
	table   *search.Table
	commits map[string]bool
	version int64
}

var _ knowledge.Store = (*Store)(nil)

// New returns an empty store.
func New() *Store { return &Store{table: search.NewTable(), commits: map[string]bool{}} }

// Read implements [knowledge.Store].
func (s *Store) Read(ctx context.Context, path string) (knowledge.Entry, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.table.Read(ctx, path)
}

// List implements [knowledge.Store].
func (s *Store) List(_ context.Context, folder, after string, limit int) ([]knowledge.Entry, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.table.List(folder, after, limit), nil
}

// Search implements [knowledge.Store].
func (s *Store) Search(ctx context.Context, q knowledge.Query) ([]knowledge.Passage, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return search.Search(ctx, s.table, q)
}

// Neighbours implements [knowledge.Store].
func (s *Store) Neighbours(ctx context.Context, path string, hops int, folders []string, limit int) ([]knowledge.Neighbour, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return search.Walk(ctx, s.table, path, hops, folders, limit)
}

// Commit implements [knowledge.Store].
func (s *Store) Commit(ctx context.Context, id string, writes []knowledge.Write) error {
	if err := cmp.Or(ctx.Err(), knowledge.Check(writes)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.commits[id] {
		return nil
	}
	if err := knowledge.CheckVersions(writes, s.table.Version); err != nil {
		return err
	}
	s.version++
	for _, w := range writes {
		if w.Version = s.version; w.Delete {
			s.table.Delete(w.Path)
		} else {
			s.table.Put(w.Entry, w.Vectors)
		}
	}
	s.commits[id] = id != ""
	return nil
}

// Touch implements [knowledge.Store].
func (s *Store) Touch(_ context.Context, at time.Time, paths []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths {
		s.table.Touch(path, at)
	}
	return nil
}

// Trim implements [knowledge.Store].
func (s *Store) Trim(_ context.Context, folder string, kind knowledge.Kind, keep int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range s.table.Surplus(folder, kind, keep) {
		s.table.Delete(path)
	}
	return nil
}

// Close does nothing: the entries stay for the store's other users.
func (s *Store) Close() error { return nil }
