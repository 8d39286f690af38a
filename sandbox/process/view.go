package process

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/agentos/agentos/sandbox"
)

type access int

const (
	hidden access = iota
	readable
	writable
)

// A view is what a job may do with the host's files.
type view struct {
	// paths exist, and pass through no link. The deepest one above a file decides,
	// and a file below none is hidden.
	paths map[string]access
	// links gives the real path of each that was named through a link.
	links map[string]string
}

func newView(job sandbox.Job, scratch string, tools *toolchains) (view, error) {
	v := view{paths: map[string]access{}, links: map[string]string{}}
	for _, path := range tools.readable {
		_, _ = v.add(path, readable) // most machines lack most of these
	}
	for _, path := range tools.secret {
		_, _ = v.add(path, hidden)
	}
	var concealed []string
	for _, path := range job.Hidden {
		actual, err := v.add(path, hidden)
		if absent(err) || errors.Is(err, fs.ErrPermission) { // beyond our reach is beyond the job's
			continue
		} else if err != nil {
			return v, fmt.Errorf("hide %s: %w", path, err)
		}
		concealed = append(concealed, actual)
		maps.DeleteFunc(v.paths, func(other string, _ access) bool { return within(other, actual) })
	}
	for _, path := range job.Readable {
		if _, err := v.add(path, readable); err != nil && !absent(err) {
			return v, fmt.Errorf("let the job read %s: %w", path, err)
		}
	}
	for _, path := range concealed {
		v.paths[path] = hidden
	}
	for _, path := range []string{scratch, job.Dir, job.Cache} {
		if path == "" {
			continue
		}
		actual, err := v.add(path, writable)
		if err != nil {
			return v, fmt.Errorf("let the job write %s: %w", path, err)
		}
		for _, secret := range concealed {
			if secret != actual && within(secret, actual) {
				// One job could rename the folder above it, and the next would read it.
				return v, fmt.Errorf("cannot hide %s, because the job may write %s: move it out", secret, path)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(v.paths)) {
		if above := v.at(filepath.Dir(path)); path != "/" && (above == v.paths[path] || above == writable) {
			delete(v.paths, path)
		}
	}
	if v.paths["/"] == hidden {
		delete(v.paths, "/")
	}
	return v, nil
}

func (v view) add(path string, a access) (actual string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	if actual, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	v.paths[actual] = a
	if actual != path && a != hidden {
		v.links[path] = actual
	}
	return actual, nil
}

// at returns the access to a real path.
func (v view) at(path string) access {
	for {
		if a, ok := v.paths[path]; ok || path == filepath.Dir(path) {
			return a
		}
		path = filepath.Dir(path)
	}
}

// within reports whether path is dir or lies below it. Both are clean.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
