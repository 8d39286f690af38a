// Package command makes a tool from a program. The program gets the arguments as
// JSON on stdin, prints its result on stdout, and fails by its exit status.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/tool"
)

const (
	// maxStderr is the part of a failed call's output that stderr may take.
	maxStderr = tool.MaxOutput / 8
	// maxProbeStderr is what a probe that cannot tell may add to its error.
	maxProbeStderr = 2 << 10
)

// A Config describes a command tool.
type Config struct {
	tool.Contract

	// Command is the program and its arguments; no shell interprets them. A bare
	// name is looked up in PATH, and a relative path starts at Dir.
	Command []string
	// Probe, if set, says whether an interrupted call took effect: exit status 0
	// if it did, 1 if it did not, and any other if it cannot tell. It gets the
	// call's stdin and key.
	Probe []string
	// Dir is where both run. The default is the current folder.
	Dir string
	// Env is all that they get beyond PATH, HOME, the locale, what the OS needs,
	// AGENTOS_TASK, AGENTOS_TENANT and AGENTOS_IDEMPOTENCY_KEY.
	Env map[string]string
}

// New returns the tool. Whatever a call starts, daemons included, ends with it.
func New(c Config) tool.Tool {
	t := tool.Tool{Contract: c.Contract, Run: c.run, Stop: stop}
	if len(c.Probe) > 0 {
		t.Probe = c.probe
	}
	return t
}

// Check reports why the command or the probe could not start. It runs nothing.
func Check(c Config) error {
	if err := process.Check(c.process(c.Command, tool.Call{})); err != nil {
		return fmt.Errorf("command: %w", err)
	}
	if len(c.Probe) > 0 {
		if err := process.Check(c.process(c.Probe, tool.Call{})); err != nil {
			return fmt.Errorf("probe: %w", err)
		}
	}
	return nil
}

func (c Config) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	stdout, stderr := process.NewCapture(tool.MaxOutput), process.NewCapture(maxStderr)
	p := c.process(c.Command, call)
	p.Stdout, p.Stderr = stdout, stderr
	err := process.Run(ctx, p)
	if err == nil {
		return tool.Output("the output", stdout.String()), nil
	}

	text := stderr.String()
	if out := stdout.Within(tool.MaxOutput - len(text) - 1); out != "" {
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		text += out
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w", c.Command[0], err)
		if !exit.Exited() {
			err = fmt.Errorf("%w: %w", err, tool.ErrInDoubt)
		}
	}
	return tool.Result{Text: text}, err
}

func (c Config) probe(ctx context.Context, call tool.Call) (happened bool, err error) {
	stderr := process.NewCapture(maxProbeStderr)
	p := c.process(c.Probe, call)
	p.Stderr = stderr
	err = process.Run(ctx, p)
	exit, ran := errors.AsType[*exec.ExitError](err)
	if !ran {
		return err == nil, err
	}
	if exit.ExitCode() == 1 {
		return false, nil
	}
	if said := strings.TrimSpace(stderr.String()); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return false, fmt.Errorf("%s: %w", c.Probe[0], err)
}

func stop(ctx context.Context, call tool.Call) (gone bool) { return process.Stop(ctx, call.Key) }

func (c Config) process(args []string, call tool.Call) process.Command {
	return process.Command{
		Args: args,
		Dir:  c.Dir,
		Key:  call.Key,
		Env: append(process.Environ(c.Env),
			"AGENTOS_TASK="+call.Task, "AGENTOS_TENANT="+call.Tenant, "AGENTOS_IDEMPOTENCY_KEY="+call.Key),
		// Without the newline, a shell's read fails and `set -e` ends the script.
		Stdin: bytes.NewReader(fmt.Appendf(nil, "%s\n", []byte(call.Args))),
	}
}
