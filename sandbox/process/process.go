// Package process is the sandbox that runs this machine's own programs, confined
// by Linux. It needs no privilege, and never starts the running binary again.
package process

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
)

// New returns [Bubblewrap] if it works on this machine, and otherwise [Landlock].
// It finds out when it is first used.
func New() sandbox.Sandbox { return firstOf(bubblewrap, landlock) }

// Bubblewrap returns a sandbox that gives each job namespaces of its own, with a
// private loopback network, /tmp and /dev/shm. It needs the program bwrap.
func Bubblewrap() sandbox.Sandbox { return firstOf(bubblewrap) }

// Landlock returns a sandbox that needs only Linux 6.12. Its jobs have no /tmp or
// /dev/shm, and without the network no loopback either.
func Landlock() sandbox.Sandbox { return firstOf(landlock) }

// Unconfined returns no sandbox at all: a job is a plain child, without this
// process's environment, that ends with its call. It can do all that the user can,
// whatever its Hidden, Network and Memory say.
func Unconfined() sandbox.Sandbox { return unconfined{} }

type unconfined struct{}

func (unconfined) Check() error {
	_, err := command(sandbox.Job{Language: sandbox.Shell})
	return err
}

func (unconfined) Run(ctx context.Context, job sandbox.Job) (int, error) {
	return withScratch(job, func(c process.Command) error {
		c.Env = process.Environ(job.Env)
		return process.Run(ctx, c)
	})
}

// confined holds the outcome of choosing a mechanism.
type confined func() (mechanism, error)

// firstOf chooses the first mechanism that can run a job.
func firstOf(mechanisms ...mechanism) confined {
	return sync.OnceValues(func() (mechanism, error) {
		var faults []string
		for _, m := range mechanisms {
			err := m.try()
			if err == nil {
				return m, nil
			}
			faults = append(faults, err.Error())
		}
		return nil, fmt.Errorf("%w: %s", sandbox.ErrMissing, strings.Join(faults, "; "))
	})
}

func (c confined) Check() error {
	_, err := c()
	return err
}

func (c confined) Run(ctx context.Context, job sandbox.Job) (int, error) {
	m, err := c()
	if err != nil {
		return 0, err
	}
	return m.run(ctx, job)
}

// command returns the interpreter that runs the job's source.
func command(job sandbox.Job) (process.Command, error) {
	c := process.Command{Dir: job.Dir, Key: job.Key, Stdout: job.Stdout, Stderr: job.Stderr}
	switch job.Language {
	case sandbox.Shell:
		// Commands are approved as bash parses them. To another sh, $'…' and &> mean something else.
		c.Args = []string{"bash", "--norc", "-c", "--", job.Source, "bash"}
	case sandbox.Python:
		c.Args, c.Stdin = []string{"python3", "-"}, strings.NewReader(job.Source)
	case sandbox.JavaScript:
		c.Args, c.Stdin = []string{"node", "-"}, strings.NewReader(job.Source)
	default:
		return c, fmt.Errorf("the process sandbox runs sh, python and javascript, not %q", job.Language)
	}
	path, err := exec.LookPath(c.Args[0])
	if err != nil {
		return c, fmt.Errorf("%w: install %s, which is not in PATH", sandbox.ErrMissing, c.Args[0])
	}
	c.Args[0] = path
	return c, nil
}

// status returns the exit status that a shell would give for the end of a run.
func status(err error) (int, error) {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return 0, err
	}
	if wait, ok := exit.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return signalled + int(wait.Signal()), nil
	}
	return exit.ExitCode(), nil
}

// signalled plus a signal's number is the status of a job that it killed.
const signalled = 128
