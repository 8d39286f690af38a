package agentos

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/journal"
)

// Consult starts a rehearsal that has an agent's models and budget, but other
// instructions and no tools. Its answer must fit the JSON Schema output.
// Of the options it heeds [WithTenant], [WithVars] and [WithPriority].
func (rt *Runtime) Consult(ctx context.Context, agent, instructions string, output jsontext.Value, input string, options ...Option) (*Run, error) {
	c := rt.catalogue()
	a := c.agents[agent]
	if a == nil || a.def.Plan != nil {
		return nil, invalid("there is no agent named %q", agent)
	}
	const steps = 3 // an answer, and two repairs
	blob, err := encode(journal.Definition{
		Name: agent, Instructions: instructions, Output: output, Steps: steps,
		Retries: a.def.Retries, Tiers: a.def.Tiers, Rights: a.def.Rights, Source: a.def.Source, Label: a.def.Label,
	})
	if err == nil {
		_, err = rt.engine.Define(blob)
	}
	if err != nil {
		return nil, invalidError{err}
	}
	var l launch
	for _, option := range options {
		option(&l)
	}
	created := journal.TaskCreated{
		Name: agent, Definition: blob.Hash, Origin: c.cfg.Origin.File, Rehearsal: &journal.Rehearsal{},
		Tenant: l.Tenant, Vars: l.Vars, Priority: l.Priority,
	}
	if err := rt.complete(ctx, &created, input); err != nil {
		return nil, err
	}
	return rt.handle(rt.create(ctx, created, blob))
}
