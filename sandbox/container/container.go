// Package container runs each job in a new container, through podman or else Docker.
package container

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/internal/guest"
)

// DefaultImage has sh and Python.
const DefaultImage = "docker.io/library/python:3.13-slim"

// Config says what a container holds, which must include sh.
type Config struct {
	// Image is never pulled: [sandbox.Sandbox.Check] says how to. The default is [DefaultImage].
	Image string
	// Rootfs is a folder to use in place of an image. It needs podman.
	Rootfs string
}

type containers struct {
	Config
	cli   string
	ready atomic.Bool
}

// New returns the sandbox, and starts nothing.
func New(c Config) sandbox.Sandbox {
	c.Image = cmp.Or(c.Image, DefaultImage)
	s := &containers{Config: c, cli: "podman"}
	if !installed("podman") && installed("docker") && c.Rootfs == "" {
		s.cli = "docker"
	}
	return s
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// Describe tells a model what a job has.
func (s *containers) Describe() string {
	if s.Rootfs != "" {
		return "It runs in a Linux container that has sh, and may lack Python and Node.js."
	}
	return "It runs in a container of the image " + s.Image + ", and has only that image's interpreters and libraries."
}

func (s *containers) Check() error {
	switch {
	case s.ready.Load():
		return nil
	case runtime.GOOS == "windows":
		return fmt.Errorf("%w: on Windows, containers need AgentOS to run inside WSL", sandbox.ErrMissing)
	case !installed(s.cli):
		return fmt.Errorf("%w: install podman (apt install podman, or brew install podman), or Docker", sandbox.ErrMissing)
	case s.Rootfs == "":
		ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
		defer cancel()
		if out, err := exec.CommandContext(ctx, s.cli, "image", "inspect", "--format={{.Id}}", "--", s.Image).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: run `%s pull %s` (%s)", sandbox.ErrMissing, s.cli, s.Image, bytes.TrimSpace(out))
		}
	}
	s.ready.Store(true)
	return nil
}

func (s *containers) Run(ctx context.Context, job sandbox.Job) (int, error) {
	if err := cmp.Or(ctx.Err(), s.Check()); err != nil {
		return 0, err
	}
	view, err := guest.ViewOf(job)
	if err != nil {
		return 0, err
	}
	script, err := guest.Script(job, view)
	if err != nil {
		return 0, err
	}
	name := "agentos-" + strings.ToLower(rand.Text())
	guard, err := startGuard(s.cli, name)
	if err != nil {
		return 0, err
	}
	stderr := &afterStart{to: cmp.Or(job.Stderr, io.Discard), before: process.NewCapture(4 << 10)}
	// This is not process.Run, which would also kill what podman shares between containers.
	args := s.command(name, job, view)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = environ(), detached(), 2*time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(`printf '\0' >&2`+"\n"+script), job.Stdout, stderr
	cmd.Cancel = func() error {
		killing, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return exec.CommandContext(killing, s.cli, "kill", name).Run()
	}
	err = cmd.Run()
	if err == nil {
		guard.dismiss()
		return 0, nil
	}
	guard.remove() // a failure may be the CLI's own, with the container still there
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case !exited:
		return 0, err
	case !stderr.started || !exit.Exited():
		return 0, fmt.Errorf("%s could not run the container (%w): %s", s.cli, err, strings.TrimSpace(stderr.before.String()))
	}
	return exit.ExitCode(), nil
}

// afterStart parts the CLI's messages from the job's, at the NUL that the container
// writes first. The exit status alone cannot tell whose failure it was.
type afterStart struct {
	to      io.Writer
	before  *process.Capture
	started bool
}

func (w *afterStart) Write(p []byte) (int, error) {
	rest := p
	if !w.started {
		var early []byte
		early, rest, w.started = bytes.Cut(p, []byte{0})
		_, _ = w.before.Write(early)
	}
	if len(rest) == 0 {
		return len(p), nil
	}
	_, err := w.to.Write(rest)
	return len(p), err
}
