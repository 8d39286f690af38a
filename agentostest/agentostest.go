// Package agentostest tests your own agents: their real tools and policy on the
// real runtime, with a model from package script in place of a live one.
package agentostest

import (
	"slices"
	"testing"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A Harness is a runtime with a temporary state folder. An error from the
// runtime fails the test.
type Harness struct {
	*agentos.Runtime
	t   testing.TB
	cfg agentos.Config
}

// New opens a runtime that is closed when the test ends. If m is not nil, it
// replaces the model of every agent.
func New(t testing.TB, cfg agentos.Config, m model.Model) *Harness {
	t.Helper()
	cfg.Home, cfg.Agents = t.TempDir(), slices.Clone(cfg.Agents)
	for i := range cfg.Agents {
		if m != nil {
			cfg.Agents[i].Model, cfg.Agents[i].Fallbacks = m, nil
		}
	}
	h := &Harness{t: t, cfg: cfg}
	h.Restart()
	t.Cleanup(func() { h.check(h.Close()) })
	return h
}

// Home returns the state folder.
func (h *Harness) Home() string { return h.cfg.Home }

// Restart closes the runtime and opens another on the same state, as a deploy would.
func (h *Harness) Restart() {
	h.t.Helper()
	if h.Runtime != nil {
		h.check(h.Close())
	}
	var err error
	h.Runtime, err = agentos.Open(h.t.Context(), h.cfg)
	h.check(err)
}

// Run starts an agent, and returns once it has ended or waits for a person.
func (h *Harness) Run(agent, input string, options ...agentos.Option) Result {
	h.t.Helper()
	return h.Wait(h.Start(h.t.Context(), agent, input, options...))
}

// Answer decides a request, or a run's only one, and waits as Run does.
func (h *Harness) Answer(id string, d agentos.Decision) Result {
	h.t.Helper()
	return h.Wait(h.Decide(h.t.Context(), id, d))
}

// Wait takes the results of a call such as Resume, and waits as Run does.
func (h *Harness) Wait(run *agentos.Run, err error) Result {
	h.t.Helper()
	h.check(err)
	r := Result{t: h.t}
	for e, err := range run.Events(h.t.Context()) {
		h.check(err)
		if !e.Data.Type().Transient {
			r.Events = append(r.Events, e)
		}
	}
	r.Status, err = run.Status(h.t.Context())
	h.check(err)
	return r
}

func (h *Harness) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// A Result is a run as far as it has got.
type Result struct {
	agentos.Status
	Events []journal.Event
	t      testing.TB
}

// Expect fails the test unless the run is in a state.
func (r Result) Expect(state journal.State) Result {
	r.t.Helper()
	if r.State != state {
		r.t.Fatalf("run %s is %s (%s), not %s", r.ID, r.State, r.Reason, state)
	}
	return r
}

// Ran returns the tool of each attempt that has started, in order.
func (r Result) Ran() []string {
	var tools []string
	for _, started := range All[journal.ToolStarted](r) {
		tools = append(tools, started.Tool)
	}
	return tools
}

// All returns the run's payloads of one type, such as [journal.ToolFinished].
func All[P journal.Payload](r Result) []P {
	var all []P
	for _, e := range r.Events {
		if p, ok := e.Data.(P); ok {
			all = append(all, p)
		}
	}
	return all
}
