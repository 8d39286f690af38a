package workspace

import (
	"fmt"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkStage times each operation on a tree of 50,000 files, by turns with `git status`.
func BenchmarkStage(b *testing.B) {
	tree := files{".gitignore": "*.log\n/dist/\nnode_modules/\n"}
	for i := range 50_000 {
		tree[fmt.Sprintf("pkg%d/sub%d/file%d.go", i/1000, i/20, i)] = fmt.Sprintf("package p // %0500d\n", i)
	}
	w := newWorld(b, tree)
	w.sh(w.Dir, "git init -q; git config gc.auto 0; git config core.bigFileThreshold 1; "+initGit)
	start := time.Now()
	task, s := 0, w.open("0", nil)
	b.Logf("first open: %v", time.Since(start))
	w.sh(w.Dir, "git status")
	edits := w.snapshot(s).Edits
	for _, c := range []struct {
		name        string
		prepare, do func()
	}{
		{"snapshot", func() { w.put(s.Dir, files{"pkg0/sub0/file0.go": time.Now().String()}) }, func() { edits = w.snapshot(s).Edits }},
		{"same task", func() {}, func() { s = w.open("0", edits) }},
		{"new task", func() { w.must(w.Release(fmt.Sprint(task))); task++ }, func() { s = w.open(fmt.Sprint(task), nil) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			var status time.Duration
			for b.Loop() {
				b.StopTimer()
				c.prepare()
				start := time.Now()
				w.must(exec.Command("git", "-C", w.Dir, "status").Run())
				status += time.Since(start)
				b.StartTimer()
				c.do()
			}
			b.ReportMetric(float64(status.Milliseconds())/float64(b.N), "ms/git-status")
			b.ReportMetric(float64(b.Elapsed())/float64(status), "x-git-status")
		})
	}
}
