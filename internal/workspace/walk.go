package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/agentos/agentos/internal/ignore"
)

// maxPath bounds a walk's depth, and with it the folders that are open at once.
const maxPath = 2048

// A node is a file or folder that a walk has come to.
type node struct {
	entry
	dir        *os.Root
	name, path string
	// ignored holds for everything under an ignored folder, too.
	ignored bool
}

// A verdict is what a walk does with a node.
type verdict int

const (
	skip  verdict = iota
	list          // put it in the manifest
	enter         // walk the folder, and list it if it is empty
)

// A walk lists a tree, several folders at a time. It follows no link.
type walk struct {
	repo *repository
	// visit may complete the node's entry, and ignore a folder.
	visit func(*node) (verdict, error)
	// lenient passes over the folders that cannot be read.
	lenient bool
	// last is the tree as it was before. Only what differs from it is gathered, since that is seldom much.
	last manifest

	group errgroup.Group
	mu    sync.Mutex
	same  []string
	fresh manifest
}

func (w *walk) run(ctx context.Context, root *os.Root) error {
	w.same, w.fresh = make([]string, 0, len(w.last)), manifest{}
	w.group.SetLimit(8 * runtime.GOMAXPROCS(0)) // most folders are small, and a core must not wait for the next
	err := w.folder(ctx, root, node{path: "."}, w.repo.rules)
	return errors.Join(err, w.group.Wait())
}

// add lists a path, which must not have been listed before.
func (w *walk) add(name string, e entry) {
	last, known := w.last[name]
	w.mu.Lock()
	defer w.mu.Unlock()
	if known && last == e {
		w.same = append(w.same, name)
	} else {
		w.fresh[name] = e
	}
}

// result returns what was listed, and whether it differs from last, which it may overwrite.
func (w *walk) result() (manifest, bool) {
	kept := len(w.same)
	for name := range w.fresh {
		if _, known := w.last[name]; known {
			kept++
		}
	}
	if w.last != nil && kept == len(w.last) {
		maps.Copy(w.last, w.fresh)
		return w.last, len(w.fresh) > 0
	}
	for _, name := range w.same {
		w.fresh[name] = w.last[name]
	}
	return w.fresh, true
}

func (w *walk) folder(ctx context.Context, dir *os.Root, at node, rules ignore.Rules) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f, err := dir.Open(".")
	if err != nil {
		return w.excuse(err)
	}
	infos, err := f.Readdir(-1)
	f.Close()
	if err != nil {
		return w.excuse(err)
	}
	if slices.ContainsFunc(infos, func(i fs.FileInfo) bool { return i.Name() == ignore.File }) {
		rules = rules.With(dir, ignore.File, path.Join(w.repo.prefix, at.path))
	}
	prefix := ""
	if at.path != "." {
		prefix = at.path + "/"
		if len(infos) == 0 && !at.ignored {
			w.add(at.path, entry{Version: at.Version})
		}
	}
	n := new(node)
	for _, info := range infos {
		*n = node{entry: describe(info), dir: dir, name: info.Name(), path: prefix + info.Name()}
		n.ignored = at.ignored || rules.Ignore(w.repo.prefix+n.path, info.IsDir())
		if len(n.path) > maxPath {
			n.Mode = special
		}
		verdict, err := w.visit(n)
		if err == nil && verdict == enter {
			err = w.descend(ctx, *n, rules)
		}
		if err = w.excuse(err); err != nil {
			return err
		}
		if verdict == list {
			w.add(n.path, n.entry)
		}
	}
	return nil
}

func (w *walk) descend(ctx context.Context, n node, rules ignore.Rules) error {
	dir, err := n.dir.OpenRoot(n.name)
	if err != nil {
		return err
	}
	run := func() error {
		defer dir.Close()
		return w.folder(ctx, dir, n, rules)
	}
	if w.group.TryGo(run) {
		return nil
	}
	return run()
}

func (w *walk) excuse(err error) error {
	if err == nil || errors.Is(err, fs.ErrNotExist) || w.lenient && errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
