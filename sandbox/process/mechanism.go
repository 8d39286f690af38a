package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
)

// A mechanism runs a command that can reach only what is in the view.
type mechanism func(ctx context.Context, c process.Command, v view, network bool) error

// try runs an empty job, since only that shows what the kernel and its policies allow.
func (m mechanism) try() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	said := process.NewCapture(1 << 10)
	status, err := m.run(ctx, sandbox.Job{Language: sandbox.Shell, Source: ":", Stderr: said})
	if err == nil && status != 0 {
		err = fmt.Errorf("an empty job ended with status %d", status)
	}
	if text := strings.TrimSpace(said.String()); err != nil && text != "" {
		err = fmt.Errorf("%w (%s)", err, text)
	}
	return err
}

func (m mechanism) run(ctx context.Context, job sandbox.Job) (int, error) {
	memory := cmp.Or(job.Memory, sandbox.DefaultMemory)
	if memory < 0 {
		return 0, errors.New("a job's memory cannot be negative")
	}
	if job.Cache != "" {
		if err := os.MkdirAll(job.Cache, 0o700); err != nil {
			return 0, fmt.Errorf("make the job's cache: %w", err)
		}
	}
	status, err := withScratch(job, func(c process.Command) error {
		tools, err := findToolchains(job, c.Scratch)
		if err != nil {
			return err
		}
		v, err := newView(job, c.Scratch, tools)
		if err != nil {
			return err
		}
		c.Env, c.Memory = process.Environ(tools.env), memory
		return m(ctx, c, v, job.Network)
	})
	if errors.Is(err, process.ErrMemory) {
		if job.Stderr != nil {
			fmt.Fprintf(job.Stderr, "\nkilled: it used more than its %d MiB of memory\n", memory>>20)
		}
		return signalled + int(syscall.SIGKILL), nil
	}
	return status, err
}
