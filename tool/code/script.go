package code

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/wasm"
	"github.com/agentos/agentos/tool"
)

// A script is a coroutine that yields each of its inner calls.
type script struct {
	key    string
	out    output
	next   func() (tool.Inner, bool)
	drop   func()
	cancel context.CancelCauseFunc

	budget, spent time.Duration

	asking   *tool.Inner // the call that it waits for
	answered int         // how many it has had the results of
	reply    string      // the last of those
	failed   bool

	status int // how it ended
	err    error
}

func start(engine *wasm.Sandbox, key, source string, budget time.Duration) *script {
	// It outlives the attempt that starts it.
	ctx, cancel := context.WithCancelCause(context.Background())
	s := &script{key: key, out: newOutput(), cancel: cancel, budget: budget}
	s.next, s.drop = iter.Pull(func(yield func(tool.Inner) bool) {
		defer cancel(nil)
		s.status, s.err = engine.Eval(ctx, wasm.Script{
			Job: sandbox.Job{Source: source, Key: key, Memory: scriptMemory, Stdout: s.out.stdout, Stderr: s.out.stderr},
			Call: func(name, args string) (string, error) {
				inner := tool.Inner{Tool: name, Args: jsontext.Value(args)}
				if inner.Args.Kind() != '{' || !inner.Args.IsValid() || len(args) > tool.MaxOutput || tool.CheckName(name) != nil {
					return "", fmt.Errorf("call takes a tool's name and an object of up to %d MiB", tool.MaxOutput>>20)
				}
				if !yield(inner) {
					cancel(nil)
				}
				if s.failed {
					return "", errors.New(s.reply)
				}
				return s.reply, nil
			},
		})
		if s.err != nil && ctx.Err() != nil {
			s.err = context.Cause(ctx)
		}
	})
	return s
}

// advance runs the script through the trail, to its end or its first new call.
func (s *script) advance(ctx context.Context, trail []tool.Exchange) (tool.Result, error) {
	defer context.AfterFunc(ctx, func() { s.cancel(ctx.Err()) })()
	for s.asking != nil || s.step() {
		if s.answered == len(trail) {
			if err := ctx.Err(); err != nil { // it may have been cancelled, so it must not be kept
				return s.out.result(0, err)
			}
			return tool.Result{Inner: s.asking}, nil
		}
		past := trail[s.answered]
		if !same(*s.asking, past.Inner) {
			return s.diverged(trail, fmt.Sprintf("%s %.200s", s.asking.Tool, s.asking.Args))
		}
		reply, err := past.Output()
		if err != nil {
			return s.out.result(0, fmt.Errorf("read the result of the script's call of %s: %w", past.Tool, err))
		}
		s.asking, s.reply, s.failed = nil, reply, past.Failed
		s.answered++
	}
	if s.err == nil && s.answered < len(trail) {
		return s.diverged(trail, "never made")
	}
	return s.out.result(s.status, s.err)
}

// step lets the script run, on its budget, and reports whether it stopped at a call.
func (s *script) step() bool {
	began := time.Now()
	deadline := time.AfterFunc(s.budget-s.spent, func() {
		s.cancel(fmt.Errorf("the script was stopped after running for %s", s.budget))
	})
	inner, asks := s.next()
	deadline.Stop()
	s.spent += time.Since(began)
	if asks {
		s.asking = &inner
	}
	return asks
}

func (s *script) diverged(trail []tool.Exchange, now string) (tool.Result, error) {
	past := trail[s.answered]
	return s.out.result(0, fmt.Errorf("the script was stopped, because it went another way when it was resumed: its call %d was %s %.200s, and is now %s. "+
		"The %d calls that it had made stand, so do not repeat their effects", s.answered+1, past.Tool, past.Args, now, len(trail)))
}

// same allows for a journal that spells JSON anew, and that has the real name of a
// tool which the model knows by another.
func same(now, past tool.Inner) bool {
	a, b := now.Args.Clone(), past.Args.Clone()
	named := now.Tool == past.Tool || now.Tool == model.ToolName(past.Tool)
	return named && a.Canonicalize() == nil && b.Canonicalize() == nil && bytes.Equal(a, b)
}
