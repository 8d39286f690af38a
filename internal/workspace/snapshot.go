package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentos/agentos/journal"
)

// The limits on what the journal is asked to hold. A change past one is refused.
const (
	maxFile     = 16 << 20  // a file, before or after
	maxSnapshot = 128 << 20 // the files that one snapshot finds changed, before and after
	maxEdits    = 20_000
)

// A Snapshot is how a stage differs from its base.
type Snapshot struct {
	// Edits are sorted by path.
	Edits []journal.Edit
	// Blobs are the old and new contents that the previous snapshot did not name.
	Blobs []journal.Blob
	// Refused lists the changes that were put back, each as "path (why)".
	Refused []string
}

// Snapshot finds what has changed, and puts back what may not. New ignored files are not
// edits. The caller must store the blobs where the stage's [Blobs] will find them.
func (s *Stage) Snapshot(ctx context.Context, allowed func(path string) bool) (snap Snapshot, err error) {
	t, err := s.openTree()
	if err != nil {
		return snap, err
	}
	defer t.close()
	for range maxRounds {
		differing, err := t.survey(ctx, false)
		if err != nil {
			return snap, err
		}
		var refused []string
		room, count := int64(maxSnapshot), len(s.edits)
		for _, name := range differing {
			why := t.objection(name, allowed)
			if _, edited := s.edits[name]; why == "" && !edited {
				count++
			}
			if why == "" {
				if room -= t.index[name].size + s.base[name].size; room < 0 || count > maxEdits {
					why = fmt.Sprintf("past the limit of %d MiB of changes at once, or of %d files in all", maxSnapshot>>20, maxEdits)
				}
			}
			if why == "" {
				continue
			}
			refused = append(refused, name)
			if !s.base[name].fixture || name == ".git" {
				snap.Refused = append(snap.Refused, strings.ToValidUTF8(name, "\uFFFD")+" ("+why+")")
			}
		}
		if len(refused) == 0 {
			slices.Sort(snap.Refused)
			snap.Refused = slices.Compact(snap.Refused)
			snap.Edits, snap.Blobs, err = t.accept(differing)
			return snap, err
		}
		if err := t.putBack(ctx, refused); err != nil {
			return snap, err
		}
	}
	return snap, errRestless
}

// objection says why a change to a path cannot be an edit, if it cannot.
func (t *tree) objection(name string, allowed func(string) bool) string {
	switch now := t.index[name]; {
	case t.site.reserved(name) || strings.HasPrefix(path.Base(name), tempPrefix):
		return "the name is reserved for secrets and state"
	case t.base[name].fixture:
		return "it is shared"
	case !utf8.ValidString(name):
		return "the name is not UTF-8"
	case !allowed(name):
		return "this task may not change it"
	case max(now.size, t.base[name].size) > maxFile:
		return fmt.Sprintf("larger than %d MiB", maxFile>>20)
	case now.Mode == special:
		return "not a regular file"
	case now.Mode == journal.Link && t.leadsOut(name):
		return "the link leads out of the workspace, or to a secret"
	}
	return ""
}

func (t *tree) leadsOut(link string) bool {
	target, err := t.root.Readlink(link)
	if err != nil || filepath.IsAbs(target) {
		return true
	}
	// After a name, which may later become a link, there is no telling where ".." leads.
	target = filepath.ToSlash(target)
	parts := slices.DeleteFunc(strings.Split(target, "/"), func(part string) bool { return part == "." })
	for len(parts) > 0 && parts[0] == ".." {
		parts = parts[1:]
	}
	end := path.Join(path.Dir(link), target)
	if path.IsAbs(target) || slices.Contains(parts, "..") || !filepath.IsLocal(end) || t.site.reserved(end) {
		return true
	}
	_, err = t.root.Stat(link)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

// accept makes edits of the paths that differ. If it fails, the last snapshot stands.
func (t *tree) accept(differing []string) ([]journal.Edit, []journal.Blob, error) {
	before := t.list()
	changes := make([]journal.Edit, len(differing))
	staged := map[string]journal.Edit{}
	for i, name := range differing {
		old, _ := t.recorded(name)
		changes[i] = journal.Edit{Path: name, Old: old, New: fileOf(t.index[name])}
		staged[changes[i].New.Blob] = changes[i]
	}
	kept := slices.DeleteFunc(slices.Clone(changes), func(e journal.Edit) bool { return e.Old == e.New })
	blobs, err := unnamed(kept, before, func(hash string) ([]byte, error) {
		var data bytes.Buffer
		if e, ok := staged[hash]; ok {
			got, err := pour(&data, t.root, e.Path, e.New.Mode)
			if err == nil && got != hash {
				err = errRestless
			}
			return data.Bytes(), err
		}
		if err := t.objects.copy(&data, hash); err != nil {
			return t.blobs(hash) // an earlier snapshot may have named it
		}
		return data.Bytes(), nil
	})
	if err != nil {
		return nil, nil, err
	}
	for _, e := range changes {
		if t.edits[e.Path] = e; e.Old == e.New && e.Old == fileOf(t.base[e.Path]) {
			delete(t.edits, e.Path)
		}
	}
	return t.list(), blobs, nil
}
