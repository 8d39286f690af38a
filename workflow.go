package agentos

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/workflow"
)

// A Workflow runs agents, tools and sign-offs as the steps of a plan. Package
// workflow builds one. Each step runs as a child task, which cannot have children.
type Workflow struct {
	Name string
	// Description tells people and other programs what it is for.
	Description string
	Plan        journal.Plan
	// Constraints are added to those of each of its agents.
	Constraints []string
	// Tools and Sets are for its tool steps.
	Tools []tool.Tool
	Sets  []tool.Set
	// Stage is the run's, with the check for the whole. The default is that of its
	// agents, less their checks. Children's edits merge into it, and only it lands.
	Stage *Stage
	// Budget caps each run, and Grants narrow all of its steps.
	Budget Amount
	Grants []Grant
	// Label is as for an [Agent]. It covers the tool steps and the check; each agent has its own.
	Label string
	// Source is set by package config: see [Origin].
	Source jsontext.Value
}

func (w Workflow) asAgent() Agent {
	return Agent{
		Name: w.Name, Description: w.Description, Tools: append(slices.Clip(w.Tools), tool.SignOff()), Sets: w.Sets, Stage: w.Stage, Source: w.Source,
		Budget: Budget{Amount: w.Budget}, Grants: w.Grants, Label: w.Label,
	}
}

func (w Workflow) define(agents map[string]*definedAgent) (*definedAgent, error) {
	root, err := w.asAgent().define()
	if err != nil {
		return nil, err
	}
	root.def.Plan, root.members = &w.Plan, map[string]*definedAgent{}
	member := func(s journal.Step, key, name, as string) error {
		if agents[name] == nil {
			hint := suggest.Hint(name, slices.Collect(maps.Keys(agents)))
			return &workflow.Error{Step: s.Name, Key: key, Err: fmt.Errorf("unknown agent %q: %s", name, hint)}
		}
		m := *agents[name]
		m.def.Constraints, root.members[as] = slices.Concat(m.def.Constraints, w.Constraints), &m
		if stage := m.def.Stage; stage != nil && root.def.Stage == nil {
			root.def.Stage = &journal.Stage{Dir: stage.Dir, Protected: stage.Protected, Omit: stage.Omit, Share: stage.Share}
		} else if stage != nil && stage.Dir != root.def.Stage.Dir {
			return fmt.Errorf("agent %s works in another folder than the rest", name)
		}
		return nil
	}
	for _, s := range w.Plan.Steps {
		err = cmp.Or(w.checkTool(s, "tool", s.Tool), w.checkTool(s, "undo", s.Undo))
		if s.Agent != "" && err == nil {
			err = member(s, "agent", s.Agent, s.Name)
		}
		for i := 0; i < len(s.Plans) && err == nil; i++ {
			err = member(s, "plans", s.Plans[i], s.Name+"/"+s.Plans[i])
		}
		if err != nil {
			return nil, err
		}
		if m := root.members[s.Name]; m != nil && s.Plans != nil {
			m.def.Plans, m.def.Review, m.def.Output = s.Plans, s.Review, workflow.SubtasksSchema(s.Plans)
		} else if m != nil && s.Output != nil {
			m.def.Output = s.Output
		}
	}
	program, err := workflow.Compile(w.Plan, func(s journal.Step) (jsontext.Value, bool) {
		if s.Agent == "" {
			return nil, false
		}
		return root.members[s.Name].def.Output, true
	})
	if err != nil {
		return nil, err
	}
	root.vars = program.Vars()
	for _, m := range root.members {
		if m.def.Stage = memberStage(root.def.Stage, m); err == nil {
			m.blob, err = encode(m.def)
		}
	}
	if err == nil {
		root.blob, err = encode(root.def)
	}
	return root, err
}

// memberStage gives any agent that has tools a stage of its own if its run has one, so that it sees the run's edits.
func memberStage(run *journal.Stage, m *definedAgent) *journal.Stage {
	if run == nil || m.def.Stage == nil && len(m.Tools) == 0 {
		return m.def.Stage
	}
	stage := *cmp.Or(m.def.Stage, &journal.Stage{Dir: run.Dir, Omit: run.Omit, Share: run.Share})
	stage.Protected, stage.Within = slices.Concat(stage.Protected, run.Protected), run.Writes
	return &stage
}

func (w Workflow) checkTool(s journal.Step, key, name string) error {
	var names []string
	for _, t := range w.Tools {
		names = append(names, t.Name)
	}
	if _, inSet := new(sets).tool(w.Sets, name); name == "" || inSet || slices.Contains(names, name) {
		return nil
	}
	return &workflow.Error{Step: s.Name, Key: key, Err: fmt.Errorf("unknown tool %q: %s", name, suggest.Hint(name, names))}
}

// definitions returns what a new run must store: its own definition first, and then those of its steps.
func (rt *Runtime) definitions(ctx context.Context, a *definedAgent) (blobs []journal.Blob, warnings []string, err error) {
	root := *a
	if len(a.members) > 0 {
		root.def.Members = map[string]string{}
	}
	for _, key := range slices.Sorted(maps.Keys(a.members)) {
		blob, more, err := rt.withSets(ctx, a.members[key])
		if err == nil {
			_, err = rt.engine.Define(blob)
		}
		if err != nil {
			return nil, nil, invalidError{err}
		}
		root.def.Members[key], blobs, warnings = blob.Hash, append(blobs, blob), append(warnings, more...)
	}
	if len(a.members) > 0 {
		if root.blob, err = encode(root.def); err == nil {
			_, err = rt.engine.Define(root.blob)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	blob, more, err := rt.withSets(ctx, &root)
	return append([]journal.Blob{blob}, blobs...), slices.Compact(append(warnings, more...)), err
}

// Plan returns the plan that a workflow's run follows, or nil for an agent's.
func (r *Run) Plan(ctx context.Context) (*journal.Plan, error) {
	t, err := r.rt.store.Task(ctx, r.ID)
	if err != nil || !t.Workflow {
		return nil, err
	}
	program, err := r.rt.engine.Program(ctx, t.Definition)
	if err != nil {
		return nil, err
	}
	return program.Plan, nil
}
