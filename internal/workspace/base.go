package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/agentos/agentos/internal/ignore"
	"github.com/agentos/agentos/journal"
)

// capture makes the workspace as it is now the stage's base. Files that are as the
// last base has them are not read again.
func (s *Stage) capture(ctx context.Context, o objects) error {
	sweeping := s.site.mutex("objects")
	if _, err := sweeping.TryRLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer sweeping.Close()
	root, err := os.OpenRoot(s.site.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	tracked := sync.OnceValues(func() (trackedFiles, error) { return s.repo.tracked(ctx) })
	var mirroring errgroup.Group
	mirroring.Go(func() error { return s.mirror(ctx, tracked) })
	isTracked := func(name string) bool {
		files, _ := tracked() // mirror reports the error
		return files.has(s.repo.prefix + name)
	}
	var shares sync.Map
	start := time.Now()
	w := walk{repo: s.repo, lenient: true, last: s.base, visit: func(n *node) (_ verdict, err error) {
		if n.Mode == special || ignore.Secret(n.name) || slices.Contains(s.site.Omit, n.path) || n.path == s.site.own || strings.HasPrefix(n.name, tempPrefix) {
			return skip, nil
		}
		share := s.site.shares(n.path)
		if (share || n.ignored) && !isTracked(n.path) {
			leads := func(glob string) bool { return strings.HasPrefix(glob, n.path+"/") }
			switch {
			case share && (n.Mode == folder || n.Mode == journal.Link):
				shares.Store(n.path, nil)
				return skip, nil
			case share:
				n.fixture = true
			case n.Mode != folder || !slices.ContainsFunc(s.site.Share, leads):
				return skip, nil
			}
		}
		if n.Mode == folder {
			return enter, nil
		}
		if last := s.base[n.path]; last.stamp == n.stamp {
			n.Blob = last.Blob
			return list, nil
		}
		n.entry = n.asOf(start)
		read := func(to io.Writer) (string, error) { return pour(to, n.dir, n.name, n.Mode) }
		if n.Blob, err = read(io.Discard); err == nil && (s.distrust || !o.has(n.Blob, n.size)) {
			n.Blob, err = o.add(read)
		}
		if err != nil {
			return skip, err
		}
		return list, nil
	}}
	if err := errors.Join(w.run(ctx, root), mirroring.Wait()); err != nil {
		return err
	}
	fix := func(name string, mode journal.Mode, content string) error {
		blob := journal.NewBlob([]byte(content))
		w.add(name, entry{Version: journal.Version{Blob: blob.Hash, Mode: mode}, fixture: true})
		return o.addBlob(blob)
	}
	for name := range shares.Range {
		if err := s.site.share(name.(string), &w, fix); err != nil {
			return err
		}
	}
	if s.repo.top != "" && s.repo.prefix == "" {
		if err := fix(".git", journal.Regular, s.gitLink()); err != nil {
			return err
		}
	}
	base, changed := w.result()
	if s.base = base; !changed {
		return nil
	}
	return base.save(filepath.Join(s.slot, baseFile))
}

func (s site) shares(name string) bool {
	for _, glob := range s.Share {
		// This runs for every file, and most globs end in a plain name.
		tail := glob[strings.LastIndexAny(glob, `*?]}\/`)+1:]
		if strings.HasSuffix(name, tail) && doublestar.MatchUnvalidated(glob, name) {
			return true
		}
	}
	return false
}

// scratch are the folders in node_modules that tools write to. A stage starts without them.
var scratch = []string{".cache", ".tmp", ".vite", ".vite-temp", ".vitest"}

// share adds a shared folder to a base, as a real folder of links to what is in the
// workspace's. Tools can thus add to it, and its own links, such as those of .bin and
// of npm workspaces, resolve in the stage.
func (s site) share(name string, base *walk, fix func(string, journal.Mode, string) error) error {
	source, err := filepath.EvalSymlinks(filepath.Join(s.Dir, name))
	if err != nil || within(source, s.Dir) || within(source, s.Home) || within(s.Home, source) || ignore.Secret(filepath.Base(source)) {
		return nil
	}
	var link func(name, source string, top bool) error
	link = func(name, source string, top bool) error {
		children, err := os.ReadDir(source)
		for _, child := range children {
			base := child.Name()
			name, target := name+"/"+base, filepath.Join(source, base)
			switch {
			case ignore.Secret(base) || slices.Contains(scratch, base):
			case top && child.IsDir() && (base == ".bin" || base[0] == '@'):
				err = link(name, target, false)
			default:
				if own, err := os.Readlink(target); err == nil {
					target = s.relink(name, own)
				}
				err = fix(name, journal.Link, target)
			}
			if err != nil {
				break
			}
		}
		return err
	}
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return nil
	}
	base.add(name, entry{Version: journal.Version{Blob: source, Mode: shared}, fixture: true})
	return link(name, source, true)
}

// relink makes a link's target relative if it is in the workspace, and absolute if it is not.
func (s site) relink(name, target string) string {
	dir := filepath.Dir(filepath.Join(s.Dir, name))
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	if rel, err := filepath.Rel(dir, target); err == nil && within(s.Dir, target) {
		return rel
	}
	return target
}
