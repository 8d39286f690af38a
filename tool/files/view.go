package files

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

var (
	errOutside = errors.New("outside the workspace")
	errSecret  = errors.New("off limits, since it may hold secrets")
	errSpecial = errors.New("not a regular file")
)

// A view is the workspace for the length of one call.
type view struct {
	root *os.Root
	// dir is absolute, and resolved is the same with its links followed.
	dir, resolved string
	// hidden is known by identity, which no link or other spelling changes.
	hidden []fs.FileInfo
}

func (w Workspace) open() (*view, error) {
	dir, err := filepath.Abs(w.Dir)
	if err != nil {
		return nil, describe("the workspace", err)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, describe("the workspace", err)
	}
	root, err := os.OpenRoot(resolved)
	if err != nil {
		return nil, describe("the workspace", err)
	}
	v := &view{root: root, dir: dir, resolved: resolved}
	for _, name := range w.Hidden {
		v.hide(name)
	}
	// The workspace's own .env may be a link, hard or soft, to a file of any name.
	for name := range names(root) {
		if secret(name) {
			v.hide(filepath.Join(resolved, name))
		}
	}
	return v, nil
}

func (v *view) hide(name string) {
	if info, err := os.Stat(name); err == nil {
		v.hidden = append(v.hidden, info)
	}
}

// templates are the endings of .env files that are meant to be shared.
var templates = []string{".example", ".sample", ".template", ".tmpl", ".dist"}

// secret reports whether a file or folder of this name may hold secrets.
func secret(name string) bool {
	name = strings.ToLower(name)
	return name == ".git" || name == ".env" ||
		strings.HasPrefix(name, ".env.") && !slices.Contains(templates, path.Ext(name))
}

func (v *view) hides(info fs.FileInfo) bool {
	return slices.ContainsFunc(v.hidden, func(h fs.FileInfo) bool { return os.SameFile(h, info) })
}

// A target is a file or folder that the model may see.
type target struct {
	// path is relative to the workspace, and has forward slashes and no links.
	path string
	// shown is the path that was asked for, made relative to the workspace.
	shown string
	info  fs.FileInfo
}

// resolve is the one way from a model's path to a file. The root would stop a path
// from leaving the workspace anyway; following links first shows where inside it leads.
func (v *view) resolve(name string) (target, error) {
	local, ok := v.relative(name)
	if !ok {
		return target{}, describe(name, errOutside)
	}
	t := target{shown: local}
	if slices.ContainsFunc(strings.Split(local, "/"), secret) {
		return target{}, describe(t.shown, errSecret)
	}
	resolved, err := filepath.EvalSymlinks(filepath.Join(v.resolved, local))
	if err != nil {
		// What is missing from a place out of reach is not for the model to learn.
		if local != "." {
			if _, above := v.resolve(path.Dir(local)); above != nil {
				err = errors.Unwrap(above)
			}
		}
		return target{}, describe(t.shown, err)
	}
	if t.path, ok = v.relative(resolved); !ok {
		return target{}, describe(t.shown, errOutside)
	}
	for step := range lineage(t.path) {
		if t.info, err = v.root.Lstat(step); err != nil {
			return target{}, describe(t.shown, err)
		}
		if secret(path.Base(step)) || v.hides(t.info) {
			return target{}, describe(t.shown, errSecret)
		}
	}
	return t, nil
}

// maxPath is longer than any path that an OS accepts.
const maxPath = 4096

// relative reports whether name lies in the workspace, going by its text alone.
func (v *view) relative(name string) (string, bool) {
	local := filepath.Clean(name)
	if filepath.IsAbs(local) {
		if local, _ = filepath.Rel(v.resolved, name); !filepath.IsLocal(local) {
			local, _ = filepath.Rel(v.dir, name)
		}
	}
	return filepath.ToSlash(local), filepath.IsLocal(local) && len(local) <= maxPath
}

// lineage yields ".", each folder on the way down to name, and then name.
func lineage(name string) iter.Seq[string] {
	steps := []string{name}
	for name != "." {
		name = path.Dir(name)
		steps = append(steps, name)
	}
	slices.Reverse(steps)
	return slices.Values(steps)
}

// openFile opens what was seen to be info, if that is a regular file. Opening a
// FIFO would block, and opening a device can have effects.
func openFile(dir *os.Root, name string, info fs.FileInfo) (*os.File, error) {
	if !info.Mode().IsRegular() {
		return nil, errSpecial
	}
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if now, err := f.Stat(); err != nil || !now.Mode().IsRegular() || !os.SameFile(info, now) {
		f.Close()
		return nil, errors.New("replaced while it was being opened: try again")
	}
	return f, nil
}

var errMissing = errors.New("no such file or folder; list_files shows what exists")

// describe names a failure by the model's path, not the machine's.
func describe(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errMissing
	}
	return fmt.Errorf("%.300s: %w", name, err)
}
