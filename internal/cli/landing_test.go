//go:build unix

package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// The process is killed once some number of files have landed, first in a commit and then in its undo.
func TestSIGKILLWhileLandingLeavesAllOrNone(t *testing.T) {
	const files = 200
	w := newWorkspace(t)
	name := func(i int) string { return filepath.Join(w.dir, "src", fmt.Sprintf("%03d", i)) }
	w.must(os.Mkdir(filepath.Join(w.dir, "src"), 0o700))
	w.must(os.WriteFile(filepath.Join(w.dir, "agentos.yaml"), []byte(`
tools: {change: {command: [sh, -c, 'for f in src/*; do echo new >>$f; done'], effect: idempotent}}
agents: {ops: {model: script/replies.yaml, tools: [change], writes: [src]}}`), 0o600))
	model, halfDone := w.script("change", 1), 0
	count := func(want string) (n int) {
		for i := range files {
			if read(name(i)) == want {
				n++
			}
		}
		return n
	}
	killAt := func(landed int, want string, args ...string) {
		cmd := w.command("agentos", args...)
		w.must(cmd.Start())
		exited := make(chan struct{}, 1)
		go func() { _ = cmd.Wait(); exited <- struct{}{} }()
		for read(name(landed)) != want && len(exited) == 0 {
			continue // a sleep would miss it
		}
		_ = cmd.Process.Kill() // it may have ended
		<-exited
		if n := count(want); n < files {
			halfDone++
		}
		w.expect(w.command("agentos", "resume"), 0, "")
		if left, _ := os.ReadDir(filepath.Join(w.dir, "src")); count(want) != files || len(left) != files {
			w.Fatalf("%v, killed at file %d: %d of %d files are right", args, landed, count(want), len(left))
		}
	}
	for i := range files {
		w.must(os.WriteFile(name(i), []byte("old\n"), 0o600))
	}
	for _, landed := range []int{0, 1, 20, 100, files - 1} {
		killAt(landed, "old\nnew\n", "run", "ops", "go", model)
		killAt(landed, "old\n", "undo", w.runs()[0].ID)
	}
	t.Logf("%d of 10 kills fell in the middle of a landing", halfDone)
}
