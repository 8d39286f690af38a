package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/agentos/agentos/internal/ignore"
	"github.com/agentos/agentos/journal"
)

// maxRounds bounds the surveys of one operation. Putting back a .gitignore brings other files to light.
const maxRounds = 8

var errRestless = errors.New("its files keep changing: stop whatever is writing to them")

// A tree is a stage's folder, open for one operation. Untrusted code controls what is in it.
type tree struct {
	*Stage
	root    *os.Root
	objects objects
	// dirty is set when the index differs from the saved one.
	dirty bool
}

func (s *Stage) openTree() (*tree, error) {
	if info, err := os.Lstat(s.Dir); err == nil && !info.IsDir() {
		_ = os.Remove(s.Dir) // MkdirAll fails if it stays
	}
	store := filepath.Join(s.site.store, "objects")
	if err := errors.Join(os.MkdirAll(s.Dir, 0o755), os.Chmod(s.Dir, 0o755), os.MkdirAll(store, 0o700)); err != nil {
		return nil, err
	}
	t := &tree{Stage: s}
	var err error
	if t.root, err = os.OpenRoot(s.Dir); err != nil {
		return nil, err
	}
	if t.objects.Root, err = os.OpenRoot(store); err != nil {
		return nil, errors.Join(err, t.root.Close())
	}
	return t, nil
}

func (t *tree) close() {
	if t.dirty {
		_ = t.index.save(filepath.Join(t.slot, indexFile)) // an old index only makes the next survey slower
	}
	t.root.Close()
	t.objects.Close()
}

// survey brings the index up to date, and returns the paths that differ from the last
// snapshot, sorted. New ignored files are left out, unless all is set.
func (t *tree) survey(ctx context.Context, all bool) (differing []string, err error) {
	needed := t.needed()
	start := time.Now()
	w := walk{repo: t.repo, last: t.index, visit: func(n *node) (verdict, error) { return t.visit(n, needed, all, start) }}
	if err := w.run(ctx, t.root); err != nil {
		return nil, err
	}
	found, changed := w.result()
	t.index, t.dirty = found, t.dirty || changed
	seen := 0
	for name, e := range t.base {
		if _, edited := t.edits[name]; !edited && fileOf(e) != absent {
			now, ok := found[name]
			if ok {
				seen++
			}
			if now.Version != e.Version {
				differing = append(differing, name)
			}
		}
	}
	for name, e := range t.edits {
		if fileOf(found[name]) != e.New {
			differing = append(differing, name)
		}
	}
	if seen < len(found) {
		for name, e := range found {
			if _, edited := t.edits[name]; !edited && fileOf(t.base[name]) == absent && (e.Mode != folder || all && !needed[name]) {
				differing = append(differing, name)
			}
		}
	}
	slices.Sort(differing)
	return differing, nil
}

// needed returns the folders that the base and the edits need.
func (t *tree) needed() map[string]bool {
	dirs := map[string]bool{}
	add := func(name string) {
		if dir, _ := path.Split(name); dir != "" && !dirs[dir[:len(dir)-1]] {
			for dir := range parents(name) {
				dirs[dir] = true
			}
		}
	}
	for name, e := range t.base {
		if fileOf(e) == absent {
			name += "/"
		}
		add(name)
	}
	for name := range t.edits {
		add(name)
	}
	return dirs
}

func (t *tree) visit(n *node, needed map[string]bool, all bool, start time.Time) (_ verdict, err error) {
	last := t.index[n.path]
	if n.Mode != folder && last.stamp == n.stamp && !n.ignored && (!all || n.perm == permOf(n.Mode)) {
		n.Version = last.Version
		return list, nil
	}
	secret := ignore.Secret(n.name)
	// What is shared never lands, whether or not git ignores it.
	n.ignored = !all && (n.ignored || t.base[n.path].Mode == shared || !needed[n.path] && t.site.shares(n.path))
	if n.Mode == folder && !secret && (needed[n.path] || !n.ignored && !all) {
		if n.perm&0o700 != 0o700 || all && n.perm != 0o755 {
			err = n.dir.Chmod(n.name, 0o755)
		}
		return enter, err
	}
	old, recorded := t.recorded(n.path)
	switch {
	case n.ignored && !secret && old == absent && recorded == absent:
		return skip, nil
	case n.Mode == folder || n.Mode == special:
		n.Mode = special
	case all && (recorded == absent || n.Mode != journal.Link && n.perm != permOf(n.Mode)):
		n.Mode, n.changed = special, 0 // it need not be read to be removed
	case last.stamp == n.stamp:
		n.Version = last.Version
	case n.size > maxFile && n.size != t.base[n.path].size:
		n.Mode = special
	default:
		if n.Mode != journal.Link && n.perm&0o400 == 0 {
			err = n.dir.Chmod(n.name, n.perm|0o400)
		}
		if err == nil {
			n.Blob, err = pour(io.Discard, n.dir, n.name, n.Mode)
		}
		if n.entry = n.asOf(start); err != nil {
			return skip, err
		}
	}
	return list, nil
}

// conform makes the tree hold the last snapshot.
func (t *tree) conform(ctx context.Context, purge bool) error {
	for range maxRounds {
		differing, err := t.survey(ctx, purge)
		if err != nil {
			return err
		}
		if err := t.putBack(ctx, differing); err != nil {
			return err
		}
		if !purge && slices.ContainsFunc(differing, func(name string) bool { return path.Base(name) == ignore.File }) {
			continue
		}
		for name, e := range t.base {
			if fileOf(e) != absent {
				continue
			}
			if _, masked := t.edits[name]; !masked && t.index[name].Mode != folder && obstacle(t.root, name+"/") == "" {
				err = errors.Join(err, t.root.MkdirAll(name, 0o755))
			}
		}
		return err
	}
	return errRestless
}

// putBack gives paths their version in the last snapshot.
func (t *tree) putBack(ctx context.Context, names []string) error {
	for _, name := range names {
		t.dirty = true
		if _, there := t.index[name]; there {
			delete(t.index, name)
			if err := erase(t.root, name); err != nil {
				return err
			}
			prune(t.root, name)
		}
	}
	var dir *os.Root
	var at string
	for _, name := range names {
		_, v := t.recorded(name)
		if v == absent {
			continue
		}
		if path.Dir(name) != at {
			if dir != nil {
				dir.Close()
			}
			var err error
			if dir, err = t.makeRoom(ctx, name); err != nil {
				return err
			}
			at = path.Dir(name)
		}
		if err := t.write(dir, name, v); err != nil {
			return errors.Join(fmt.Errorf("write %s: %w", name, err), dir.Close())
		}
	}
	now := time.Now()
	for _, name := range names {
		if e, ok := t.index[name]; ok {
			t.index[name] = e.asOf(now)
		}
	}
	if dir == nil {
		return nil
	}
	return dir.Close()
}

// makeRoom opens the folder of a path, and makes it if need be.
func (t *tree) makeRoom(ctx context.Context, name string) (*os.Root, error) {
	err := ctx.Err()
	if blocker := obstacle(t.root, name); blocker != "" && err == nil {
		err = t.root.Remove(blocker)
	}
	if err = errors.Join(err, t.root.MkdirAll(path.Dir(name), 0o755)); err != nil {
		return nil, err
	}
	return t.root.OpenRoot(path.Dir(name))
}

func (t *tree) write(dir *os.Root, name string, v journal.Version) error {
	base := path.Base(name)
	err := t.create(dir, name, v)
	if errors.Is(err, fs.ErrExist) { // a folder has taken its place
		if err = erase(dir, base); err == nil {
			err = t.create(dir, name, v)
		}
	}
	if err != nil {
		return err
	}
	info, err := dir.Lstat(base)
	if err == nil {
		t.index[name] = entry{Version: v, stamp: describe(info).stamp}
	}
	return err
}

func (t *tree) create(dir *os.Root, name string, v journal.Version) error {
	fill := func(to io.Writer) error {
		if t.base[name].Blob == v.Blob {
			return t.objects.copy(to, v.Blob)
		}
		data, err := t.blobs(v.Blob)
		if err == nil {
			_, err = to.Write(data)
		}
		return err
	}
	if v.Mode == journal.Link {
		var target bytes.Buffer
		if err := fill(&target); err != nil {
			return err
		}
		return dir.Symlink(target.String(), path.Base(name))
	}
	f, err := dir.OpenFile(path.Base(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Chmod(permOf(v.Mode)), f.Close())
}
