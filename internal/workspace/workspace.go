// Package workspace keeps a task's file changes private, and lands them all or none.
//
// The journal holds a task's edits and their blobs. Everything that this package
// keeps on disk is a cache, which it can make again from the workspace and those edits.
package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/agentos/agentos/internal/ignore"
	"github.com/agentos/agentos/journal"
)

// Blobs reads one of the journal's blobs.
type Blobs func(hash string) ([]byte, error)

// A Workspace is the folder that a person works in.
type Workspace struct {
	// Dir is a git repository, a folder inside one, or neither.
	Dir string
	// Omit lists files, relative to Dir, that hold secrets and are never staged.
	Omit []string
	// Home is the state folder. It may lie inside Dir, and is never staged.
	Home string
	// Share has the globs of untracked folders and files that are present in a stage, but never land.
	Share []string
}

// A Conflict names the files where a task's edits overlap a person's.
type Conflict struct{ Paths []string }

func (c *Conflict) Error() string {
	return "the changes overlap other edits to " + strings.Join(c.Paths, ", ")
}

// A site is a workspace with its paths resolved.
type site struct {
	Workspace
	// store holds the workspace's objects, slots, caches and locks.
	store string
	// own is the folder of ours that must not be staged, if it lies in Dir, relative to that.
	own string
}

func (w Workspace) site() (s site, err error) {
	if w.Dir, err = resolve(w.Dir); err != nil {
		return s, fmt.Errorf("find the workspace: %w", err)
	}
	if err = os.MkdirAll(w.Home, 0o700); err != nil {
		return s, err
	}
	if w.Home, err = resolve(w.Home); err != nil {
		return s, err
	}
	s = site{Workspace: w, store: filepath.Join(w.Home, "stages", key(w.Dir))}
	if w.Home == w.Dir {
		return s, fmt.Errorf("the state folder %s is the workspace itself: choose another", w.Home)
	}
	if within(w.Dir, w.Home) {
		own, _ := filepath.Rel(w.Dir, w.Home)
		s.own = filepath.ToSlash(own)
	}
	return s, os.MkdirAll(s.store, 0o700)
}

func resolve(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

func within(dir, name string) bool {
	rel, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(rel)
}

// key makes a file name of any text.
func key(text string) string { return journal.NewBlob([]byte(text)).Hash[:16] }

// reserved reports whether no edit may have this path.
func (s site) reserved(name string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(name), "/"), ignore.Secret) ||
		s.own != "" && strings.HasPrefix(strings.ToLower(name)+"/", strings.ToLower(s.own)+"/")
}

func (s site) check(edits []journal.Edit) error {
	for _, e := range edits {
		if !fs.ValidPath(e.Path) || e.Path == "." || !filepath.IsLocal(e.Path) || s.reserved(e.Path) {
			return fmt.Errorf("%q is not a path that a task may change", e.Path)
		}
	}
	return nil
}

const lockPoll = 5 * time.Millisecond

func (s site) mutex(name string) *flock.Flock {
	return flock.New(filepath.Join(s.store, name+".lock"))
}

// locked runs do while no other goroutine or process holds the named lock.
func (s site) locked(ctx context.Context, name string, do func() error) error {
	lock := s.mutex(name)
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	return do()
}
