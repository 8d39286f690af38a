// Package code is the built-in run_code, which runs a model's program in a sandbox.
package code

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/wasm"
	"github.com/agentos/agentos/tool"
)

const (
	name = "run_code"
	// maxOutput is the most that is kept of each of a program's two streams.
	maxOutput = 1 << 20
)

// Config says where programs run.
type Config struct {
	// Sandbox is the back end. If this machine lacks it, each call fails.
	Sandbox sandbox.Sandbox
	// Hidden, Env and Network are as in [sandbox.Job]. A script on WebAssembly gets
	// none of them: it reaches the world only through other tools.
	Hidden  []string
	Env     map[string]string
	Network bool
}

type input struct {
	Language sandbox.Language `json:"language"`
	Code     string           `json:"code"`
}

// New returns run_code. On WebAssembly it runs scripts that call the agent's other
// tools, and on any other back end programs that work on the task's files.
func New(c Config) tool.Tool {
	if engine, ok := c.Sandbox.(*wasm.Sandbox); ok {
		return newScripts(engine).tool()
	}
	effect, network := tool.Idempotent, "It has no network."
	if c.Network {
		effect, network = tool.Critical, "It can use the network."
	}
	system := "It has the interpreters and libraries that this machine has."
	if s, ok := c.Sandbox.(interface{ Describe() string }); ok {
		system = s.Describe()
	}
	return tool.Tool{
		Contract: tool.Contract{
			Name: name,
			Description: "Run a program in a sandbox, and get what it prints and its exit status. " + system + " " + network +
				" If you have a copy of the workspace to edit, it starts there and its changes there last; otherwise it starts in an empty folder." +
				" Nothing else lasts between calls. It has no input, cannot call other tools, and is stopped after 2 minutes.",
			Input: []byte(`{"type":"object","properties":{"language":{"type":"string","enum":["sh","python","javascript"]},` +
				`"code":{"type":"string"}},"required":["language","code"]}`),
			Effect: effect,
			Serial: true,
		},
		Run: c.run,
		Stop: func(ctx context.Context, call tool.Call) (gone bool) {
			process.Stop(ctx, call.Key)
			return false // a container is ended by its own guard, which we cannot see
		},
	}
}

func (c Config) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	var in input
	if err := json.Unmarshal(call.Args, &in); err != nil {
		return tool.Result{}, fmt.Errorf("invalid arguments: %w", err)
	}
	if err := c.Sandbox.Check(); err != nil {
		return tool.Result{}, err
	}
	out := newOutput()
	job := sandbox.Job{
		Language: in.Language, Source: in.Code, Key: call.Key,
		Hidden: c.Hidden, Env: c.Env, Network: c.Network, Stdout: out.stdout, Stderr: out.stderr,
	}
	if stage := call.Stage; stage != nil {
		job.Dir, job.Readable, job.Cache = stage.Dir, stage.Readable, stage.Cache
	}
	return out.result(c.Sandbox.Run(ctx, job))
}

type output struct{ stdout, stderr *process.Capture }

func newOutput() output { return output{process.NewCapture(maxOutput), process.NewCapture(maxOutput)} }

// result returns what a program printed, however it ended.
func (o output) result(status int, err error) (tool.Result, error) {
	text := o.stdout.String()
	if stderr := o.stderr.String(); stderr != "" {
		text = strings.TrimPrefix(strings.TrimSuffix(text, "\n")+"\n[stderr]\n", "\n") + stderr
	}
	switch {
	case err == nil && status != 0:
		err = fmt.Errorf("exit status %d", status)
	case err == nil && text == "":
		text = "It ended without printing anything."
	}
	return tool.Result{Text: text}, err
}
