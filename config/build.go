package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool/mcp"
)

// A builder turns a file's specs into agents, tools and models. It gathers the
// errors and the secrets that it meets on the way.
type builder struct {
	Loader
	*file
	// programs holds a check for each program that the tools built so far would start.
	programs map[string]func() error
	// restoring is set while the agent of a task in flight is built again.
	restoring bool
	sandboxed *bool // see confined
	watch     func() (*agentos.Controls, error)
	secrets   []string
	errs      []error
}

func (l Loader) builder(f *file) *builder {
	l.Home = cmp.Or(l.Home, agentos.DefaultHome())
	if abs, err := filepath.Abs(l.Home); err == nil {
		l.Home = abs
	}
	return &builder{Loader: l, file: f, programs: map[string]func() error{}}
}

func (b *builder) fail(path []string, err error) {
	if err != nil {
		b.errs = append(b.errs, b.errorf(path, "%w", err))
	}
}

func (b *builder) err() error {
	return errors.Join(slices.CompactFunc(b.errs, func(x, y error) bool { return x.Error() == y.Error() })...)
}

// text expands the variables in a value.
func (b *builder) text(value string, path ...string) string {
	value, err := b.vars.expand(value, func(string) {})
	b.fail(path, err)
	return value
}

// secret is text for a value whose variables are masked from now on.
func (b *builder) secret(value string, path ...string) string {
	value, err := b.vars.expand(value, func(used string) { b.hide(used, minSecret) })
	b.fail(path, err)
	return value
}

func (b *builder) hide(value string, atLeast int) {
	if len(value) >= atLeast {
		b.secrets = append(b.secrets, value)
	}
}

func (b *builder) config(names []string) agentos.Config {
	cfg := b.Empty()
	cfg.MaxRunning, cfg.MaxQueued = b.Limits.Running, b.Limits.Queued
	for _, name := range names {
		if _, ok := b.Workflows[name]; ok {
			cfg.Workflows = append(cfg.Workflows, b.workflow(name))
		} else {
			cfg.Agents = append(cfg.Agents, b.agent(name))
		}
	}
	cfg.Secrets = slices.Concat(cfg.Secrets, b.vars.secrets(), b.fileSecrets())
	cfg.Memory = b.memory()
	cfg.Models = func(name string) (model.Model, error) {
		other := b.builder(b.file)
		m := other.model(name)
		return m, other.err()
	}
	cfg.Origin.File, cfg.Origin.Controls = b.path, b.watch
	cfg.Origin.Expand = func(text string) string {
		text, _ = b.vars.expand(text, func(string) {}) // agent and tool have reported what is not set
		return text
	}
	return cfg
}

// fileSecrets returns the secrets of every model and tool in the file. An agent
// that has none of them could still read them there, or in the output of another.
func (b *builder) fileSecrets() []string {
	all := b.builder(b.file)
	for _, m := range b.Models {
		all.hide(all.secret(m.APIKey), minSecret)
	}
	for name, t := range b.Tools {
		if all.environment(t.Env); t.MCP != nil {
			all.server(name)
		}
	}
	if o := b.Server.OIDC; o != nil {
		all.hide(all.secret(o.ClientSecret), minSecret)
	}
	for _, h := range b.Webhooks {
		all.hide(all.secret(h.Secret), minSecret)
	}
	for _, t := range b.Notify {
		all.hide(all.secret(t.URL), minSecret)
	}
	for _, a := range b.Agents {
		all.environment(cmp.Or(a.A2A, &remoteSpec{}).Headers)
		all.environment(cmp.Or(a.ACP, &programSpec{}).Env)
	}
	all.environment(b.Stage.Env)
	all.environment(map[string]string{"at": b.Memory.At})
	return all.secrets
}

func (b *builder) agent(name string) agentos.Agent {
	spec := b.Agents[name]
	if b.Model != "" && !spec.outside() {
		spec.Model, spec.Tiers = chain{b.Model}, nil
	}
	for _, tier := range spec.Tiers {
		b.model(tier.Model)
		spec.Model = append(chain{}, spec.Tiers[0].Model)
	}
	a := agentos.Agent{
		Name: name, Description: spec.Description, Instructions: spec.Instructions, Constraints: spec.Constraints,
		Output: spec.Output, Tiers: spec.Tiers, Steps: spec.Budget.Steps, Grounded: spec.Grounding == "required", Episodes: spec.Episodes, Label: spec.Label,
	}
	for i, m := range spec.Model {
		if i == 0 {
			a.Model = b.model(m)
		} else {
			a.Fallbacks = append(a.Fallbacks, b.model(m))
		}
	}
	if a.NoBreakers = spec.Breakers != nil && !*spec.Breakers; spec.Budget.Then != "" {
		b.model(spec.Budget.Then)
	}
	if spec.Retries != nil {
		a.Retries = cmp.Or(*spec.Retries, agentos.NoRetries)
	}
	b.text(spec.Instructions, "agents", name, "instructions")
	for i, constraint := range spec.Constraints {
		b.text(constraint, "agents", name, "constraints", strconv.Itoa(i))
	}
	for _, t := range spec.Tools {
		if b.Tools[t].MCP != nil {
			a.Sets = append(a.Sets, mcp.New(b.server(t)))
		} else {
			a.Tools = append(a.Tools, b.tool(t, spec))
		}
	}
	if spec.outside() {
		b.outsider(&a, spec)
	}
	a.Phases, a.Stage = b.phases(spec), b.stage(name, spec)
	b.brief(&a, spec)
	a.Source = b.source(name, spec)
	return a
}
