package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/agentos/agentos/journal"
)

// tempPrefix starts the name under which a file is written before it is renamed into
// place. The rest derives from its path, so that recovery can find it.
const tempPrefix = ".agentos-landing-"

func tempName(name string) string { return path.Join(path.Dir(name), tempPrefix+key(name)) }

// crashPoint is called between the steps of a landing, for tests to stop it there.
var crashPoint = func() {}

var errOvertaken = errors.New("a file changed while it was being replaced")

// A landing is the workspace, locked against other landings. A person may still write to it.
type landing struct {
	root  *os.Root
	blobs Blobs
	// made holds the contents that merging has read and produced.
	made map[string][]byte
}

func (s site) landing(ctx context.Context, edits []journal.Edit, blobs Blobs, do func(*landing) error) error {
	if err := s.check(edits); err != nil {
		return err
	}
	return s.locked(ctx, "land", func() error {
		root, err := os.OpenRoot(s.Dir)
		if err != nil {
			return err
		}
		defer root.Close()
		return do(&landing{root, blobs, map[string][]byte{}})
	})
}

// Land merges edits with the files as they are now, or returns a [*Conflict]. It calls record
// with the final list and its new blobs, and only if that succeeds renames them into place.
// If nothing is left to change, record is not called. To undo, land [journal.Reversed].
func (w Workspace) Land(ctx context.Context, edits []journal.Edit, blobs Blobs, record func([]journal.Edit, []journal.Blob) error) error {
	s, err := w.site()
	if err != nil {
		return err
	}
	return s.landing(ctx, edits, blobs, func(l *landing) error {
		final, conflicts, err := l.plan(edits, merge)
		if len(conflicts) > 0 {
			return &Conflict{conflicts}
		}
		if err != nil || len(final) == 0 {
			return err
		}
		added, err := unnamed(final, edits, l.read)
		if err != nil {
			return err
		}
		if err := record(final, added); err != nil {
			return err
		}
		if err := l.apply(final); !errors.Is(err, errOvertaken) {
			return err
		}
		return l.finish(final)
	})
}

// Finish rolls a recorded list forward, after a crash at any point of [Workspace.Land] or of itself.
// If a person's edit since then overlaps, it takes back what had landed and returns a [*Conflict].
func (w Workspace) Finish(ctx context.Context, edits []journal.Edit, blobs Blobs) error {
	s, err := w.site()
	if err != nil {
		return err
	}
	return s.landing(ctx, edits, blobs, func(l *landing) error { return l.finish(edits) })
}

func (l *landing) finish(edits []journal.Edit) error {
	for range maxRounds {
		for _, e := range edits {
			if temp := tempName(e.Path); obstacle(l.root, temp) == "" {
				if err := l.root.RemoveAll(temp); err != nil {
					return err
				}
			}
		}
		todo, conflicts, err := l.plan(edits, mergeOnce)
		goal := edits
		if len(conflicts) > 0 {
			goal = journal.Reversed(edits)
			todo, _, err = l.plan(goal, mergeAround)
		}
		if err == nil {
			err = l.apply(todo)
		}
		if errors.Is(err, errOvertaken) {
			continue
		} else if err != nil {
			return err
		}
		for _, e := range goal {
			if e.New == absent {
				prune(l.root, e.Path)
			}
		}
		if err := l.sync(edits); err != nil || len(conflicts) == 0 {
			return err
		}
		return &Conflict{conflicts}
	}
	return errRestless
}

func (l *landing) read(hash string) ([]byte, error) {
	if data, ok := l.made[hash]; ok {
		return data, nil
	}
	return l.blobs(hash)
}

// current reads a file of the workspace. A folder is no file, and nor is anything behind a link.
func (l *landing) current(name string) (f file, info fs.FileInfo, err error) {
	if obstacle(l.root, name) != "" {
		return f, nil, nil
	}
	if info, err = l.root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		return f, nil, nil
	} else if err != nil || info.IsDir() {
		return f, info, err
	}
	if f.Mode = describe(info).Mode; f.Mode == special || info.Size() > 2*maxFile {
		return file{Version: journal.Version{Mode: special}}, info, nil
	}
	var data bytes.Buffer
	f.Blob, err = pour(&data, l.root, name, f.Mode)
	f.data = data.Bytes()
	return f, info, err
}

// plan returns the edits that bring some about in the workspace as it is, and the paths where none can.
func (l *landing) plan(edits []journal.Edit, merge merger) (todo []journal.Edit, conflicts []string, err error) {
	deleted := map[string]string{} // by the path in lower case
	for _, e := range edits {
		if e.New == absent {
			deleted[strings.ToLower(e.Path)] = e.Path
		}
	}
	going := map[string]bool{}
	for _, e := range edits {
		now, info, err := l.current(e.Path)
		if err != nil {
			return nil, nil, err
		}
		// Where case does not count, a file that is renamed by case alone seems to be there already.
		if twin, ok := deleted[strings.ToLower(e.Path)]; ok && twin != e.Path && info != nil {
			if other, err := l.root.Lstat(twin); err == nil && os.SameFile(info, other) {
				now = file{}
			}
		}
		old, oldErr := Blobs(l.read).file(e.Old)
		ours, err := Blobs(l.read).file(e.New)
		if err = errors.Join(oldErr, err); err != nil {
			return nil, nil, fmt.Errorf("read the edit to %s: %w", e.Path, err)
		}
		if now.Mode == special {
			conflicts = append(conflicts, e.Path)
		} else if merged, ok := merge(old, ours, now); !ok {
			conflicts = append(conflicts, e.Path)
		} else if merged.Version != now.Version {
			todo = append(todo, journal.Edit{Path: e.Path, Old: now.Version, New: merged.Version})
			going[e.Path] = merged.Version == absent
			if now.Version != e.Old {
				l.made[now.Blob], l.made[merged.Blob] = now.data, merged.data
			}
		}
	}
	todo = slices.DeleteFunc(todo, func(e journal.Edit) bool {
		blocked := e.Old == absent && l.blocked(e.Path, going)
		if blocked {
			conflicts = append(conflicts, e.Path)
		}
		return blocked
	})
	slices.Sort(conflicts)
	return todo, conflicts, nil
}

// blocked reports whether files that are to stay stand in the way of a new one, above it or below.
func (l *landing) blocked(name string, going map[string]bool) bool {
	if above := obstacle(l.root, name); above != "" {
		return !going[above]
	}
	_, files := l.under(name)
	return slices.ContainsFunc(files, func(name string) bool { return !going[name] })
}

// under lists the tree at a path, if there is one. A folder that cannot be read counts as a file.
func (l *landing) under(name string) (folders, files []string) {
	if info, err := l.root.Lstat(name); err != nil || !info.IsDir() {
		return nil, nil
	}
	_ = fs.WalkDir(l.root.FS(), name, func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			folders = append(folders, name)
		} else {
			files = append(files, name)
		}
		return nil
	})
	return folders, files
}

// apply carries out a plan: deletions first, since they make room.
func (l *landing) apply(todo []journal.Edit) error {
	for _, deleting := range []bool{true, false} {
		for _, e := range todo {
			if (e.New == absent) != deleting {
				continue
			}
			crashPoint()
			step := l.replace
			if deleting {
				step = l.remove
			}
			if err := step(e); err != nil {
				return fmt.Errorf("land %s: %w", e.Path, err)
			}
			crashPoint()
		}
	}
	for _, e := range todo {
		if e.New == absent {
			prune(l.root, e.Path)
		}
	}
	return l.sync(todo)
}

// verify is the last look at a file before it is replaced.
func (l *landing) verify(e journal.Edit) error {
	now, _, err := l.current(e.Path)
	if err == nil && now.Version != e.Old {
		return errOvertaken
	}
	return err
}

func (l *landing) remove(e journal.Edit) error {
	if err := l.verify(e); err != nil {
		return err
	}
	return l.root.Remove(e.Path)
}

func (l *landing) replace(e journal.Edit) error {
	if obstacle(l.root, e.Path) != "" {
		return errOvertaken
	}
	folders, files := l.under(e.Path)
	if len(files) > 0 {
		return errOvertaken
	}
	for _, dir := range slices.Backward(folders) {
		if err := l.root.Remove(dir); err != nil {
			return err
		}
	}
	if err := l.root.MkdirAll(path.Dir(e.Path), 0o777); err != nil {
		return err
	}
	crashPoint()
	temp := tempName(e.Path)
	err := l.write(temp, e)
	crashPoint()
	if err == nil {
		err = l.verify(e)
	}
	if err == nil {
		err = l.root.Rename(temp, e.Path)
	}
	if err != nil {
		_ = l.root.Remove(temp) // it may not have been made
	}
	return err
}

// write makes an edit's new file under another name, with the permissions of the one that it replaces.
func (l *landing) write(temp string, e journal.Edit) error {
	data, err := l.read(e.New.Blob)
	if err != nil {
		return err
	}
	if e.New.Mode == journal.Link {
		return l.root.Symlink(string(data), temp)
	}
	f, err := l.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permOf(e.New.Mode)|0o022)
	if err != nil {
		return err
	}
	if info, statErr := l.root.Lstat(e.Path); statErr == nil && info.Mode().IsRegular() {
		perm := info.Mode().Perm()
		if e.New.Mode != e.Old.Mode {
			if perm &^= 0o111; e.New.Mode == journal.Executable {
				perm |= 0o100 | perm&0o044>>2
			}
		}
		err = f.Chmod(perm)
	}
	if err == nil {
		_, err = f.Write(data)
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// sync makes the folders above some edits durable.
func (l *landing) sync(edits []journal.Edit) error {
	names := make([]string, len(edits))
	for i, e := range edits {
		names[i] = e.Path
	}
	return syncAbove(l.root, names...)
}

// syncAbove makes durable those of the folders above some names that exist.
func syncAbove(root *os.Root, names ...string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	dirs := map[string]bool{".": true}
	for _, name := range names {
		for dir := range parents(name) {
			dirs[dir] = true
		}
	}
	for dir := range dirs {
		if info, err := root.Lstat(dir); err != nil || !info.IsDir() {
			continue
		}
		f, err := root.Open(dir)
		if err != nil {
			return err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}
