package agentos

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/journal"
)

type (
	// Controls are all that governs tasks and may change while they run.
	Controls = control.Controls
	// A Rule gives the action for the calls that its CEL condition matches.
	Rule = control.Rule
	// Confidence says how sure a run must be for its work to land with no person.
	Confidence = control.Confidence
	// Budgets cap what is spent in each model call, task, run and day, and in all.
	Budgets = control.Budgets
	// A Tenant has budgets of its own.
	Tenant = control.Tenant
	// An Amount is tokens and money.
	Amount = journal.Amount
	// A Budget bounds each task of an agent.
	Budget = journal.Budget
	// A Grant covers some of an agent's calls.
	Grant = journal.Grant
)

// The actions of a [Rule].
const (
	Allow = control.Allow
	Ask   = control.Ask
	Deny  = control.Deny
)

// A governor keeps the newest snapshot of a program's controls and of its file's.
type governor struct {
	file   func() (*Controls, error)
	mask   func(string) string
	rights map[string]journal.Rights // that the program gave its agents

	mu      sync.Mutex
	own     Controls
	filed   *Controls // what current was made from
	current *control.Snapshot
}

func newGovernor(cfg Config, mask func(string) string) (*governor, error) {
	g := &governor{file: cfg.Origin.Controls, mask: mask, rights: map[string]journal.Rights{}}
	agents := slices.Clone(cfg.Agents)
	for _, w := range cfg.Workflows {
		agents = append(agents, w.asAgent())
	}
	for _, a := range agents {
		if g.file == nil || a.Budget != (Budget{}) || a.Grants != nil {
			g.rights[a.Name] = journal.Rights{Budget: a.Budget, Grants: a.Grants}
		}
	}
	if g.file != nil {
		g.filed, _ = g.file() // each task says what is wrong with it
	}
	return g, g.govern(cfg.Controls)
}

func (g *governor) govern(own Controls) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.compile(own, g.filed)
}

// compile makes the snapshot in which the program's rules come first, and its other settings win.
func (g *governor) compile(own Controls, filed *Controls) error {
	c := *cmp.Or(filed, &Controls{})
	c.Policy, c.Core = slices.Concat(own.Policy, c.Policy), slices.Concat(own.Core, c.Core)
	c.Budgets, c.Retention = cmp.Or(own.Budgets, c.Budgets), cmp.Or(own.Retention, c.Retention)
	c.Tenants, c.Agents = merged(c.Tenants, own.Tenants), merged(c.Agents, g.rights, own.Agents)
	c.Confidence = Confidence{Threshold: cmp.Or(own.Confidence.Threshold, c.Confidence.Threshold), Voters: slices.Concat(own.Confidence.Voters, c.Confidence.Voters)}
	if own.Roles != nil {
		c.Roles = own.Roles
	}
	s, err := control.Compile(c, g.mask)
	if err == nil {
		g.own, g.filed, g.current = own, filed, s
	}
	return err
}

func merged[V any](all ...map[string]V) map[string]V {
	m := map[string]V{}
	for _, more := range all {
		maps.Copy(m, more)
	}
	return m
}

// snapshot is [engine.Binding.Controls].
func (g *governor) snapshot() (_ *control.Snapshot, problem error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.file == nil {
		return g.current, nil
	}
	filed, problem := g.file()
	if filed != g.filed {
		problem = cmp.Or(problem, g.compile(g.own, filed))
	}
	if g.filed == nil {
		return nil, problem
	}
	return g.current, problem
}

// inForce returns the last sound snapshot. It fails only if the file has never had one.
func (g *governor) inForce() (*control.Snapshot, error) {
	s, problem := g.snapshot()
	if s == nil {
		return nil, invalid("the config's controls cannot be read: %w", problem)
	}
	return s, nil
}

// Govern replaces the program's own [Config.Controls]. Running tasks follow the
// new ones from their next decision. If they are not valid, the old ones stay.
func (rt *Runtime) Govern(c Controls) error {
	if err := rt.catalogue().governor.govern(c); err != nil {
		return invalidError{err}
	}
	return nil
}
