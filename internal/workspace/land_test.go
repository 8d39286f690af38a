package workspace

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentos/agentos/journal"
)

var (
	original = files{"a": "1\n2\n3\n4\n5\n", "dir/x": "x", "file": "f", "gone/deep/g": "g", "link": "-> a", "z": "1\n2\n3\n"}
	edited   = files{"a": "one\n2\n3\n4\n5\n", "dir": "#!", "file/y": "y", "link": "-> z", "new/deep/n": "", "z": "one\n2\n3\n"}
)

func with(f, more files) files {
	f = maps.Clone(f)
	maps.Copy(f, more)
	return f
}

// crashing runs do, and stops it dead at its nth crash point, if it has that many.
func crashing(n int, do func()) (crashed bool) {
	stop := errors.New("crash")
	defer func() {
		crashPoint = func() {}
		if p := recover(); p != nil {
			if crashed = p == any(stop); !crashed {
				panic(p)
			}
		}
	}()
	crashPoint = func() {
		if n--; n < 0 {
			panic(stop)
		}
	}
	do()
	return false
}

func TestACrashLandsAllOrNone(t *testing.T) {
	for name, c := range map[string]struct {
		script   string
		want     files
		conflict string
	}{
		"alone":           {"true", edited, ""},
		"another line":    {"echo 6 >>a; echo 4 >>z", with(edited, files{"a": "one\n2\n3\n4\n5\n6\n", "z": "one\n2\n3\n4\n"}), ""},
		"the first file":  {"echo mine >a", with(original, files{"a": "mine\n"}), "a"},
		"the last file":   {"echo 6 >>a; echo mine >z", with(original, files{"a": "1\n2\n3\n4\n5\n6\n", "z": "mine\n"}), "z"},
		"a file the same": {"mkdir -p new/deep; echo mine >new/deep/n", with(original, files{"new/deep/n": "mine\n"}), "new/deep/n"},
	} {
		t.Run(name, func(t *testing.T) {
			for first, crashed := 0, true; crashed; first++ {
				// Finish is crashed at each of its points after the first, middle and last of Land's.
				for second, again := 0, true; again; second++ {
					w := newWorld(t, original)
					edits := w.edits(original, edited)
					crashed = crashing(first, func() { _, _ = w.land(edits) })
					w.sh(w.Dir, c.script)
					again = crashing(second, func() { _ = w.Finish(t.Context(), edits, w.blob) }) && first%15 == 0
					if err := w.Finish(t.Context(), edits, w.blob); c.conflict != "" {
						w.conflicts(err, c.conflict)
					} else {
						w.must(err)
					}
					w.holds(w.Dir, c.want)
				}
			}
		})
	}
}

func TestLandAndUndo(t *testing.T) {
	w := newWorld(t, original)
	w.sh(w.Dir, "echo 6 >>a; chmod 600 a")
	edits := w.edits(original, edited)
	full := errors.New("full")
	err := w.Land(t.Context(), edits, w.blob, func([]journal.Edit, []journal.Blob) error { return full })
	same(t, errors.Is(err, full), true)
	before := with(original, files{"a": "1\n2\n3\n4\n5\n6\n"})
	w.holds(w.Dir, before)

	final, err := w.land(edits)
	w.must(err)
	w.holds(w.Dir, with(edited, files{"a": "one\n2\n3\n4\n5\n6\n"}))
	same(t, w.sh(w.Dir, "ls -l a")[:10], "-rw-------")
	_, err = w.land(journal.Reversed(final))
	w.must(err)
	w.holds(w.Dir, before)
}

func TestAnEditDuringLandSurvives(t *testing.T) {
	w := newWorld(t, original)
	w.conflicts(w.Land(t.Context(), w.edits(original, edited), w.blob, func([]journal.Edit, []journal.Blob) error {
		w.put(w.Dir, files{"z": "mine"})
		return nil
	}), "z")
	w.holds(w.Dir, with(original, files{"z": "mine"}))
}

func TestLandStaysInItsPlace(t *testing.T) {
	start := files{"real/a": "a", "link": "-> real"}
	w := newWorld(t, start)
	_, err := w.land(w.edits(files{"link/a": "a"}, files{"link/a": "b", "link/new": "n", "real": "file"}))
	w.conflicts(err, "link/a", "link/new", "real")
	for _, name := range []string{"../x", "/x", ".git/config", "d/.ENV", ".state/x", "."} {
		if _, err := w.land(w.edits(nil, files{name: ""})); err == nil {
			t.Errorf("%s landed", name)
		}
	}
	w.holds(w.Dir, start)
}

func TestMerge(t *testing.T) {
	for _, c := range [][4]string{ // old, ours, theirs, merged
		{"a b c", "A b c", "a b C", "A b C"},
		{"a b c d e", "A b c d E", "A b C d e", "A b C d E"},
		{"a b c", "A b c", "a B c", ""},
		{"a b", "a x b", "a y b", ""},
		{"a \x00 c", "A \x00 c", "a \x00 C", ""},
	} {
		f := func(i int) file { return fileFrom(strings.ReplaceAll(c[i], " ", "\n")) }
		if got, ok := merge(f(0), f(1), f(2)); ok != (c[3] != "") || ok && got.Version != f(3).Version {
			t.Errorf("%q: got %q, %v", c, got.data, ok)
		}
	}
}

func TestGitAppliesTheDiff(t *testing.T) {
	before := with(original, files{"a \"b\"\t": "x", "é d": "1\r\n", "kind": "k", "mode": "m", "empty": ""})
	after := with(edited, files{"a \"b\"\t": "y", "é d": "2\r\n", "kind": "-> a", "mode": "#!"})
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 200 {
		name := fmt.Sprint("random", i)
		before[name], after[name] = "", ""
		for range random.IntN(80) {
			line, dice := fmt.Sprintln(random.IntN(9)), random.IntN(16)
			if dice != 0 {
				before[name] += line
			}
			if dice != 1 {
				after[name] += line
			}
		}
	}
	w := newWorld(t, before)
	patch, err := Diff(w.edits(before, with(after, files{"image": "\x00"})), w.blob)
	w.must(err)
	same(t, strings.HasPrefix(patch, "Binary file image has changed\n"), true)
	w.must(os.WriteFile(filepath.Join(w.Dir, "..", "patch"), []byte(patch), 0o600))
	w.sh(w.Dir, "git apply ../patch")
	w.holds(w.Dir, after)
}

func TestBranch(t *testing.T) {
	w := newWorld(t, with(original, files{".gitattributes": "crlf text eol=crlf\n", "crlf": "1\r\n"}))
	w.put(w.Dir, files{"../hooks/reference-transaction": "#!/bin/sh\nexit 1"})
	const state = "git status -sb; git rev-parse HEAD; git ls-files -s"
	was := w.sh(w.Dir, initGit+"git config core.hooksPath ../hooks; echo 6 >>a; "+state)
	edits := w.edits(with(original, files{"a": "1\n2\n3\n4\n5\n6\n", "crlf": "1\r\n"}), with(edited, files{"a": "one\n2\n3\n4\n5\n6\n", "crlf": "2\r\n"}))
	branch := func(id string, edits []journal.Edit) (string, error) {
		return w.Branch(t.Context(), "agent/fix", id, "Fix it", edits, w.blob)
	}
	commit, err := branch("t10", edits)
	w.must(err)
	_, err = branch("t1", w.edits(nil, files{"more": "m"}))
	w.must(err)
	again, err := branch("t10", edits)
	w.must(err)
	same(t, again, commit)
	// A crash can leave the update in git's lock. Only the task that made it may finish it.
	tip := w.sh(w.Dir, "tip=$(git rev-parse agent/fix); git rev-parse $tip^ >.git/refs/heads/agent/fix; echo $tip | tee .git/refs/heads/agent/fix.lock")
	if _, err := branch("t3", w.edits(nil, files{"other": "o"})); err == nil {
		t.Error("another task's lock was taken")
	}
	again, err = branch("t1", w.edits(nil, files{"more": "m"}))
	w.must(err)
	same(t, again+"\n", tip)
	_, err = branch("t2", w.edits(files{"a": "1\n2\n3\n4\n5\n6\n"}, files{"a": "1\n2\n3\n4\n5\nsix\n", "z/under": "u"}))
	w.conflicts(err, "a", "z/under")
	same(t, w.sh(w.Dir, state), was)
	same(t, w.sh(w.Dir, "git rev-list --count agent/fix; git clone -qb agent/fix . ../clone"), "3\n")
	w.holds(filepath.Join(w.Dir, "../clone"), with(edited, files{".gitattributes": "crlf text eol=crlf\n", "crlf": "2\r\n", "more": "m"}))
	for _, name := range []string{"main", "agent", "-x", "a..b", "HEAD", ""} {
		if w.CheckBranch(t.Context(), name) == nil {
			t.Errorf("branch %q was accepted", name)
		}
	}
}
