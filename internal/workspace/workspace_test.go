package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
)

// files describes a tree. A link's content is "-> target", and an executable's starts with "#!".
type files map[string]string

// A world is a workspace, with its state folder inside it, and a journal's blobs.
type world struct {
	Workspace
	testing.TB
	blobs map[string][]byte
}

func newWorld(t testing.TB, f files) *world {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := filepath.Join(t.TempDir(), "my project")
	w := &world{Workspace{Dir: dir, Home: filepath.Join(dir, ".state"), Share: []string{"**/node_modules"}}, t, map[string][]byte{}}
	w.must(os.Mkdir(dir, 0o755))
	w.put(dir, f)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func (w *world) conflicts(err error, paths ...string) {
	w.Helper()
	c, ok := errors.AsType[*Conflict](err)
	if !ok || !slices.Equal(c.Paths, paths) {
		w.Fatalf("got %v, want a conflict in %v", err, paths)
	}
}

func fileFrom(text string) file {
	if target, ok := strings.CutPrefix(text, "-> "); ok {
		return newFile([]byte(target), journal.Link)
	} else if strings.HasPrefix(text, "#!") {
		return newFile([]byte(text), journal.Executable)
	}
	return newFile([]byte(text), journal.Regular)
}

func (w *world) put(dir string, f files) {
	w.Helper()
	for name, text := range f {
		name = filepath.Join(dir, name)
		w.must(os.MkdirAll(filepath.Dir(name), 0o755))
		if f := fileFrom(text); f.Mode == journal.Link {
			w.must(os.Symlink(string(f.data), name))
		} else {
			w.must(os.WriteFile(name, f.data, permOf(f.Mode)))
		}
	}
}

// holds checks a whole tree, in which an empty folder is "/".
func (w *world) holds(dir string, want files) {
	w.Helper()
	got := files{}
	w.must(fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		full := filepath.Join(dir, name)
		switch {
		case err != nil || name == "." || name == ".git" && !d.IsDir():
		case name == ".git" || full == w.Home:
			return fs.SkipDir
		case d.IsDir():
			if children, _ := os.ReadDir(full); len(children) == 0 {
				got[name] = "/"
			}
		case d.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(full)
			got[name] = "-> " + target
		default:
			data, _ := os.ReadFile(full)
			got[name] = string(data)
			if info, _ := d.Info(); describe(info).Mode != fileFrom(got[name]).Mode {
				got[name] += " (wrong mode)"
			}
		}
		return err
	}))
	same(w, got, want)
}

func (w *world) sh(dir, script string) string {
	w.Helper()
	testenv.Program(w, "git")
	cmd := exec.Command(testenv.Program(w, "sh"), "-ec", `commit() { git -c user.name=t -c user.email=t@example.com commit -qm "$@"; }; `+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

const initGit = "git init -q -b main; echo .state >>.git/info/exclude; git add .; commit first; "

func (w *world) blob(hash string) ([]byte, error) {
	if data, ok := w.blobs[hash]; ok {
		return data, nil
	}
	return nil, fmt.Errorf("no blob %s", hash)
}

func (w *world) keep(blobs []journal.Blob) {
	w.Helper()
	for _, b := range blobs {
		same(w, b.Hash, journal.NewBlob(b.Data).Hash)
		w.blobs[b.Hash] = b.Data
	}
}

func (w *world) edits(before, after files) []journal.Edit {
	version := func(f files, name string) journal.Version {
		text, ok := f[name]
		if !ok {
			return absent
		}
		file := fileFrom(text)
		w.blobs[file.Blob] = file.data
		return file.Version
	}
	s := Stage{edits: map[string]journal.Edit{}}
	for _, f := range []files{before, after} {
		for name := range f {
			s.edits[name] = journal.Edit{Path: name, Old: version(before, name), New: version(after, name)}
		}
	}
	return s.list()
}

func (w *world) open(task string, edits []journal.Edit) *Stage {
	w.Helper()
	s, err := w.Open(w.Context(), task, "", edits, w.blob)
	w.must(err)
	return s
}

func (w *world) snapshot(s *Stage) Snapshot {
	w.Helper()
	snap, err := s.Snapshot(w.Context(), func(name string) bool { return !strings.HasPrefix(name, "locked") })
	w.must(err)
	w.keep(snap.Blobs)
	return snap
}

func (w *world) land(edits []journal.Edit) (final []journal.Edit, err error) {
	err = w.Land(w.Context(), edits, w.blob, func(edits []journal.Edit, blobs []journal.Blob) error {
		final = edits
		w.keep(blobs)
		return nil
	})
	return final, err
}
