package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/testenv"
)

func TestAStageStartsAsTheWorkspaceIs(t *testing.T) {
	w := newWorld(t, files{".gitignore": "out/\n*.log\n", "a": "a", "run": "#!", "link": "-> a", "out/kept": "k", "out/junk": "j", "x.log": "x", "sub/.env": "s"})
	w.sh(w.Dir, initGit+`git add -f out/kept; commit second; printf b >a; printf n >new; mkdir empty; mkfifo pipe
		git config remote.origin.url https://token@example.com; echo private >>.git/info/exclude; touch private`)
	s := w.open("t", nil)
	w.holds(s.Dir, files{".gitignore": "out/\n*.log\n", "a": "b", "run": "#!", "link": "-> a", "out/kept": "k", "new": "n", "empty": "/"})
	same(t, w.sh(s.Dir, "git status -sb; git log --format=%s; git diff --name-only; git remote"), "## main\n M a\n?? new\nsecond\nfirst\na\n")
	same(t, w.snapshot(s), Snapshot{})

	w.sh(s.Dir, "rm .git; git init -q; printf K >out/kept; touch out/built y.log")
	snap := w.snapshot(s)
	same(t, snap.Edits, w.edits(files{"out/kept": "k"}, files{"out/kept": "K"}))
	same(t, snap.Refused, []string{".git (the name is reserved for secrets and state)"})
	same(t, w.sh(s.Dir, "git log --format=%s"), "second\nfirst\n")
}

func TestAFolderInARepository(t *testing.T) {
	w := newWorld(t, files{".gitignore": "/app/*.log\n", "other": "o", "app/a": "a", "app/x.log": "x"})
	w.sh(w.Dir, initGit)
	w.Dir = filepath.Join(w.Dir, "app")
	s := w.open("t", nil)
	w.holds(s.Dir, files{"a": "a"})
	same(t, w.sh(s.Dir, "printf b >a; git status -s"), " M a\n")
	_, err := w.Branch(t.Context(), "b", "t", "m", w.snapshot(s).Edits, w.blob)
	w.must(err)
	same(t, w.sh(w.Dir, "git diff --name-only main b"), "app/a\n")
}

func TestSnapshotPutsBackWhatMayNotChange(t *testing.T) {
	before := files{"a": "a", "dir/b": "b", "locked/c": "c", "locked/d": "d", "out": "-> /", "swap": "s"}
	w := newWorld(t, before)
	s := w.open("t", nil)
	w.sh(s.Dir, `printf A >a; chmod 0 a; rm -r dir swap locked/d; printf D >dir; mkdir swap .state; printf S >swap/s; chmod 0 swap
		printf C >locked/c; echo hidden >locked/.gitignore; touch locked/hidden .env .state/x; chmod 500 locked
		mkfifo pipe; ln -s .. up; ln -s /etc abs; ln -s out/etc via; ln -s swap/../.. round; ln -s .env key; ln -s a fine
		dd if=/dev/null of=big bs=1048576 seek=17 2>/dev/null`)
	snap := w.snapshot(s)
	after := files{"a": "A", "dir": "D", "locked/c": "c", "locked/d": "d", "out": "-> /", "swap/s": "S", "fine": "-> a"}
	same(t, len(snap.Blobs), 6)
	same(t, snap.Edits, w.edits(before, after))
	w.holds(s.Dir, after)
	var refused []string
	for _, line := range snap.Refused {
		refused = append(refused, strings.Fields(line)[0])
	}
	same(t, strings.Join(refused, " "), ".env .state/x abs big key locked/.gitignore locked/c locked/d locked/hidden pipe round up via")
	same(t, w.snapshot(s), Snapshot{Edits: snap.Edits})
	w.must(s.Restore(t.Context(), nil))
	w.holds(s.Dir, before)
}

func TestSnapshotSeesEditsOfTheSameSizeAndTime(t *testing.T) {
	w := newWorld(t, files{"a": "100"})
	s := w.open("t", nil)
	name := filepath.Join(s.Dir, "a")
	info, err := os.Stat(name)
	w.must(err)
	for i := 101; i < 200; i++ {
		w.put(s.Dir, files{"a": fmt.Sprint(i)})
		w.must(os.Chtimes(name, info.ModTime(), info.ModTime()))
		same(t, w.snapshot(s).Edits, w.edits(files{"a": "100"}, files{"a": fmt.Sprint(i)}))
	}
}

func TestOpenMendsAnything(t *testing.T) {
	for damage, b := range map[string]string{
		"true":                                    "b",
		"rm -r tree":                              "b",
		"rm -r tree; ln -s .. tree":               "b",
		"echo >index; : >tree/a; rm tree/d/b":     "b",
		"rm -r tree/d; ln -s . tree/d":            "b",
		"cd tree; echo x >.gitignore; touch x y":  "b",
		"echo >>base":                             "B",
		"rm -r ../../../*":                        "B",
		"rm tree/d/b; echo | tee ../../objects/*": "B",
	} {
		t.Run(damage, func(t *testing.T) {
			w := newWorld(t, files{"a": "1\n2\n3\n", "d/b": "b"})
			edits := w.edits(files{"a": "1\n2\n3\n"}, files{"a": "one\n2\n3\n", "new": "n"})
			w.sh(w.open("t", edits).slot, damage)
			w.put(w.Dir, files{"a": "1\n2\nthree\n", "d/b": "B"})
			s := w.open("t", edits)
			w.holds(s.Dir, files{"a": "one\n2\n3\n", "d/b": b, "new": "n"})
			same(t, w.snapshot(s), Snapshot{Edits: edits})
			_, err := w.land(edits)
			w.must(err)
			w.holds(w.Dir, files{"a": "one\n2\nthree\n", "d/b": "B", "new": "n"})
		})
	}
}

func TestANewerBaseMayStandInTheWayOfEdits(t *testing.T) {
	w := newWorld(t, files{"a": "file", "b/c": "folder"})
	after := files{"a/x": "1", "b": "2"}
	edits := w.edits(nil, after)
	s := w.open("t", edits)
	w.holds(s.Dir, after)
	same(t, w.snapshot(s), Snapshot{Edits: edits})
	_, err := s.Refresh(t.Context(), false)
	w.conflicts(err, "a/x", "b")
}

func TestThePoolKeepsNothingOfATask(t *testing.T) {
	w := newWorld(t, files{".gitignore": "out\n", "d/a": "a", "gone": "g"})
	first := w.open("0", nil)
	w.sh(first.Dir, "mkdir -p out/deep empty d/empty; touch out/deep/x d/out; chmod 0 out/deep; printf A >d/a")
	w.snapshot(first)
	w.must(w.Release("0"))
	w.must(os.Remove(filepath.Join(w.Dir, "gone")))
	for i := range 5 {
		s := w.open(fmt.Sprint(i+1), nil)
		same(t, s.Dir == first.Dir, i == 0)
		w.holds(s.Dir, files{".gitignore": "out\n", "d/a": "a"})
	}
	for i := range 5 {
		w.must(w.Release(fmt.Sprint(i + 1)))
	}
	for dir, want := range map[string]int{"slots": poolSize, "objects": 2} {
		children, _ := os.ReadDir(filepath.Join(first.site.store, dir))
		same(t, len(children), want)
	}
	other, err := w.Open(t.Context(), "t", "another tenant", nil, w.blob)
	w.must(err)
	same(t, other.Cache == first.Cache, false)
}

func TestRefresh(t *testing.T) {
	w := newWorld(t, files{"a": "1\r\n2\r\n3\r\n", "b": "b"})
	s := w.open("t", nil)
	ours := files{"a": "one\r\n2\r\n3\r\n", "b": "ours"}
	w.put(s.Dir, ours)
	w.snapshot(s)
	w.put(w.Dir, files{"a": "1\r\n2\r\nthree\r\n", "b": "theirs", "c": "c"})
	_, err := s.Refresh(t.Context(), false)
	w.conflicts(err, "b")
	w.holds(s.Dir, ours)
	snap, err := s.Refresh(t.Context(), true)
	w.must(err)
	w.keep(snap.Blobs)
	same(t, []int{len(snap.Refused), len(snap.Blobs)}, []int{1, 2})
	same(t, snap.Edits, w.edits(files{"a": "1\r\n2\r\nthree\r\n"}, files{"a": "one\r\n2\r\nthree\r\n"}))
	w.holds(s.Dir, files{"a": "one\r\n2\r\nthree\r\n", "b": "theirs", "c": "c"})
	same(t, w.snapshot(s), Snapshot{Edits: snap.Edits})
}

func TestSharedModules(t *testing.T) {
	testenv.Program(t, "node")
	w := newWorld(t, files{
		"packages/lib/index.js":     "module.exports = 'old'",
		"node_modules/@my/lib":      "-> ../../packages/lib",
		"node_modules/dep/index.js": "module.exports = 'dep'",
		"node_modules/tool/cli.js":  "#!/usr/bin/env node\nconsole.log(require('dep'))",
		"node_modules/.bin/tool":    "-> ../tool/cli.js",
		"node_modules/.cache/old":   "",
	})
	s := w.open("t", nil)
	w.put(s.Dir, files{"packages/lib/index.js": "module.exports = 'new'", "node_modules/.cache/new": "", "packages/node_modules": "-> lib"})
	same(t, w.sh(s.Dir, `node -p "require('@my/lib')"; node_modules/.bin/tool; rm node_modules/dep`), "new\ndep\n")
	snap := w.snapshot(s)
	same(t, []int{len(snap.Edits), len(snap.Refused)}, []int{1, 0})
	same(t, w.sh(s.Dir, `node -p "require('dep')"; ls node_modules/.cache`), "dep\nnew\n")
	same(t, w.sh(w.Dir, "ls node_modules/.cache"), "old\n")
	same(t, s.Readable, []string{filepath.Join(s.site.Dir, "node_modules")})
}

func TestAStageNeedsNoGit(t *testing.T) {
	w := newWorld(t, files{".gitignore": "out\n", "a": "a", "out": "o"})
	w.sh(w.Dir, initGit)
	t.Setenv("PATH", "")
	w.holds(w.open("t", nil).Dir, files{".gitignore": "out\n", "a": "a"})
}
