// Package command makes a tool from a program. The program gets the arguments as
// JSON on stdin, prints its result on stdout, and fails by its exit status.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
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
	// Dir is the workspace, where both run unless the call has a stage. The default
	// is the current folder.
	Dir string
	// Env is all that they get beyond PATH, HOME, the locale, what the OS needs,
	// AGENTOS_TASK, AGENTOS_TENANT and AGENTOS_IDEMPOTENCY_KEY.
	Env map[string]string
	// Identity gives them the call's signed token as AGENTOS_IDENTITY. It is off by
	// default, because the token names the tenant and the caller.
	Identity bool
	// Sandbox, if set, keeps a command that only reads to its word, and Hidden out of its sight.
	Sandbox sandbox.Sandbox
	Hidden  []string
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

// Scripts returns the files in Dir that the command and the probe name, as the
// program or as an argument, and what those lead to if they are links. The paths
// are sorted, relative to Dir, and have forward slashes.
func Scripts(c Config) []string {
	var scripts []string
	add := func(dir, file string) {
		if local, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(local) {
			scripts = append(scripts, filepath.ToSlash(local))
		}
	}
	dir := c.abs(".")
	realDir, _ := filepath.EvalSymlinks(dir) // without the folder, no file is found in it
	for _, args := range [][]string{c.Command, c.Probe} {
		for i, arg := range args {
			_, value, _ := strings.Cut(arg, "=") // as in --require=./setup.js
			for _, name := range []string{arg, value} {
				file := c.abs(name)
				if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || i == 0 && !isPath(arg) {
					continue
				}
				add(dir, file)
				if target, err := filepath.EvalSymlinks(file); err == nil {
					add(realDir, target)
				}
			}
		}
	}
	slices.Sort(scripts)
	return slices.Compact(scripts)
}

// isPath reports whether a program is named by its path, and not looked up in PATH.
func isPath(program string) bool { return program != "" && filepath.Base(program) != program }

func (c Config) abs(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	name, _ = filepath.Abs(filepath.Join(c.Dir, name)) // on failure it is "", which names no program
	return name
}

func (c Config) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	stdout, stderr := process.NewCapture(tool.MaxOutput), process.NewCapture(maxStderr)
	p := c.process(c.Command, call)
	p.Stdout, p.Stderr = stdout, stderr
	err := c.launch(ctx, p, call)
	if err == nil {
		result := tool.Output("the output", stdout.String())
		if result.Files != nil && !stdout.Whole() { // its two ends are no file that a provider would take
			result = tool.Result{Text: fmt.Sprintf("[the output is left out: an image or a PDF must be under %d MiB]", tool.MaxOutput>>20)}
		}
		return result, nil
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
	err = c.launch(ctx, p, call)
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

func (c Config) launch(ctx context.Context, p process.Command, call tool.Call) error {
	if len(c.Probe) > 0 { // whose "no" counts once the deadline has passed
		p.Deadline, _ = ctx.Deadline()
	}
	if c.Identity {
		if call.Token == nil {
			return errors.New("the command needs an identity token, and the call has none")
		}
		token, err := call.Token()
		if err != nil {
			return fmt.Errorf("sign the identity token: %w", err)
		}
		p.Env = append(p.Env, "AGENTOS_IDENTITY="+token)
	}
	if c.Sandbox != nil {
		return c.runConfined(ctx, p, call)
	}
	return process.Run(ctx, p)
}

func stop(ctx context.Context, call tool.Call) (gone bool) { return process.Stop(ctx, call.Key) }

func (c Config) process(args []string, call tool.Call) process.Command {
	dir := c.Dir
	if call.Stage != nil {
		dir = call.Stage.Dir
		// The program is the operator's, so it never comes from where a model writes.
		if len(args) > 0 && isPath(args[0]) {
			args = append([]string{c.abs(args[0])}, args[1:]...)
		}
		if len(args) > 1 && c.runsFromWorkspace(args[0], args[1], dir) {
			args = slices.Concat(args[:1], []string{c.abs(args[1])}, args[2:])
		}
	}
	return process.Command{
		Args: args,
		Dir:  dir,
		Key:  call.Key,
		Env: append(process.Environ(c.Env),
			"AGENTOS_TASK="+call.Task, "AGENTOS_TENANT="+call.Tenant, "AGENTOS_IDEMPOTENCY_KEY="+call.Key),
		// Without the newline, a shell's read fails and `set -e` ends the script.
		Stdin: bytes.NewReader(fmt.Appendf(nil, "%s\n", []byte(call.Args))),
	}
}

var importsNeighbours = regexp.MustCompile(`^(python[\d.]*|node|ruby|perl|php)$`)

// runsFromWorkspace reports whether a program's first argument must name the
// workspace's file: a script that would load the model's files from beside the
// stage's copy, or one that the stage lacks.
func (c Config) runsFromWorkspace(program, script, stage string) bool {
	if info, err := os.Stat(c.abs(script)); err != nil || !info.Mode().IsRegular() {
		return false
	}
	name := filepath.Base(program)
	_, err := os.Stat(filepath.Join(stage, script))
	return importsNeighbours.MatchString(name) || err != nil && strings.HasSuffix(name, "sh")
}
