// Package shell makes the tools that run a shell command in a task's stage.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/tool"
)

// DefaultTimeout leaves room for a cold build and its tests.
const DefaultTimeout = 10 * time.Minute

// A Config says where commands run, and what they may touch.
type Config struct {
	Sandbox sandbox.Sandbox
	// Confined says that Sandbox keeps a command's changes inside the stage.
	// Without it, or with Network, every call is critical.
	Confined bool
	// Allow lists the commands that need no approval: see [tool.Shell].
	Allow []string
	// Hidden, Env and Network are those of each [sandbox.Job].
	Hidden  []string
	Env     map[string]string
	Network bool
	// Timeout ends a command. The default is [DefaultTimeout].
	Timeout time.Duration
}

// New returns the built-in shell.
func New(c Config) tool.Tool {
	description := "Run a shell command at the root of the workspace, and get its output. " +
		"Each call starts a new shell with no input, and whatever it starts ends with it."
	if c.Confined {
		description += " It can write only the workspace and $TMPDIR."
		if !c.Network {
			description += " It has no network."
		}
	}
	t := c.tool("shell", description, func(call tool.Call) (string, error) {
		var args struct {
			Command string `json:"command"`
		}
		err := json.Unmarshal(call.Args, &args)
		return args.Command, err
	})
	t.Input = []byte(`{"type":"object","properties":{"command":{"type":"string","minLength":1}},"required":["command"],"additionalProperties":false}`)
	t.Shell = &tool.Shell{Allow: c.Allow}
	return t
}

// Check returns a tool that takes no arguments and runs one fixed command.
func Check(c Config, command string) tool.Tool {
	t := c.tool("check", "Run the project's check: "+command, func(tool.Call) (string, error) { return command, nil })
	t.Input = []byte(`{"type":"object","properties":{},"additionalProperties":false}`)
	return t
}

func (c Config) tool(name, description string, command func(tool.Call) (string, error)) tool.Tool {
	effect := tool.Critical
	if c.Confined && !c.Network {
		effect = tool.Idempotent
	}
	return tool.Tool{
		Contract: tool.Contract{
			Name: name, Description: description, Effect: effect,
			Timeout: cmp.Or(c.Timeout, DefaultTimeout), Serial: true,
		},
		Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
			source, err := command(call)
			if err != nil {
				return tool.Result{}, fmt.Errorf("invalid arguments: %w", err)
			}
			return c.run(ctx, call, source)
		},
		Stop: func(ctx context.Context, call tool.Call) bool { return process.Stop(ctx, call.Key) },
	}
}

func (c Config) run(ctx context.Context, call tool.Call, source string) (tool.Result, error) {
	if call.Stage == nil {
		return tool.Result{}, errors.New("a command runs only in a stage, and this task has none: give the runtime a workspace")
	}
	// A shell drops these, and so would run something other than what was approved.
	if strings.ContainsRune(source, 0) {
		return tool.Result{}, errors.New("a command cannot hold a NUL character")
	}
	output := process.NewCapture(tool.MaxOutput)
	status, err := c.Sandbox.Run(ctx, sandbox.Job{
		Language: sandbox.Shell, Source: source,
		Dir: call.Stage.Dir, Readable: call.Stage.Readable, Cache: call.Stage.Cache,
		Hidden: c.Hidden, Env: c.Env, Network: c.Network, Key: call.Key,
		Stdout: output, Stderr: output,
	})
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	return tool.Result{Text: output.String()}, err
}
