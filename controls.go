package agentos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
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

// Govern replaces the program's own [Config.Controls]. Running tasks follow the
// new ones from their next decision. If they are not valid, the old ones stay.
func (rt *Runtime) Govern(c Controls) error {
	if err := rt.catalogue().governor.govern(c); err != nil {
		return invalidError{err}
	}
	return nil
}

// A PriceError says that a budget in money would have to bind a model that has no price.
type PriceError struct{ Agent, Model string }

func (e PriceError) Error() string {
	return fmt.Sprintf("agent %s has a budget in usd, but its model %s has no price: give it one, which may be 0", e.Agent, e.Model)
}

func (c *catalogue) checkPrices(controls *control.Snapshot) error {
	for _, name := range slices.Sorted(maps.Keys(c.agents)) {
		root := c.agents[name]
		for _, a := range append(slices.Collect(maps.Values(root.members)), root) {
			var run Budget
			if root.def.Plan != nil {
				run = root.Budget
			}
			var own, above bool
			for _, tenant := range append(slices.Collect(maps.Keys(controls.Tenants)), "") {
				for _, limit := range controls.Caps(tenant, a.Budget, run) {
					own, above = own || limit.Limit.USD > 0, above || limit.Limit.USD > 0 && limit.Scope != journal.PerTask
				}
			}
			if err := c.priced(a, own, above, controls.Confidence.Voters); err != nil {
				return err
			}
		}
	}
	return nil
}

// priced checks an agent's models if its own budget is in money, and the one that it finishes on if one above is.
func (c *catalogue) priced(a *definedAgent, own, above bool, voters []string) error {
	models, names := append([]model.Model{a.Model}, a.Fallbacks...), slices.Clone(voters)
	for _, tier := range a.Tiers {
		names = append(names, tier.Model)
	}
	if above && a.Budget.Then != "" {
		names = append(names, a.Budget.Then)
	}
	for i := 0; i < len(names) && own && c.cfg.Models != nil; i++ {
		m, _ := c.cfg.Models(names[i]) // a task that needs it says what is wrong
		models = append(models, m)
	}
	for _, m := range models {
		if own && m != nil && m.Info().Price == nil && !m.Info().Outside {
			return PriceError{a.Name, m.Info().Name}
		}
	}
	return nil
}

// sweepEvery is how often a process that starts or drives runs looks for some past their retention,
// unless a tenth of that is less.
const sweepEvery = time.Hour

type sweeper struct {
	mu   sync.Mutex
	next time.Time
	busy bool
	wg   sync.WaitGroup
	err  error
}

// sweep forgets, in the background, the runs of this config that are past its retention.
func (rt *Runtime) sweep() {
	s := &rt.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy || time.Now().Before(s.next) {
		return
	}
	controls, problem := rt.catalogue().governor.snapshot()
	if problem != nil || controls.Retention == 0 {
		return
	}
	s.busy, s.next = true, time.Now().Add(min(sweepEvery, controls.Retention/10))
	s.wg.Go(func() {
		err := rt.expire(context.Background(), rt.catalogue().cfg.Origin.File, controls.Retention)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.busy, s.err = false, err
	})
}

func (s *sweeper) wait() error {
	if s.wg.Wait(); s.err != nil {
		return errors.Join(ErrRetention, s.err)
	}
	return nil
}

// ErrRetention is in the error of [Runtime.Close] if runs past their retention could not be forgotten.
var ErrRetention = errors.New("some runs are past their retention")
