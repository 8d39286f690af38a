// Package presence shows which workers of one machine are alive. Each holds the lock on a
// file of its own, which the OS releases when the process dies.
package presence

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// remember is how long the file of a worker that died stays, as evidence of that.
const remember = 7 * 24 * time.Hour

// A Folder holds the files of the workers that share a state folder.
type Folder struct {
	dir, host string

	mu   sync.Mutex
	name string
	lock *flock.Flock
}

// In returns the one in a state folder, and makes both if need be.
func In(home string) (*Folder, error) {
	f := &Folder{dir: filepath.Join(home, "workers")}
	f.host, _ = os.Hostname() // without it the folder alone stands for the machine
	return f, os.MkdirAll(f.dir, 0o700)
}

// Enter makes this process a worker, if it is not one yet, and returns its name: "pid@host/random".
func (f *Folder) Enter() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock == nil {
		f.sweep()
		name := fmt.Sprintf("%d@%s/%s", os.Getpid(), f.host, strings.ToLower(rand.Text()[:6]))
		lock := flock.New(filepath.Join(f.dir, url.QueryEscape(name)))
		if err := lock.Lock(); err != nil {
			return "", fmt.Errorf("register as a worker: %w", err)
		}
		f.name, f.lock = name, lock
	}
	return f.name, nil
}

// sweep removes old evidence. What it misses costs only an empty file.
func (f *Folder) sweep() {
	entries, _ := os.ReadDir(f.dir)
	for _, e := range entries {
		name, _ := url.QueryUnescape(e.Name())
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > remember && f.Died(name) {
			os.Remove(filepath.Join(f.dir, e.Name()))
		}
	}
}

// Leave removes this process's file. One that stays behind is unlocked, which means the same.
func (f *Folder) Leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lock != nil {
		f.lock.Close()
		os.Remove(f.lock.Path())
	}
}

// Alive reports whether a worker holds its file.
func (f *Folder) Alive(worker string) (bool, error) {
	free, err := f.free(worker)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("look for worker %s: %w", worker, err)
	}
	return !free, nil
}

// Died reports whether a worker was a process on this machine, and ended without leaving.
func (f *Folder) Died(worker string) bool {
	if !strings.Contains(worker, "@"+f.host+"/") {
		return false
	}
	free, _ := f.free(worker)
	return free
}

func (f *Folder) free(worker string) (bool, error) {
	lock := flock.New(filepath.Join(f.dir, url.QueryEscape(worker)), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	return lock.TryRLock()
}
