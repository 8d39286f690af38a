package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// A worker holds the lock on a file of its own. The OS releases it when the
// process dies, so that others see at once that the worker is gone.

func (s *Store) workersDir() string { return filepath.Join(s.dir, "workers") }

// Worker implements [journal.Store]. The name is "pid@host/random".
func (s *Store) Worker(context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.worker == nil {
		host, _ := os.Hostname() // only a label
		name := fmt.Sprintf("%d@%s/%s", os.Getpid(), host, strings.ToLower(rand.Text()[:6]))
		lock := flock.New(filepath.Join(s.workersDir(), url.QueryEscape(name)))
		if err := lock.Lock(); err != nil {
			return "", fmt.Errorf("register as a worker: %w", err)
		}
		s.worker = lock
	}
	return url.QueryUnescape(filepath.Base(s.worker.Path()))
}

// Alive implements [journal.Store].
func (s *Store) Alive(_ context.Context, worker string) (bool, error) {
	lock := flock.New(filepath.Join(s.workersDir(), url.QueryEscape(worker)), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	switch {
	case errors.Is(err, os.ErrNotExist):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("look for worker %s: %w", worker, err)
	case free:
		release(lock)
	}
	return !free, nil
}

func (s *Store) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.worker != nil {
		release(s.worker)
	}
}

// release removes a lock file. One that stays behind is unlocked, which means the same.
func release(lock *flock.Flock) {
	lock.Close()
	os.Remove(lock.Path())
}
