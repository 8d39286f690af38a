package agentos

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/engine"
	"github.com/agentos/agentos/internal/memory"
	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// A catalogue is a compiled [Config]. It finds the tools and models that a
// task's definition needs.
type catalogue struct {
	cfg      Config
	agents   map[string]*definedAgent
	governor *governor
	mask     func(string) string
	stores   *stores
	sets     *sets
}

// Check reports what [Open] would find wrong with a config, and opens nothing.
func (cfg Config) Check() error {
	c, err := newCatalogue(cfg)
	if err != nil {
		return err
	}
	for _, a := range c.agents {
		if _, err := engine.Compile(a.blob); err != nil {
			return err
		}
	}
	return nil
}

func newCatalogue(cfg Config) (c *catalogue, err error) {
	c = &catalogue{cfg: cfg, agents: map[string]*definedAgent{}, mask: masker(cfg.Secrets), sets: new(sets)}
	if c.governor, err = newGovernor(cfg, c.mask); err != nil {
		return nil, err
	}
	controls := c.governor.current
	for _, a := range cfg.Agents {
		rights := controls.Agents[a.Name]
		if a.Budget, a.Grants = rights.Budget, rights.Grants; c.agents[a.Name] != nil {
			return nil, fmt.Errorf("two agents are named %s", a.Name)
		}
		if a.Model == nil || slices.Contains(a.Fallbacks, nil) {
			return nil, fmt.Errorf("agent %s has no model", a.Name)
		}
		if c.agents[a.Name], err = a.define(); err != nil {
			return nil, err
		}
	}
	agents := maps.Clone(c.agents)
	for _, w := range cfg.Workflows {
		rights := controls.Agents[w.Name]
		if w.Budget, w.Grants = rights.Budget.Amount, rights.Grants; c.agents[w.Name] != nil {
			return nil, fmt.Errorf("workflow %s has the name of an agent, or of another workflow", w.Name)
		}
		if c.agents[w.Name], err = w.define(agents); err != nil {
			return nil, fmt.Errorf("workflow %s: %w", w.Name, err)
		}
	}
	return c, c.checkPrices(controls)
}

// agent finds an agent or a workflow by name.
func (c *catalogue) agent(name string) (*definedAgent, error) {
	if a := c.agents[name]; a != nil {
		return a, nil
	}
	return nil, invalid("there is no agent or workflow named %q: %s", name, suggest.Hint(name, slices.Collect(maps.Keys(c.agents))))
}

// bind is the [engine.Binder]. An agent from a file is rebuilt from its
// definition, unless this process has that very one. An agent written in Go is
// found by name.
func (c *catalogue) bind(def *journal.Definition) (*engine.Binding, error) {
	local := c.agents[def.Name]
	switch {
	case local != nil && bytes.Equal(local.Source, def.Source):
		return c.binding(def, local.Agent)
	case def.Source == nil || c.cfg.Origin.Restore == nil:
		return nil, fmt.Errorf("this process does not have agent %s: %w", def.Name, ErrElsewhere)
	}
	cfg, err := c.cfg.Origin.Restore(def.Source)
	if err != nil {
		return nil, invalidError{err}
	}
	var agent Agent
	if def.Plan != nil {
		agent = cfg.Workflows[0].asAgent()
	} else {
		agent = cfg.Agents[0]
	}
	if cfg.Origin.File == c.cfg.Origin.File {
		// The program may have added rules, secrets and tools to what its file says.
		cfg.Secrets = slices.Concat(cfg.Secrets, c.cfg.Secrets)
		if local != nil {
			cfg.Memory = c.cfg.Memory
			agent.Tools = slices.Concat(agent.Tools, local.Tools)
		}
	}
	cfg.Agents, cfg.Workflows = nil, nil
	restored, err := newCatalogue(cfg)
	if err != nil {
		return nil, invalidError{err}
	}
	if restored.sets, restored.stores = c.sets, c.stores; cfg.Origin.File == c.cfg.Origin.File {
		restored.governor = c.governor
	}
	return restored.binding(def, agent)
}

func (c *catalogue) binding(def *journal.Definition, a Agent) (*engine.Binding, error) {
	b := &engine.Binding{Tools: make(map[string]tool.Tool, len(a.Tools)), Controls: c.governor.snapshot, Mask: c.mask, Expand: c.cfg.Origin.Expand}
	for _, t := range slices.Backward(a.Tools) {
		b.Tools[t.Name] = t
	}
	needed := def.Tools
	if def.Stage != nil && def.Stage.Check != nil {
		needed = append(slices.Clip(needed), *def.Stage.Check)
	}
	if a.Stage != nil && a.Stage.Check != nil {
		b.Tools[journal.CheckTool] = *a.Stage.Check
	}
	for _, contract := range needed {
		_, ok := b.Tools[contract.Name]
		if ok = ok || contract.Client; !ok {
			b.Tools[contract.Name], ok = c.sets.tool(a.Sets, contract.Name)
		}
		if !ok {
			return nil, fmt.Errorf("this process does not have tool %s of agent %s: %w", contract.Name, def.Name, ErrElsewhere)
		}
	}
	b.Memory = func(ctx context.Context) (memory.Bank, error) { return c.stores.bank(ctx, c.cfg.Memory) }
	if b.Eviction = c.cfg.Memory.Eviction; b.Eviction == nil {
		b.Eviction = paging.OldestFirst
	}
	if b.Layering = c.cfg.Memory.Layering; b.Layering == nil {
		b.Layering = paging.RelevantAndRecent
	}
	if b.Expand == nil {
		b.Expand = func(text string) string { return text }
	}
	b.Models = func(name string) ([]model.Model, error) {
		chain := append([]model.Model{a.Model}, a.Fallbacks...)
		if name == "" {
			return chain, nil
		}
		if c.cfg.Models != nil {
			m, err := c.cfg.Models(name)
			return []model.Model{m}, err
		}
		if i := slices.IndexFunc(chain, func(m model.Model) bool { return m != nil && m.Info().Name == name }); i >= 0 {
			return chain[i : i+1], nil
		}
		return nil, fmt.Errorf("there is no model named %q: set Config.Models", name)
	}
	return b, nil
}

// Mask hides the config's secrets in some text.
func (cfg Config) Mask(text string) string { return masker(cfg.Secrets)(text) }

// masker returns a function that hides each secret, as it is and as JSON spells it.
func masker(secrets []string) func(string) string {
	var forms []string
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); secret != "" {
			quoted, _ := jsontext.AppendQuote(nil, secret) // still quotes what is not UTF-8
			forms = append(forms, secret, string(quoted[1:len(quoted)-1]))
		}
	}
	// Longest first, since one secret may hold another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	forms = slices.Compact(forms)
	return func(text string) string {
		for _, form := range forms {
			text = strings.ReplaceAll(text, form, "[secret]")
		}
		return text
	}
}
