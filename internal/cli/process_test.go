//go:build unix

package cli_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/journal"
)

// A workspace is a furnished folder with its own state and mock.
type workspace struct {
	*testing.T
	dir  string
	mock *mock.Server
	env  []string
}

func newWorkspace(t *testing.T, replies ...mock.Reply) workspace {
	t.Parallel()
	w := workspace{T: t, dir: t.TempDir(), mock: mock.New(replies...)}
	t.Cleanup(w.mock.Close)
	w.must(furnish(w.dir))
	return w
}

func (w workspace) must(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w workspace) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), program, args...)
	cmd.Dir, cmd.Env = w.dir, append(environment(w.dir, w.mock), w.env...)
	return cmd
}

func (w workspace) expect(cmd *exec.Cmd, status int, text string) {
	w.Helper()
	if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), text) {
		w.Errorf("%v: want status %d and %q, got %v:\n%s", cmd.Args, status, text, err, out)
	}
}

func (w workspace) runs() []agentos.Status {
	all, err := runs(filepath.Join(w.dir, "state"), "")
	w.must(err)
	return all
}

func (w workspace) effects() []string { return strings.Fields(read(filepath.Join(w.dir, "effects"))) }

// script writes replies that call a tool in each of some steps, and returns the flag that plays them.
func (w workspace) script(tool string, steps int) string {
	var replies []byte
	for i := range steps {
		replies = fmt.Appendf(replies, "- calls: [{tool: %s, args: {n: %d}}]\n", tool, i)
	}
	w.must(os.WriteFile(filepath.Join(w.dir, "replies.yaml"), append(replies, "- text: Done.\n"...), 0o600))
	return "--model=script/replies.yaml"
}

func (w workspace) wantDistinctEffects(n int) {
	w.Helper()
	distinct := map[string]bool{}
	for _, key := range w.effects() {
		distinct[key] = true
	}
	if len(distinct) != n || len(w.effects()) != n {
		w.Errorf("want %d effects, each once, got %v", n, w.effects())
	}
}

func TestKillsNeverRepeatACriticalCall(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			const steps = 24
			w, chance := newWorkspace(t), rand.New(rand.NewPCG(seed, 0))
			args := []string{"run", "ops", "go", "--key=k", "--var=trusted=yes", w.script("probed", steps)}
			for at := 1 + chance.IntN(4); at < steps; at += 2 + chance.IntN(6) {
				cmd := w.command("agentos", args...)
				w.must(cmd.Start())
				w.must(eventually(func() bool { return len(w.effects()) >= at }))
				_ = cmd.Process.Kill() // it may have finished
				_ = cmd.Wait()
			}
			w.expect(w.command("agentos", "resume", w.runs()[0].ID), 0, "Done.")
			w.wantDistinctEffects(steps)
		})
	}
}

func TestProcessesShareAStateFolder(t *testing.T) {
	w := newWorkspace(t)
	model := w.script("note", 5)
	var wg sync.WaitGroup
	for i := range 6 {
		wg.Go(func() {
			w.expect(w.command("agentos", "run", "ops", "go", model, fmt.Sprint("--key=", i/2)), 0, "Done.")
		})
	}
	wg.Wait()
	w.wantDistinctEffects(3 * 5)
}

// Where no small disk can be mounted, a limit on the size of files stands in.
func TestAFullDiskStopsTheRunAndLosesNothing(t *testing.T) {
	const steps = 40
	w := newWorkspace(t)
	w.must(os.Mkdir(filepath.Join(w.dir, "state"), 0o700))
	cramped, cause, roomy := "ulimit -f 400", "disk I/O error", "true"
	if w.command("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", "state").Run() == nil {
		defer func() { w.must(w.command("umount", "state").Run()) }()
		cramped, cause, roomy = "mount -o remount,size=300k state", "disk is full", "mount -o remount,size=16m state"
	}
	w.expect(w.command("agentos", "run", "ops", "go", "--detach", "--var=trusted=yes", w.script("probed", steps)), 0, "")
	w.expect(w.command("sh", "-c", cramped+" && exec agentos resume"), 1, cause)
	w.must(w.command("sh", "-c", roomy).Run())
	if s := w.runs()[0]; s.State == journal.Completed || len(w.effects()) > s.Step {
		t.Errorf("%s with %d steps on record, and %d effects", s.State, s.Step, len(w.effects()))
	}
	w.expect(w.command("agentos", "resume"), 0, "Done.")
	w.wantDistinctEffects(steps)
}
