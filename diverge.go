package agentos

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/engine"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A Divergence is the first point at which a run would not go as it did.
type Divergence struct {
	Task  string `json:"task"`
	Agent string `json:"agent"`
	Seq   int64  `json:"seq"`
	Step  int    `json:"step"`
	What  string `json:"what"`
}

// Diverge replays the run under this runtime's config, given the same replies and results, and
// returns where that first differs, or nil. It starts no server, so their tools count as unchanged.
func (r *Run) Diverge(ctx context.Context) (found *Divergence, err error) {
	d := diverging{catalogue: r.rt.catalogue(), engine: r.rt.engine, tasks: map[string]*redefined{}}
	if d.controls, err = d.governor.inForce(); err != nil {
		return nil, err
	}
	err = r.rt.engine.Replay(ctx, r.ID, func(f *engine.Frame) error {
		what, err := d.at(ctx, f)
		if what == "" || err != nil {
			return err
		}
		found = &Divergence{Task: f.Task, Agent: f.Agent, Seq: f.Seq, Step: f.Kernel.Step, What: what}
		if request, ok := f.Data.(journal.ModelRequested); ok {
			found.Step = request.Step
		}
		return engine.ErrEnough
	})
	return found, err
}

type diverging struct {
	*catalogue
	engine   *engine.Engine
	controls *control.Snapshot
	root     *definedAgent
	tasks    map[string]*redefined
}

// redefined is a task's agent as it is now.
type redefined struct {
	*definedAgent
	program *kernel.Program
	edition int // of the last prompt that was compared
}

func (d *diverging) at(ctx context.Context, f *engine.Frame) (string, error) {
	now := d.tasks[f.Task]
	switch p := f.Data.(type) {
	case journal.TaskCreated:
		return d.redefine(f, p)
	case journal.ModelRequested:
		if !p.Aside {
			return now.request(f, p), nil
		}
	case journal.StepOpened:
		return changedSteps(f.Program.Plan, now.def.Plan, p.Step), nil
	case journal.StepClosed:
		return changedSteps(f.Program.Plan, now.def.Plan, p.Step), nil
	case journal.PlanFinished:
		return changedSteps(f.Program.Plan, now.def.Plan, ""), nil
	case journal.StageRefreshed:
		if !same(f.Program.Stage, now.def.Stage) {
			return "its check, or the files that it may change", nil
		}
	}
	if !f.Decides {
		return "", nil
	}
	return d.decision(ctx, f, now)
}

func (d *diverging) redefine(f *engine.Frame, c journal.TaskCreated) (what string, err error) {
	a := d.root
	switch {
	case c.Child == nil:
		a, d.root = d.agents[f.Program.Name], d.agents[f.Program.Name]
	case c.Child.Call == nil && a.members[c.Child.Step+"/"+c.Name] != nil && f.Program.Plans == nil:
		a = a.members[c.Child.Step+"/"+c.Name]
	case c.Child.Call == nil:
		a = a.members[c.Child.Step]
	}
	if a == nil || (a.def.Plan == nil) != (f.Program.Plan == nil) || len(a.Phases) != len(f.Program.Phases) {
		return f.Program.Name + " is gone, or has another form", nil
	}
	now := &redefined{definedAgent: a, edition: -1}
	d.tasks[f.Task] = now
	def := a.def
	def.Tools = slices.Clone(def.Tools)
	for _, t := range f.Program.Tools {
		if _, served := new(sets).tool(a.Sets, t.Name); served || t.Client {
			def.Tools = append(def.Tools, t)
		}
	}
	blob, err := encode(def)
	if err == nil {
		now.program, err = d.engine.Define(blob)
	}
	return "", err
}

func (now *redefined) request(f *engine.Frame, r journal.ModelRequested) string {
	k, chain := f.Kernel, append([]model.Model{now.Model}, now.Fallbacks...)
	i := slices.IndexFunc(chain, func(m model.Model) bool { return m.Info().Name == r.Model })
	switch {
	case k.Model == "" && i < 0:
		return fmt.Sprintf("its model was %s, and is now %s", r.Model, now.Model.Info().Name)
	case k.Model == "" && !same(r.Seed, chain[i].Info().Seed):
		return "its model's seed"
	case r.Step > k.Granted+now.program.Steps:
		return "it would be past its limit of steps"
	case k.Edition == now.edition:
		return ""
	}
	now.edition = k.Edition
	was, is := k.Prompt(f.Program), k.Prompt(now.program)
	switch {
	case was.System != is.System:
		return "its system prompt: " + firstChange(strings.Split(was.System, "\n"), strings.Split(is.System, "\n"))
	case !same(was.Tools, is.Tools):
		spell := func(tools []model.Tool) (all []string) {
			for _, t := range tools {
				all = append(all, t.Name+": "+t.Description+" "+string(t.Input))
			}
			return all
		}
		return "the tools that it is shown: " + firstChange(spell(was.Tools), spell(is.Tools))
	}
	return ""
}

func firstChange(was, is []string) string {
	i := 0
	for i < min(len(was), len(is)) && was[i] == is[i] {
		i++
	}
	return fmt.Sprintf("%.200q is now %.200q", append(was, "")[i], append(is, "")[i])
}

func (d *diverging) decision(ctx context.Context, f *engine.Frame, now *redefined) (_ string, err error) {
	before, governed, err := f.Facts(f.Program)
	if !governed || err != nil {
		return "", err
	}
	then, err := f.Controls(ctx)
	if err != nil {
		return "", err
	}
	name := cmp.Or(before.Tool, "its commit")
	after, fits, err := f.Facts(now.program)
	x := Explanation{Decision: then.Decide(before), Now: new(d.controls.Decide(after))}
	switch {
	case !fits:
		return "the call of " + name + " no longer fits that tool", err
	case x.Changed():
		return fmt.Sprintf("the decision on %s was %s (%s), and is now %s (%s)", name, x.Decision.Action, x.Decision.Reason, x.Now.Action, x.Now.Reason), nil
	case !bytes.Equal(before.Args, after.Args) || !bytes.Equal(toolSource(f.Program.Source, name), toolSource(now.Source, name)):
		return "how " + name + " is run", nil
	}
	return "", nil
}

// toolSource returns what a config says of one tool.
func toolSource(source jsontext.Value, name string) jsontext.Value {
	var s struct {
		Tools map[string]jsontext.Value `json:"tools"`
	}
	_ = json.Unmarshal(source, &s) // an agent written in Go has none
	return s.Tools[name]
}

// changedSteps compares one step of two plans or, for "", the plans as wholes.
func changedSteps(was, is *journal.Plan, name string) string {
	only := func(p *journal.Plan) *journal.Step {
		for i := range p.Steps {
			if p.Steps[i].Name == name {
				return &p.Steps[i]
			}
		}
		return nil
	}
	switch {
	case name == "" && !same(was, is):
		return "the workflow has another step, or another output"
	case !same(only(was), only(is)):
		return "the workflow's step " + name
	}
	return ""
}

// same compares two values as the journal would hold them.
func same[T any](a, b T) bool {
	x, errX := json.Marshal(a, journal.JSON)
	y, errY := json.Marshal(b, journal.JSON)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}
