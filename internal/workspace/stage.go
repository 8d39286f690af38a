package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// A Stage is a task's private copy of the workspace. Its methods must not run
// at the same time as each other, or as a tool that writes to it.
type Stage struct {
	tool.Stage
	site  site
	repo  *repository
	slot  string
	blobs Blobs

	base, index manifest
	// edits are those of the last snapshot. Their Old stands in for the base, which may be newer.
	edits map[string]journal.Edit
	// distrust is set once an object has been found damaged.
	distrust bool
}

// Open returns the stage of a task, which holds edits on top of its base. The base is the
// workspace as it was when the task first came, or as it is now if that has been lost.
// Ignored files that the same task made may still be there.
func (w Workspace) Open(ctx context.Context, task, tenant string, edits []journal.Edit, blobs Blobs) (*Stage, error) {
	return w.open(ctx, task, tenant, edits, blobs, false)
}

// Inspect is Open for a look at what an interrupted call did: it puts nothing
// back, and fails if the folder that the call worked in is gone.
func (w Workspace) Inspect(ctx context.Context, task, tenant string, edits []journal.Edit, blobs Blobs) (*Stage, error) {
	return w.open(ctx, task, tenant, edits, blobs, true)
}

func (w Workspace) open(ctx context.Context, task, tenant string, edits []journal.Edit, blobs Blobs, asIs bool) (*Stage, error) {
	w.Share = slices.Clone(w.Share)
	for i, glob := range w.Share {
		w.Share[i] = path.Clean(strings.TrimSuffix(glob, "/**"))
	}
	site, err := w.site()
	if err != nil {
		return nil, err
	}
	s := &Stage{site: site, blobs: blobs}
	if s.slot, err = site.claim(ctx, task); err != nil {
		return nil, fmt.Errorf("find room for a stage: %w", err)
	}
	var loading sync.WaitGroup
	loading.Go(func() { s.base = load(filepath.Join(s.slot, baseFile)) })
	loading.Go(func() { s.index = load(filepath.Join(s.slot, indexFile)) })
	s.repo, err = findRepository(ctx, site.Dir)
	if loading.Wait(); err != nil {
		return nil, err
	}
	s.Dir = filepath.Join(s.slot, s.top(), s.repo.prefix)
	s.Cache = filepath.Join(site.store, "cache", key(tenant))
	if err := os.MkdirAll(s.Cache, 0o700); err != nil {
		return nil, err
	}
	ready := names(s.slot, readyFile, task)
	if asIs {
		if _, err := os.Stat(s.Dir); err != nil || !ready || s.base == nil {
			return nil, errors.New("the stage that it ran in is gone")
		}
		s.adopt(edits)
		s.findReadable()
		return s, nil
	}
	if err := s.reset(ctx, edits, !ready || s.base == nil, !ready); err != nil {
		return nil, fmt.Errorf("open the stage: %w", err)
	}
	if !ready {
		err = os.WriteFile(filepath.Join(s.slot, readyFile), []byte(key(task)), 0o600)
	}
	return s, err
}

// top names the folder in the slot that stands for the top of the repository.
func (s *Stage) top() string {
	if s.repo.prefix == "" {
		return "tree"
	}
	return "tree-" + key(s.repo.prefix)
}

// Restore puts the stage back to edits on top of its base. It leaves ignored files.
func (s *Stage) Restore(ctx context.Context, edits []journal.Edit) error {
	return s.reset(ctx, edits, false, false)
}

// reset makes the tree hold edits: on a new base if rebase is set, and nothing else at all if purge is.
func (s *Stage) reset(ctx context.Context, edits []journal.Edit, rebase, purge bool) error {
	if err := s.site.check(edits); err != nil {
		return err
	}
	t, err := s.openTree()
	if err != nil {
		return err
	}
	defer t.close()
	attempt := func() (err error) {
		if rebase {
			err = s.capture(ctx, t.objects)
		} else if !s.mirrored() {
			err = s.mirror(ctx, func() (trackedFiles, error) { return s.repo.tracked(ctx) })
		}
		if err != nil {
			return err
		}
		s.adopt(edits)
		return t.conform(ctx, purge)
	}
	if err = attempt(); errors.Is(err, errLost) {
		s.base, s.distrust, rebase = nil, true, true
		err = attempt()
		s.distrust = false
	}
	s.findReadable()
	return err
}

func (s *Stage) findReadable() {
	s.Readable = nil
	if s.repo.top != "" {
		s.Readable = append([]string{filepath.Join(s.slot, gitFolder)}, s.repo.objects...)
	}
	if s.repo.prefix != "" {
		s.Readable = append(s.Readable, filepath.Join(s.slot, s.top()))
	}
	for _, e := range s.base {
		if e.Mode == shared {
			s.Readable = append(s.Readable, e.Blob)
		}
	}
	slices.Sort(s.Readable)
}

// adopt takes edits as the stage's own. A base that is newer than they are may have
// files in their way, which are masked by an edit from nothing to nothing.
func (s *Stage) adopt(edits []journal.Edit) {
	s.edits = make(map[string]journal.Edit, len(edits))
	needed := map[string]bool{}
	for _, e := range edits {
		s.edits[e.Path] = e
		for dir := range parents(e.Path) {
			needed[dir] = needed[dir] || e.New != absent
		}
	}
	if len(edits) == 0 {
		return
	}
	for name, e := range s.base {
		masked := needed[name] && e.Blob != "" && e.Mode != shared
		for dir := range parents(name) {
			masked = masked || s.edits[dir].New != absent
		}
		if _, edited := s.edits[name]; masked && !edited {
			s.edits[name] = journal.Edit{Path: name}
		}
	}
}

// recorded returns a path's version in the base, and in the last snapshot.
func (s *Stage) recorded(name string) (old, last journal.Version) {
	if e, ok := s.edits[name]; ok {
		return e.Old, e.New
	}
	v := fileOf(s.base[name])
	return v, v
}

// fileOf returns an entry's version, in which a folder is no file.
func fileOf(e entry) journal.Version {
	if e.Mode == folder || e.Mode == shared {
		return absent
	}
	return e.Version
}

// list returns the edits, sorted by path.
func (s *Stage) list() (edits []journal.Edit) {
	for _, e := range s.edits {
		if e.Old != e.New {
			edits = append(edits, e)
		}
	}
	slices.SortFunc(edits, func(a, b journal.Edit) int { return strings.Compare(a.Path, b.Path) })
	return edits
}

// Refresh makes the workspace as it is now the base, and merges the last snapshot's edits
// onto it. On an overlap it changes nothing and returns a [*Conflict], unless yield is
// set: then the person's version of those files wins, and they are listed as refused.
func (s *Stage) Refresh(ctx context.Context, yield bool) (snap Snapshot, err error) {
	err = s.site.landing(ctx, nil, s.blobs, func(l *landing) error {
		var conflicts []string
		if snap.Edits, conflicts, err = l.plan(s.list(), merge); err != nil {
			return err
		}
		if len(conflicts) > 0 && !yield {
			return &Conflict{conflicts}
		}
		for _, name := range conflicts {
			snap.Refused = append(snap.Refused, name+" (it was edited in the workspace meanwhile)")
		}
		if snap.Blobs, err = unnamed(snap.Edits, s.list(), l.read); err != nil {
			return err
		}
		defer func(blobs Blobs) { s.blobs = blobs }(s.blobs)
		s.blobs = l.read
		return s.reset(ctx, snap.Edits, true, false)
	})
	if err != nil {
		return Snapshot{}, err
	}
	return snap, nil
}

// unnamed reads the blobs that edits name and before did not.
func unnamed(edits, before []journal.Edit, read Blobs) (blobs []journal.Blob, err error) {
	named := map[string]bool{"": true}
	for _, e := range before {
		named[e.Old.Blob], named[e.New.Blob] = true, true
	}
	for _, e := range edits {
		for _, hash := range [...]string{e.Old.Blob, e.New.Blob} {
			if named[hash] {
				continue
			}
			named[hash] = true
			data, err := read(hash)
			if err != nil {
				return nil, fmt.Errorf("read %s: %w", e.Path, err)
			}
			blobs = append(blobs, journal.Blob{Hash: hash, Data: data})
		}
	}
	return blobs, nil
}
