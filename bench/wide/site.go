//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
)

const token = "a-token-for-benchmarks"

var (
	ctx   = context.Background()
	epoch = time.Now()
)

// A site is one shape at one size: a workspace and a journal, with a model, a server and the library on them.
// Its agent or workflow is named "a".
type site struct {
	shape
	n int

	root, database, url string
	model               *httptest.Server
	server              *exec.Cmd
	rt                  *agentos.Runtime
	// run is what is read, and at the event from which it is forked. Latest ends its thread.
	run    *agentos.Run
	at     int64
	latest string
}

func (s *site) open() {
	s.root = must(filepath.Abs(must(os.MkdirTemp(*dir, fmt.Sprint(s.name, "-", s.n, "-")))))
	if *database != "" {
		u := must(url.Parse(*database))
		u.Path = strings.ReplaceAll(filepath.Base(s.root), "-", "_")
		execute(*database, "CREATE DATABASE "+u.Path)
		s.database = u.String()
	}
	s.model = httptest.NewServer(s)
	s.write("agentos.yaml", fmt.Sprintf("models:\n  m: {provider: openai, model: m, base_url: %q, context_window: 1000000}\n%s", s.model.URL, s.config(s.n)))
	if s.files != nil {
		s.files(s)
	}
	cfg := must(config.Loader{Database: s.database}.Load(s.path("agentos.yaml")))
	cfg.Home = filepath.Join(s.root, "state")
	s.rt = must(agentos.Open(ctx, cfg))
	check(s.finish(s.rt.Start(ctx, "a", "Go.", agentos.InThread("t"))))
	if s.fill != nil {
		s.fill(s)
	}
	s.run = must(s.rt.Find(ctx, s.latest))
	s.at = must(s.run.Status(ctx)).Seq - 1
	if s.database != "" {
		execute(s.database, "VACUUM ANALYZE") // as it would have done by itself while it grew
	}
	s.serve()
}

// finish waits for a run to complete.
func (s *site) finish(run *agentos.Run, err error) error {
	if err != nil {
		return err
	}
	status, err := run.Wait(ctx)
	if s.latest = run.ID; err == nil && status.State != "completed" {
		return fmt.Errorf("the run is %s: %s", status.State, status.Reason)
	}
	return err
}

func (s *site) serve() {
	s.server = s.command("serve", "--listen=127.0.0.1:0")
	stderr := bufio.NewReader(must(s.server.StderrPipe()))
	check(s.server.Start())
	for said := ""; s.url == ""; {
		line, err := stderr.ReadString('\n')
		if said += line; err != nil {
			log.Panicf("the server did not start: %s", said)
		} else if strings.HasPrefix(line, "AgentOS serves") {
			s.url = strings.TrimSpace(line[strings.LastIndex(line, " "):])
		}
	}
	go io.Copy(io.Discard, stderr) //nolint:errcheck // it ends with the server
}

func (s *site) close() {
	if s.server != nil {
		_, _ = s.server.Process.Signal(syscall.SIGTERM), s.server.Wait() // it may have ended
	}
	if s.rt != nil {
		check(s.rt.Close())
		s.model.Close()
	}
	if *keep {
		fmt.Println("kept", s.root, s.database, s.latest)
		return
	}
	check(os.RemoveAll(s.root))
	if s.database != "" {
		execute(*database, "DROP DATABASE "+must(url.Parse(s.database)).Path[1:]+" WITH (FORCE)")
	}
}

func execute(database, sql string) {
	conn := must(pgx.Connect(ctx, database))
	defer conn.Close(ctx)
	must(conn.Exec(ctx, sql))
}

func (s *site) path(name string) string { return filepath.Join(s.root, "work", name) }

func (s *site) write(name, text string) {
	check(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	check(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, *binary, args...)
	cmd.Dir, cmd.SysProcAttr = s.path(""), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "AGENTOS_HOME=" + filepath.Join(s.root, "state"), "AGENTOS_DATABASE=" + s.database, "AGENTOS_TOKEN=" + token}
	return cmd
}

// expand fills in an operation's placeholders. {new} differs each time.
func (s *site) expand(text string) string {
	return strings.NewReplacer("{id}", s.run.ID, "{part}", s.run.ID[:7], "{at}", fmt.Sprint(s.at), "{new}", rand.Text(), "{work}", s.path("")).Replace(text)
}

// spent returns the cost of everything so far.
func (s *site) spent() cost {
	var self, children unix.Rusage
	var server unix.Timespec
	check(unix.Getrusage(unix.RUSAGE_SELF, &self))
	check(unix.Getrusage(unix.RUSAGE_CHILDREN, &children))
	check(unix.ClockGettime(int32(^s.server.Process.Pid<<3|2), &server)) //nolint:gosec // as clock_getcpuclockid makes it
	return cost{time.Since(epoch), time.Duration(self.Utime.Nano() + self.Stime.Nano() + children.Utime.Nano() + children.Stime.Nano() + server.Nano())}
}
