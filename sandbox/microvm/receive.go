package microvm

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/internal/guest"
)

// A receiver applies an archive that a hostile guest wrote.
type receiver struct {
	root *os.Root
	dir  guest.Rule
	view guest.View
	sent map[string]state
	// kept says, of each entry so far, whether it is a real folder. Only those are
	// written into, so no write passes through a link.
	kept map[string]bool
	room int64
}

// receive makes in dir the changes that the guest made, and touches nothing else.
// It leaves out any that is unsafe, and says so on the job's Stderr.
func receive(ctx context.Context, disk io.Reader, dir guest.Rule, view guest.View, sent map[string]state, job sandbox.Job) error {
	root, err := os.OpenRoot(dir.Real)
	if err != nil {
		return err
	}
	defer root.Close()
	r := receiver{root, dir, view, sent, map[string]bool{".": true}, job.Memory}
	archive := tar.NewReader(bufio.NewReader(disk))
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		name := path.Clean(h.Name)
		if name == "." {
			continue
		}
		if why := r.refusal(name, h); why != "" {
			fmt.Fprintf(job.Stderr, "%q was not kept: %s.\n", name, why)
		} else if err := r.apply(name, h, archive); err != nil {
			return err
		}
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(sent))) {
		if _, kept := r.kept[name]; !kept && !r.replaced(path.Dir(name)) {
			// A folder stays if it holds something that the guest never saw.
			if err := root.Remove(name); err != nil && !sent[name].mode.IsDir() && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// replaced reports whether a file or a link now stands for this folder or one above it.
func (r *receiver) replaced(name string) bool {
	if folder, kept := r.kept[name]; kept {
		return !folder
	}
	return r.replaced(path.Dir(name))
}

func (r *receiver) refusal(name string, h *tar.Header) string {
	_, repeated := r.kept[name]
	full := filepath.Join(r.dir.Real, name)
	rule, _ := r.view.Rule(full)
	_, linked := r.kept[path.Clean(h.Linkname)]
	switch {
	case !filepath.IsLocal(name) || !r.kept[path.Dir(name)] || repeated || rule != r.dir:
		return "it is outside what the job may change"
	case h.Typeflag == tar.TypeDir:
		return ""
	case slices.ContainsFunc(r.view, func(inner guest.Rule) bool { return strings.HasPrefix(inner.Real, full+"/") }):
		r.kept[name] = false // so that nothing in it is removed
		return "it would replace what the job may not change"
	case h.Typeflag == tar.TypeSymlink && h.Linkname != r.sent[name].link && !staysInside(name, h.Linkname),
		h.Typeflag == tar.TypeLink && (!linked || !r.regular(path.Clean(h.Linkname))):
		return "it is a link that may lead out of the folder"
	case !slices.Contains([]byte{tar.TypeReg, tar.TypeSymlink, tar.TypeLink}, h.Typeflag):
		return "it is not a file, a folder or a link"
	}
	return ""
}

// staysInside allows ".." only at the start of a target: after a name, which may
// itself be a link, it could lead anywhere.
func staysInside(name, target string) bool {
	target = strings.TrimSuffix(strings.TrimPrefix(target, "./"), "/")
	return !path.IsAbs(target) && path.Clean(target) == target && filepath.IsLocal(path.Join(path.Dir(name), target))
}

func (r *receiver) regular(name string) bool {
	info, err := r.root.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

func (r *receiver) apply(name string, h *tar.Header, body io.Reader) error {
	if h.Typeflag == tar.TypeLink { // it becomes a copy
		original, err := r.root.Open(path.Clean(h.Linkname))
		if err != nil {
			return err
		}
		defer original.Close()
		body, h.Linkname = original, ""
	}
	// Hard links and sparse files can stand for far more than the disk holds.
	content, err := io.ReadAll(io.LimitReader(body, r.room+1))
	if r.room -= int64(len(content)); err != nil || r.room < 0 {
		return cmp.Or(err, errors.New("they are larger than its memory"))
	}
	now := stateOf(h, content)
	r.kept[name] = now.mode.IsDir()
	if was, ok := r.sent[name]; ok && was == now {
		return nil
	}
	if info, err := r.root.Lstat(name); err == nil && info.IsDir() && now.mode.IsDir() {
		return nil
	}
	if err := r.root.RemoveAll(name); err != nil {
		return err
	}
	switch h.Typeflag {
	case tar.TypeDir:
		return r.root.Mkdir(name, now.mode.Perm()|0o700)
	case tar.TypeSymlink:
		return r.root.Symlink(h.Linkname, name)
	}
	return r.root.WriteFile(name, content, now.mode.Perm()|0o600)
}
