package files

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentos/agentos/internal/ignore"
)

// An entry is a file or folder that a walk came to.
type entry struct {
	path string      // in the workspace
	info fs.FileInfo // of the target, if it is a link
	// dir and name open it in one step, until the walk moves on.
	dir  *os.Root
	name string
}

// walk yields the file from, or what lies up to depth levels under the folder from,
// in order of name. It leaves out whatever is secret, ignored or unreadable, does
// not enter links to folders, and ends early if ctx does.
func (v *view) walk(ctx context.Context, from target, depth int) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		if !from.info.IsDir() {
			yield(from.entry)
			return
		}
		var rules ignore.Rules
		for above := range lineage(from.path) {
			if above != from.path {
				rules = rules.With(v.root, path.Join(above, ignore.File), above)
			}
		}
		w := walker{v, ctx, yield}
		w.enter(from.entry, rules, depth)
	}
}

// maxDepth bounds the folders that a walk holds open.
const maxDepth = 128

type walker struct {
	*view
	ctx   context.Context
	yield func(entry) bool
}

func (w walker) enter(folder entry, rules ignore.Rules, depth int) (more bool) {
	dir, err := folder.dir.OpenRoot(folder.name)
	if err != nil {
		return true
	}
	defer dir.Close()
	rules = rules.With(dir, ignore.File, folder.path)
	for name := range names(dir) {
		if w.ctx.Err() != nil {
			return false
		}
		info, err := dir.Lstat(name)
		e := entry{path.Join(folder.path, name), info, dir, name}
		if err != nil || ignore.Secret(name) || w.hides(info) || rules.Ignore(e.path, info.IsDir()) {
			continue
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			to, err := w.resolve(e.path)
			if err != nil {
				continue
			}
			e = entry{e.path, to.info, to.dir, to.name}
		}
		if !w.yield(e) || info.IsDir() && depth > 1 && !w.enter(e, rules, depth-1) {
			return false
		}
	}
	return true
}

// names yields a folder's names. To bound memory, a huge one is sorted only within
// each batch.
func names(dir *os.Root) iter.Seq[string] {
	return func(yield func(string) bool) {
		f, err := dir.Open(".")
		if err != nil {
			return
		}
		defer f.Close()
		for err == nil {
			var batch []string
			batch, err = f.Readdirnames(20_000)
			slices.Sort(batch)
			for _, name := range batch {
				if !yield(name) {
					return
				}
			}
		}
	}
}

// selector returns a test of workspace paths. A glob without a slash matches names
// at any depth. One with a slash starts at from or at the workspace, since models
// write both.
func selector(glob string, from target) (func(string) bool, error) {
	if !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("%.300q is not a valid glob: try one like *.go or src/**/*.ts", glob)
	}
	if glob == "" {
		return func(string) bool { return true }, nil
	}
	if !strings.Contains(glob, "/") {
		return func(name string) bool { return doublestar.MatchUnvalidated(glob, path.Base(name)) }, nil
	}
	glob = strings.TrimPrefix(glob, "./")
	return func(name string) bool {
		return doublestar.MatchUnvalidated(glob, name) ||
			doublestar.MatchUnvalidated(glob, strings.TrimPrefix(name, from.path+"/"))
	}, nil
}
