package code

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/sandbox/wasm"
	"github.com/agentos/agentos/tool"
)

const scriptDescription = `Run a JavaScript (ES2023) script, and get what it prints with console.log and the value of its last statement. ` +
	`Use it to compute, and to work through more data than you want to read. ` +
	`call(name, args) calls one of your other tools and returns its result (parsed, if it is JSON) or throws its error; await is optional. ` +
	`You never see those results, so print only what you need. Calls run one at a time, under the same rules and approvals as your own. ` +
	`Example: call("list_orders", {year: 2024}).filter(o => o.late).length
There is nothing else: no files, network, imports, timers, Intl or Node.js. The clock stands at 1970, and Math.random is not secret. ` +
	`Nothing lasts between scripts. Limits: 1000 calls, 256 MiB, and 60 seconds not counting the calls.`

const scriptMemory = 256 << 20

// scripts keeps the scripts that wait for an inner call, which spares them a
// replay. Dropping one at any time costs nothing but that replay.
type scripts struct {
	engine *wasm.Sandbox
	budget time.Duration // a script's own running time
	keep   time.Duration // how long one waits in memory
	room   int           // how many do

	mu      sync.Mutex
	waiting []waiter // oldest first
}

type waiter struct {
	*script
	expiry *time.Timer
}

func newScripts(engine *wasm.Sandbox) *scripts {
	return &scripts{engine: engine, budget: time.Minute, keep: 5 * time.Minute, room: 16}
}

func (s *scripts) tool() tool.Tool {
	return tool.Tool{
		Contract: tool.Contract{
			Name:        name,
			Description: scriptDescription,
			Input: []byte(`{"type":"object","properties":{"code":{"type":"string"},` +
				`"language":{"type":"string","enum":["javascript"]}},"required":["code"]}`),
			Effect: tool.Read,
			Pinned: true,
		},
		Run: s.run,
	}
}

func (s *scripts) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	sc := s.take(func(w waiter) bool { return w.key == call.Key })
	if sc != nil && sc.answered > len(call.Trail) { // a crash lost part of what it has seen
		sc.drop()
		sc = nil
	}
	if sc == nil {
		var in input
		if err := json.Unmarshal(call.Args, &in); err != nil {
			return tool.Result{}, fmt.Errorf("invalid arguments: %w", err)
		}
		sc = start(s.engine, call.Key, in.Code, s.budget)
	}
	result, err := sc.advance(ctx, call.Trail)
	if result.Inner == nil {
		sc.drop()
	} else {
		s.put(sc)
	}
	return result, err
}

func (s *scripts) take(match func(waiter) bool) *script {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.waiting, match); i >= 0 {
		return s.remove(i)
	}
	return nil
}

func (s *scripts) put(sc *script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, waiter{sc, time.AfterFunc(s.keep, func() {
		if s.take(func(w waiter) bool { return w.script == sc }) != nil {
			sc.drop()
		}
	})})
	if len(s.waiting) > s.room {
		s.remove(0).drop()
	}
}

func (s *scripts) remove(i int) *script {
	w := s.waiting[i]
	w.expiry.Stop()
	s.waiting = slices.Delete(s.waiting, i, i+1)
	return w.script
}
