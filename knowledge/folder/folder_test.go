package folder

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/knowledgetest"
)

func TestStore(t *testing.T) {
	knowledgetest.Run(t, func(t *testing.T) func() (knowledge.Store, error) {
		dir := filepath.Join(t.TempDir(), "new")
		return func() (knowledge.Store, error) { return Open(dir) }
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	s, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func put(path, text string) knowledge.Write {
	return knowledge.Write{Entry: knowledge.Entry{Path: path, Text: text, Version: knowledge.AnyVersion}}
}

func holds(t *testing.T, s *Store, want string) {
	t.Helper()
	entries, err := s.List(t.Context(), "", "", 0)
	must(t, err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Path+"="+e.Text)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("it holds %q, want %q", got, want)
	}
}

func TestAPersonsEditIsANewVersion(t *testing.T) {
	s := open(t, t.TempDir())
	w := put("a", "apple")
	w.Untrusted, w.Vectors = true, [][]float32{{1}}
	must(t, s.Commit(t.Context(), "", []knowledge.Write{w}))
	before, err := s.Read(t.Context(), "a")
	must(t, err)
	data, err := s.root.ReadFile("a.md")
	must(t, err)
	must(t, s.root.WriteFile("a.md", []byte(strings.Replace(string(data), "apple", "grape", 1)), 0o600))

	found, err := s.Search(t.Context(), knowledge.Query{Folders: []string{""}, Text: "grape"})
	if err != nil || len(found) != 1 || !found[0].Untrusted || found[0].Updated.IsZero() {
		t.Fatalf("found %v, %v", found, err)
	}
	if found, err := s.Search(t.Context(), knowledge.Query{Folders: []string{""}, Vector: []float32{1}}); err != nil || len(found) != 0 {
		t.Errorf("the old text's vector found %v, %v", found, err)
	}
	if _, ok := errors.AsType[*knowledge.Conflict](s.Commit(t.Context(), "", []knowledge.Write{{Entry: before}})); !ok {
		t.Error("a stale write replaced the edit")
	}
	must(t, s.root.Rename("a.md", "b.md"))
	holds(t, s, "b=grape")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	s := open(t, t.TempDir())
	for _, c := range []struct {
		file, text string
		untrusted  bool
	}{
		{"# Plain\n", "# Plain\n", false},
		{"", "", false},
		{"\ufeffa\r\nb", "a\nb", false},
		{"\xff\xfeh\x00i\x00", "hi", false},
		{"\ufeff---\r\nuntrusted: true\r\ntitle: x\r\n---\r\na\r\n", "a\n", true},
		{"---\n---\na", "a", false},
		{"---\npath: ../b\ntext: b\n---\na", "a", false},
		{"---\nlinks: [\n---\na", "---\nlinks: [\n---\na", true},
		{"---\nuntrusted: true\na", "---\nuntrusted: true\na", true},
	} {
		must(t, s.root.WriteFile("a.md", []byte(c.file), 0o600))
		e, err := s.Read(t.Context(), "a")
		if err != nil || e.Path != "a" || e.Text != c.text || e.Untrusted != c.untrusted || e.Kind != knowledge.Semantic {
			t.Errorf("%q: got %+v, %v", c.file, e, err)
		}
	}
}

func TestWhatIsNoEntryIsLeftAlone(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "a.md"), []byte("secret"), 0o600))
	if err := os.Symlink(outside, filepath.Join(dir, "out")); err != nil {
		t.Skip(err)
	}
	must(t, os.Symlink(filepath.Join(outside, "a.md"), filepath.Join(dir, "link.md")))
	for name, text := range map[string]string{"binary.md": "\x00", ".swap.md": "x", "other.txt": "x", "good.md": "x"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	s := open(t, dir)
	for _, path := range []string{"out/a", "out/new", "link", "binary", "other.txt/a"} {
		if e, err := s.Read(t.Context(), path); !errors.Is(err, knowledge.ErrNotFound) {
			t.Errorf("read %s: %v, %v", path, e, err)
		}
		if err := s.Commit(t.Context(), "", []knowledge.Write{put("good", "y"), put(path, "y")}); !errors.Is(err, knowledge.ErrInvalid) {
			t.Errorf("write %s: %v", path, err)
		}
	}
	holds(t, s, "good=x")
	holds(t, open(t, outside), "a=secret")
}

func TestACrashAtAnyStepLeavesAllOrNone(t *testing.T) {
	writes := []knowledge.Write{put("a", "new"), {Entry: knowledge.Entry{Path: "b", Version: knowledge.AnyVersion}, Delete: true}, put("c/d", "new"), put("e", "new")}
	for done := -1; ; done++ {
		dir := t.TempDir()
		s := open(t, dir)
		must(t, s.Commit(t.Context(), "", []knowledge.Write{put("a", "old"), put("b", "old")}))
		must(t, s.scan())
		must(t, s.plan("id", writes))
		if done < 0 { // before the plan is in place
			must(t, s.root.Remove(planFile))
			holds(t, open(t, dir), "a=old b=old")
			must(t, s.Commit(t.Context(), "id", writes))
			holds(t, s, "a=new c/d=new e=new")
			continue
		}
		var steps []step
		data, err := s.root.ReadFile(planFile)
		must(t, errors.Join(err, json.Unmarshal(data, &steps)))
		for _, step := range steps[:done] {
			must(t, unlessMissing(s.take(step)))
		}
		must(t, s.root.WriteFile("e.md", []byte("by hand"), 0o600))
		after := open(t, dir)
		must(t, after.Commit(t.Context(), "id", writes))
		holds(t, after, "a=new c/d=new e=by hand")
		if done == len(steps) {
			return
		}
	}
}

func TestOneCommitCannotSpellANameTwoWaysWhereCaseIsFolded(t *testing.T) {
	s := open(t, t.TempDir())
	s.foldsCase = true
	if err := s.Commit(t.Context(), "", []knowledge.Write{put("Acme/a", "x"), put("acme/b", "x")}); !errors.Is(err, knowledge.ErrInvalid) {
		t.Error(err)
	}
	must(t, s.Commit(t.Context(), "", []knowledge.Write{put("Acme/a", "x")}))
	must(t, s.Commit(t.Context(), "", []knowledge.Write{put("Acme/a", "y"), put("Acme/b", "y")}))
	holds(t, s, "Acme/a=y Acme/b=y")
}
