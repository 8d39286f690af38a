//go:build linux

package container

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/internal/busybox"
	"github.com/agentos/agentos/sandbox/sandboxtest"
)

// TestMain moves the tests from root to nobody, since users run podman without root.
func TestMain(m *testing.M) {
	if os.Getuid() != 0 {
		m.Run()
		return
	}
	if err := asNobody(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func asNobody() error {
	const nobody = 65534
	home, err := os.MkdirTemp("", "podman")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	self, err := os.ReadFile("/proc/self/exe")
	cmd := exec.Command(filepath.Join(home, "test"), append(os.Args[1:], "-test.testlogfile=")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = home, os.Stdout, os.Stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), "HOME=" + home, "XDG_RUNTIME_DIR=" + home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	// This ends the process in which podman keeps the user's namespace.
	end := exec.Command("podman", "system", "migrate")
	end.Dir, end.Env, end.SysProcAttr = cmd.Dir, cmd.Env, cmd.SysProcAttr
	defer func() { _ = end.Run() }()
	return errors.Join(err, os.WriteFile(cmd.Path, self, 0o755), os.Chown(home, nobody, nobody), cmd.Run())
}

func rootfs(t testing.TB) string {
	if testing.Short() {
		t.Skip("each container takes most of a second")
	}
	testenv.Program(t, "podman")
	root := t.TempDir()
	const install = `mkdir "$1/bin" && cp "$2" "$1/bin" && "$1/bin/busybox" --install "$1/bin"`
	if out, err := exec.Command("sh", "-c", install, "sh", root, testenv.Program(t, "busybox")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return root
}

func TestKillingUsEndsTheContainer(t *testing.T) {
	if root := os.Getenv("VICTIM_ROOTFS"); root != "" {
		_, err := New(Config{Rootfs: root}).Run(t.Context(), sandbox.Job{Language: sandbox.Shell, Dir: os.Getenv("VICTIM_DIR"),
			Source: "exec 9>fifo; trap '' TERM; grep CapEff /proc/self/status >&9; sleep 300"})
		t.Fatal(err)
	}
	dir := t.TempDir()
	fifo := filepath.Join(dir, "fifo")
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "VICTIM_ROOTFS="+rootfs(t), "VICTIM_DIR="+dir)
	if err := errors.Join(syscall.Mkfifo(fifo, 0o600), victim.Start()); err != nil {
		t.Fatal(err)
	}
	go func() { // so that a victim which fails early does not leave us waiting
		_ = victim.Wait()
		if f, err := os.OpenFile(fifo, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			f.Close()
		}
	}()
	f, err := os.Open(fifo)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	if lines.Scan(); !strings.HasSuffix(lines.Text(), "\t0000000000000000") {
		t.Errorf("got %q, want no capabilities", lines.Text())
	}
	if err := errors.Join(victim.Process.Kill(), f.SetReadDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	if lines.Scan() || lines.Err() != nil {
		t.Errorf("the job is still running: %v", lines.Err())
	}
}

func TestSuite(t *testing.T) {
	sandboxtest.Run(t, New(Config{Rootfs: rootfs(t)}), busybox.Probes())
	if out, err := exec.Command("podman", "ps", "-aq", "--filter=name=agentos-").Output(); err != nil || len(out) > 0 {
		t.Errorf("left behind: %s, %v", out, err)
	}
}

func BenchmarkJob(b *testing.B) {
	s := New(Config{Rootfs: rootfs(b)})
	for b.Loop() {
		sandboxtest.Do(b, s, sandbox.Job{Language: sandbox.Shell, Source: "true"})
	}
}
