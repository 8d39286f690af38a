//go:build unix

package process

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentos/agentos/internal/testenv"
)

// TestMain lets a test start this binary as the parent that it is going to kill.
func TestMain(m *testing.M) {
	if script := os.Getenv("PARENT_OF"); script != "" {
		c := sh(".", script)
		c.Key, c.Stdin, c.Stdout = os.Getenv("PARENT_KEY"), os.Stdin, os.Stdout
		if Run(context.Background(), c) != nil {
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func sh(dir, script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Dir: dir, Env: Environ(nil)}
}

// A family is a script whose processes all hold a FIFO open, which therefore ends
// when the last of them does.
type family struct {
	t    *testing.T
	dir  string
	fifo *os.File
	said *bufio.Reader
}

// stubborn ignores SIGTERM and says when it does.
const stubborn = `sh -c 'trap "" TERM; echo ready >&9; exec sleep 300'`

// grandchildren are the ways for a wrapper to leave a process behind.
var grandchildren = map[string]string{
	"in the group":        stubborn + " &",
	"in its own session":  "setsid " + stubborn + " &",
	"as a daemon":         "(env -i setsid " + stubborn + " </dev/null >/dev/null 2>&1 &);",
	"forking all the way": `setsid sh -c 'trap "" TERM; echo ready >&9; for i in $(seq 200); do sleep 300 & done; wait' &`,
}

func eachGrandchild(t *testing.T, test func(t *testing.T, f *family, script string)) {
	for name, script := range grandchildren {
		t.Run(name, func(t *testing.T) {
			if strings.Contains(script, "setsid") {
				needLinux(t)
			}
			t.Parallel()
			test(t, newFamily(t), "exec 9>fifo; "+script)
		})
	}
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can follow a process out of its group")
	}
	testenv.Program(t, "setsid")
}

func newFamily(t *testing.T) *family {
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600); err != nil {
		t.Fatal(err)
	}
	return &family{t: t, dir: dir}
}

func (f *family) line() string {
	f.t.Helper()
	if f.fifo == nil {
		var err error
		if f.fifo, err = os.Open(filepath.Join(f.dir, "fifo")); err != nil {
			f.t.Fatal(err)
		}
		f.t.Cleanup(func() { f.fifo.Close() })
		_ = f.fifo.SetDeadline(time.Now().Add(time.Minute)) // not every OS has deadlines on a FIFO
		f.said = bufio.NewReader(f.fifo)
	}
	line, err := f.said.ReadString('\n')
	if err != nil {
		f.t.Fatalf("the script said %q: %v", line, err)
	}
	return strings.TrimSpace(line)
}

// gone waits for the last process to end, and returns what was said until then.
func (f *family) gone() string {
	f.t.Helper()
	rest, err := io.ReadAll(f.said)
	if err != nil {
		f.t.Fatalf("a process survived: %v", err)
	}
	return string(rest)
}

// run starts a script here. Closing the writer ends the script's input.
func (f *family) run(ctx context.Context, key, script string) (io.Closer, <-chan error) {
	stdin, w := io.Pipe()
	f.t.Cleanup(func() { w.Close() })
	c := sh(f.dir, script)
	c.Key, c.Stdin, c.Stdout = key, stdin, io.Discard
	done := make(chan error, 1)
	go func() { done <- Run(ctx, c) }()
	return w, done
}

// parent starts a script under another process, which leads a group as a
// terminal's foreground job does.
func (f *family) parent(key, script string) *exec.Cmd {
	cmd := exec.Command(self(f.t))
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "PARENT_OF="+script, "PARENT_KEY="+key)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd
}

func self(t *testing.T) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestExitEndsTheTree(t *testing.T) {
	eachGrandchild(t, func(t *testing.T, f *family, script string) {
		stdin, done := f.run(t.Context(), "", script+" cat")
		f.line()
		stdin.Close()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		f.gone()
	})
}

func TestCancelEndsTheTree(t *testing.T) {
	eachGrandchild(t, func(t *testing.T, f *family, script string) {
		ctx, cancel := context.WithCancel(t.Context())
		_, done := f.run(ctx, "", script+" cat")
		f.line()
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want the context's error", err)
		}
		f.gone()
	})
}

func TestKillingTheParentEndsTheTree(t *testing.T) {
	eachGrandchild(t, func(t *testing.T, f *family, script string) {
		parent := f.parent("", script+" sleep 300")
		f.line()
		if err := syscall.Kill(-parent.Process.Pid, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		f.gone()
	})
}

func TestDaemonThatIsStillStartingEnds(t *testing.T) {
	needLinux(t)
	for range 50 {
		f := newFamily(t)
		_, done := f.run(t.Context(), "", "exec 9>fifo >&-; echo ready >&9; setsid -f setsid -f setsid -f sleep 300 &")
		f.line()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		f.gone()
	}
}

func TestTreeInsideATreeEnds(t *testing.T) {
	needLinux(t)
	f := newFamily(t)
	stdin, w := io.Pipe()
	c := sh(f.dir, strconv.Quote(self(t))+" & cat")
	c.Stdin, c.Env = stdin, append(c.Env, "PARENT_OF=exec 9>fifo; setsid "+stubborn+" & sleep 300")
	done := make(chan error, 1)
	go func() { done <- Run(t.Context(), c) }()
	f.line()
	w.Close()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	f.gone()
}

func TestCancelLetsAGrandchildCleanUp(t *testing.T) {
	f := newFamily(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, done := f.run(ctx, "", `exec 9>fifo; sh -c 'trap "ls / && echo cleaned >&9; exit" TERM; echo ready >&9; while :; do :; done' & wait`)
	f.line()
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	if got := f.gone(); got != "cleaned\n" {
		t.Errorf("the grandchild said %q, want it to clean up once", got)
	}
}

func TestCtrlCDoesNotReachTheChild(t *testing.T) {
	f := newFamily(t)
	parent := f.parent("", `exec 9>fifo; trap "echo interrupted >&9" INT; echo $$ >&9; while :; do :; done`)
	pid, _ := strconv.Atoi(f.line())
	if group, err := syscall.Getpgid(pid); err != nil || group != pid {
		t.Errorf("the child %d is in group %d (%v), want its own", pid, group, err)
	}
	if err := syscall.Kill(-parent.Process.Pid, syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if got := f.gone(); got != "" {
		t.Errorf("the child said %q", got)
	}
}

func TestStopEndsOnlyItsKey(t *testing.T) {
	needLinux(t)
	f, other := newFamily(t), newFamily(t)
	// A frozen parent does nothing for its tree, and its guard is still waiting.
	parent := f.parent(f.dir, "exec 9>fifo; "+grandchildren["as a daemon"]+" sleep 300")
	stdin, done := other.run(t.Context(), other.dir, "exec 9>fifo; echo ready >&9; cat")
	f.line()
	other.line()
	if err := parent.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}

	if !Stop(t.Context(), f.dir) {
		t.Error("Stop does not know that the tree is gone")
	}
	f.gone()
	stdin.Close()
	if err := <-done; err != nil {
		t.Errorf("the call with another key: %v", err)
	}
	if Stop(t.Context(), "") {
		t.Error("Stop claims to know about calls without a key")
	}
}

func TestGuardSparesTheNextAttempt(t *testing.T) {
	first, second := newFamily(t), newFamily(t)
	parent := first.parent(first.dir, "exec 9>fifo; "+stubborn)
	stdin, done := second.run(t.Context(), first.dir, "exec 9>fifo; echo ready >&9; cat")
	first.line()
	second.line()
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	first.gone()
	stdin.Close()
	if err := <-done; err != nil {
		t.Errorf("the second attempt: %v", err)
	}
}

func TestEndedContextStartsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	if err := Run(ctx, sh(dir, ": >ran")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("the program ran")
	}
}

func TestRunLeavesNoFileOpen(t *testing.T) {
	open := func() int {
		c := sh("", "cat")
		c.Stdin, c.Stdout, c.Stderr = strings.NewReader("x"), io.Discard, io.Discard
		if err := Run(t.Context(), c); err != nil {
			t.Fatal(err)
		}
		files, err := os.ReadDir("/dev/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(files)
	}
	if before, after := open(), open(); after > before {
		t.Errorf("open files went from %d to %d", before, after)
	}
}

func BenchmarkRun(b *testing.B) {
	program := testenv.Program(b, "true")
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command(program)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("{}"), io.Discard, NewCapture(1<<10)
			if err := cmd.Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("guarded", func(b *testing.B) {
		for b.Loop() {
			c := Command{Args: []string{program}, Stdin: strings.NewReader("{}"), Stdout: io.Discard, Stderr: NewCapture(1 << 10)}
			if err := Run(b.Context(), c); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkStop(b *testing.B) {
	for b.Loop() {
		Stop(b.Context(), "no such call")
	}
}
