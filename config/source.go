package config

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
)

// A source is the part of a config that one agent needs. Each task keeps one, so
// that editing or deleting the file never breaks a task in flight.
type source struct {
	File  string `json:"file"`
	Agent string `json:"agent"`
	// Pinned is set if the model was chosen for this run, and not by the file.
	Pinned bool `json:"pinned,omitzero"`
	// Alone is set for a built-in agent that takes nothing from the file.
	Alone     bool  `json:"alone,omitzero"`
	Sandboxed *bool `json:"sandboxed,omitzero"`
	document
}

func (b *builder) source(name string, spec agentSpec) []byte {
	s := source{File: b.path, Agent: name, Pinned: b.Model != "", Alone: b.alone, Sandboxed: b.sandboxed, document: document{
		Models: map[string]modelSpec{}, Tools: map[string]toolSpec{}, Agents: map[string]agentSpec{name: spec}, Stage: b.Stage, Memory: b.Memory,
	}}
	if w, ok := b.Workflows[name]; ok {
		s.Agents, s.Workflows = nil, map[string]workflowSpec{name: w}
	}
	models := append(chain{b.Memory.Embeddings, spec.Budget.Then}, slices.Concat(spec.Model, b.Confidence.Voters)...)
	for _, tier := range spec.Tiers {
		models = append(models, tier.Model)
	}
	for _, name := range models {
		if m, ok := b.Models[name]; ok {
			s.Models[name] = m
		}
	}
	for _, t := range spec.Tools {
		if spec, ok := b.Tools[t]; ok {
			s.Tools[t] = spec
		}
	}
	data, err := json.Marshal(s, json.Deterministic(true))
	b.fail(at("agents", name), err)
	return data
}

// restore rebuilds a task's agent. Instructions and tools are the task's own. The
// policy, the models and the secrets come from its file as that is now, so that a
// new rule binds it and a corrected key or address lets it go on.
func (l Loader) restore(data []byte) (agentos.Config, error) {
	var s source
	if err := json.Unmarshal(data, &s); err != nil {
		return agentos.Config{}, fmt.Errorf("read the task's definition: %w", err)
	}
	f := &file{document: s.document, path: s.File}
	if _, err := os.Stat(f.dir()); err != nil {
		return agentos.Config{}, fmt.Errorf("the task's workspace is gone: %w", err)
	}
	var secrets []string
	reread := read
	if s.Alone {
		reread = alone
	}
	now, err := reread(s.File)
	w := &watch{loader: l, path: s.File}
	if err == nil {
		f.follow(now, s)
		secrets = l.builder(now).fileSecrets()
	} else if f.vars, err = readVariables(f.dir()); err != nil {
		return agentos.Config{}, err
	}
	b := Loader{Home: l.Home, Database: l.Database, Warn: l.Warn, Keyless: func(error) {}}.builder(f) // a call without its key escalates
	if b.restoring, b.sandboxed = true, s.Sandboxed; !s.Alone {
		b.watch = w.current
	}
	cfg := b.config([]string{s.Agent})
	cfg.Secrets = append(cfg.Secrets, secrets...)
	return cfg, b.err()
}

// follow takes from the file as it is now what a task does not keep.
func (f *file) follow(now *file, s source) {
	f.vars, f.Memory = now.vars, now.Memory
	if f.Models == nil {
		f.Models = map[string]modelSpec{}
	}
	maps.Copy(f.Models, now.Models)
	if current, ok := now.agent(s.Agent); ok && len(current.Model) > 0 && !s.Pinned && s.Workflows == nil && !f.Agents[s.Agent].outside() {
		agent := f.Agents[s.Agent]
		agent.Model = current.Model
		f.Agents[s.Agent] = agent
	}
}
