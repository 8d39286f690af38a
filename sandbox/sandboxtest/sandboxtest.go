// Package sandboxtest is the suite that every sandbox back end passes.
package sandboxtest

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentos/agentos/sandbox"
)

// patience ends a job that hangs, and is ample for an emulated machine.
const patience = 2 * time.Minute

var floodLine = strings.Repeat("x", 99)

// Run checks that s keeps the promises of [sandbox.Job]. It touches only files and
// a loopback server of its own.
func Run(t *testing.T, s sandbox.Sandbox, p Programs) {
	if err := s.Check(); err != nil {
		t.Fatal(err)
	}
	b := backEnd{s, p}
	t.Run("status", b.status)
	t.Run("language", b.language)
	t.Run("output", b.output)
	t.Run("environment", b.environment)
	t.Run("files", b.files)
	t.Run("scratch", b.scratch)
	t.Run("network", b.network)
	t.Run("memory", b.memory)
	t.Run("time", b.time)
}

type backEnd struct {
	sandbox.Sandbox
	Programs
}

// An Outcome is what a job that ran to its end left behind.
type Outcome struct {
	Status         int
	Stdout, Stderr string
}

// Do runs a job, and fails the test if the sandbox could not.
func Do(t testing.TB, s sandbox.Sandbox, job sandbox.Job) Outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	job.Stdout, job.Stderr = &stdout, &stderr
	status, err := s.Run(ctx, job)
	if err != nil {
		t.Fatalf("%s: %v\n%s", job.Source, err, &stderr)
	}
	return Outcome{status, stdout.String(), stderr.String()}
}

// Files writes each text at its path below root.
func Files(t testing.TB, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
}

func (b backEnd) do(t *testing.T, job sandbox.Job, source string) Outcome {
	t.Helper()
	job.Language, job.Source = b.Language, source
	return Do(t, b, job)
}

func (b backEnd) prints(t *testing.T, job sandbox.Job, source, want string) {
	t.Helper()
	if got := b.do(t, job, source); got.Status != 0 || got.Stdout != want {
		t.Errorf("%s: got %+v, want %q", source, got, want)
	}
}

func (b backEnd) fails(t *testing.T, job sandbox.Job, source string) {
	t.Helper()
	if got := b.do(t, job, source); got.Status == 0 || got.Stdout != "" {
		t.Errorf("%s: got %+v, want a failure", source, got)
	}
}

func (b backEnd) status(t *testing.T) {
	for _, status := range []int{0, 1, 42} {
		want := Outcome{status, "it's 明天\n", "a \"warning\"\n"}
		if got := b.do(t, sandbox.Job{}, b.Print("it's 明天", `a "warning"`, status)); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func (b backEnd) language(t *testing.T) {
	if _, err := b.Run(t.Context(), sandbox.Job{Language: "cobol", Source: b.Print("", "", 0)}); err == nil {
		t.Error("it ran a language that it does not know")
	}
}

func (b backEnd) output(t *testing.T) {
	const lines = 3000 // several times what a pipe holds
	if got := b.do(t, sandbox.Job{}, b.Flood(lines)); got.Stdout != strings.Repeat(floodLine+"\n", lines) {
		t.Errorf("got %d bytes, want %d: %s", len(got.Stdout), 100*lines, got.Stderr)
	}
	if status, err := b.Run(t.Context(), sandbox.Job{Language: b.Language, Source: b.Flood(lines)}); status != 0 || err != nil {
		t.Errorf("with nowhere to write: status %d, %v", status, err)
	}
}

func (b backEnd) environment(t *testing.T) {
	const value = `a 'b' "c" $d=e`
	t.Setenv("SANDBOXTEST_OURS", "secret")
	job := sandbox.Job{Env: map[string]string{"GIVEN": value}}
	b.prints(t, job, b.Getenv("GIVEN"), value)
	b.prints(t, job, b.Getenv("SANDBOXTEST_OURS"), "")
}

func (b backEnd) files(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a b")
	at := func(name string) string { return filepath.Join(root, name) }
	before := map[string]string{
		"state/stage/in": "input", "state/journal": "secret", "outside": "secret",
		"work/deps/lib": "library", "work/deps/private/key": "secret", "work/.env": "secret",
	}
	Files(t, root, before)
	if err := os.Symlink(at("outside"), at("state/stage/link")); err != nil {
		t.Fatal(err)
	}
	job := sandbox.Job{
		Dir:      at("state/stage"),
		Readable: []string{at("work/deps")},
		Hidden:   []string{at("state"), at("work"), at("work/deps/private"), at("absent")},
	}
	b.prints(t, job, b.Read("in"), "input")
	b.prints(t, job, b.Read(at("work/deps/lib")), "library")
	for _, path := range []string{at("outside"), at("state/journal"), at("work/.env"), at("work/deps/private/key"), "../journal", "link"} {
		b.fails(t, job, b.Read(path))
	}

	b.prints(t, job, b.Write("out", "output"), "")
	// Such a write may succeed in a private layer. Only what the host sees counts.
	for _, path := range []string{at("work/deps/lib"), at("state/journal"), "link", at("new")} {
		b.do(t, job, b.Write(path, "changed"))
	}
	before["state/stage/out"], before["new"] = "output", ""
	for name, want := range before {
		if got, _ := os.ReadFile(at(name)); string(got) != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
}

func (b backEnd) scratch(t *testing.T) {
	b.prints(t, sandbox.Job{}, b.Write("note", "text"), "")
	b.fails(t, sandbox.Job{}, b.Read("note"))
}

func (b backEnd) network(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, "served")
	}))
	defer server.Close()
	fetch := b.Fetch(server.Listener.Addr().(*net.TCPAddr).Port)

	b.fails(t, sandbox.Job{}, fetch)
	if requests.Load() != 0 {
		t.Error("a job without the network reached the host")
	}
	if !b.Offline {
		b.prints(t, sandbox.Job{Network: true}, fetch, "served")
	} else if _, err := b.Run(t.Context(), sandbox.Job{Language: b.Language, Source: fetch, Network: true}); err == nil {
		t.Error("it took a job that asks for the network")
	}
}

func (b backEnd) memory(t *testing.T) {
	job := sandbox.Job{Memory: 128 << 20}
	if got := b.do(t, job, b.Allocate(4<<20)); got.Status != 0 || !strings.Contains(got.Stdout, "held") {
		t.Errorf("within the limit: %+v", got)
	}
	b.fails(t, job, b.Allocate(512<<20))
}

func (b backEnd) time(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	job := sandbox.Job{Language: b.Language, Source: b.Spin, Stdout: onWrite(cancel)}
	if _, err := b.Run(ctx, job); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled at its first output: %v", err)
	}
	if _, err := b.Run(ctx, job); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled before its start: %v", err)
	}
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
