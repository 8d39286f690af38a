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

	"github.com/agentos/agentos/internal/ignore"
	"github.com/agentos/agentos/tool"
)

var (
	errOutside = errors.New("outside the workspace")
	errSecret  = errors.New("off limits, since it may hold secrets")
	errSpecial = errors.New("not a regular file")
)

// A view is the workspace, or the stage that stands for it, for the length of one call.
type view struct {
	root *os.Root
	// resolved is the root's absolute path, with its links followed.
	resolved string
	// aliases are all the absolute paths that mean the root.
	aliases []string
	// hidden is known by identity, which no link or other spelling changes.
	hidden []fs.FileInfo
	// reserved are the hidden paths within the root, which may not exist yet.
	reserved []string
	// shared are the folders outside the root that links may lead to, for reading.
	shared []*os.Root
}

func (w Workspace) open(stage *tool.Stage) (*view, error) {
	dirs := []string{w.Dir}
	if stage != nil {
		dirs = []string{stage.Dir, w.Dir} // in this order, since a stage may lie in the workspace
	}
	v := &view{}
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return nil, describe("the workspace", err)
		}
		resolved, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return nil, describe("the workspace", err)
		}
		v.aliases = append(v.aliases, resolved, dir)
	}
	v.resolved = v.aliases[0]
	var err error
	if v.root, err = os.OpenRoot(v.resolved); err != nil {
		return nil, describe("the workspace", err)
	}
	for _, name := range w.Hidden {
		v.hide(name)
		if local, ok := v.relative(name); ok && local != "." {
			v.hide(filepath.Join(v.resolved, local))
			v.reserved = append(v.reserved, local)
		}
	}
	// The workspace's own .env may be a link, hard or soft, to a file of any name.
	for name := range names(v.root) {
		if ignore.Secret(name) {
			v.hide(filepath.Join(v.resolved, name))
		}
	}
	if stage != nil {
		for _, dir := range stage.Readable {
			v.share(dir)
		}
	}
	return v, nil
}

func (v *view) share(dir string) {
	if dir, err := filepath.EvalSymlinks(dir); err == nil && !secretIn(filepath.ToSlash(dir)) {
		if root, err := os.OpenRoot(dir); err == nil {
			v.shared = append(v.shared, root)
		}
	}
}

func (v *view) close() {
	v.root.Close()
	for _, root := range v.shared {
		root.Close()
	}
}

func secretIn(name string) bool { return slices.ContainsFunc(strings.Split(name, "/"), ignore.Secret) }

func (v *view) hide(name string) {
	if info, err := os.Stat(name); err == nil {
		v.hidden = append(v.hidden, info)
	}
}

func (v *view) hides(info fs.FileInfo) bool {
	return slices.ContainsFunc(v.hidden, func(h fs.FileInfo) bool { return os.SameFile(h, info) })
}

// A target is a file or folder that the model may see.
type target struct {
	// The path is relative to the workspace, and has forward slashes. It has no
	// links, unless it leads into a shared folder.
	entry
	// shown is the path that was asked for, made relative to the workspace.
	shown string
}

// resolve is the one way from a model's path to a file. The root would stop a path
// from leaving the workspace anyway; following links first shows where inside it leads.
func (v *view) resolve(name string) (target, error) {
	local, ok := v.relative(name)
	if !ok {
		return target{}, v.outside(name)
	}
	t := target{shown: local}
	if secretIn(local) {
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
	for _, root := range append([]*os.Root{v.root}, v.shared...) {
		if name, ok := under(root.Name(), resolved); ok {
			t.entry = entry{path: name, dir: root, name: name}
			break
		}
	}
	if t.dir == nil {
		return target{}, describe(t.shown, errOutside)
	} else if t.dir != v.root {
		t.path = t.shown
	}
	for step := range lineage(t.name) {
		if t.info, err = t.dir.Lstat(step); err != nil {
			return target{}, describe(t.shown, err)
		}
		if ignore.Secret(path.Base(step)) || v.hides(t.info) {
			return target{}, describe(t.shown, errSecret)
		}
	}
	return t, nil
}

// outside refuses a path, without repeating a stage's own in it.
func (v *view) outside(name string) error {
	for _, dir := range v.aliases {
		if rest, ok := strings.CutPrefix(name, dir+string(filepath.Separator)); ok {
			return describe(rest, errOutside)
		}
	}
	return describe(name, errOutside)
}

// maxPath is longer than any path that an OS accepts.
const maxPath = 4096

// relative reports whether name lies in the workspace, going by its text alone.
func (v *view) relative(name string) (string, bool) {
	for _, dir := range v.aliases {
		if local, ok := under(dir, name); ok {
			return local, true
		}
	}
	return "", false
}

// under returns name relative to dir, where a relative name starts.
func under(dir, name string) (string, bool) {
	local := filepath.Clean(name)
	if filepath.IsAbs(local) {
		local, _ = filepath.Rel(dir, name)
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
	} else if inner, ok := errors.AsType[*os.LinkError](err); ok {
		err = inner.Err
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errMissing
	}
	return fmt.Errorf("%.300s: %w", name, err)
}
