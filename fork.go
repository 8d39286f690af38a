package agentos

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/engine"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
)

// A Fork says where a new run branches off, and what is different in it.
type Fork struct {
	// At is the event just after which it goes on.
	At int64 `json:"at"`
	// Prompt replaces an input that no model has heard yet, and is otherwise a message.
	Prompt string `json:"prompt,omitzero"`
	Model  string `json:"model,omitzero"`
	// Result replaces that of the call, or of the workflow's step, which ends with that event.
	Result *string `json:"result,omitzero"`
	// Current takes the agent as this runtime has it now, and not as it was.
	Current bool `json:"current,omitzero"`
}

// Fork starts a run from any event of a task, with its history and its files as they were
// then. It inherits no approval and no usage. Since the other run may have gone on to make
// the same calls, each critical one asks a person, and one that was open is in doubt.
func (rt *Runtime) Fork(ctx context.Context, id string, f Fork) (*Run, error) {
	t, err := rt.find(ctx, id)
	if err != nil {
		return nil, err
	} else if t.Solo || t.Undoes != "" || t.Definition == "" {
		return nil, invalid("task %s has no model, so there is nothing to fork: name its run, or another step", t.ID)
	}
	c := journal.TaskCreated{
		Name: t.Name, Definition: t.Definition, Tenant: t.Tenant, Origin: t.Origin, Priority: t.Priority, Workflow: t.Workflow,
		Policy: t.Policy, Model: f.Model, Follows: t.ID, Fork: &journal.Fork{Seq: f.At},
	}
	var blobs []journal.Blob
	if f.Current || t.Origin == journal.Imported || !mayRevive(ctx) {
		if blobs, err = rt.redefine(ctx, &c); err != nil {
			return nil, err
		}
	}
	if f.Result != nil {
		if err := administers(ctx, "replace a result, which rules and reviews rest on"); err != nil {
			return nil, err
		}
		result, err := rt.admit(ctx, c.Definition, *f.Result)
		if c.Fork.Result = &result; err != nil {
			return nil, err
		}
	}
	err = (&Run{t.Run, rt}).at(ctx, t.ID, f.At, func(frame *engine.Frame) error {
		if _, replaces := kernel.Replaced(frame.Data, ""); f.Result != nil && !replaces {
			return invalid("event %d is %s: a result goes with tool.finished or step.ended", f.At, frame.Data.Type().Name)
		}
		if c.Fork.Time = frame.Time; frame.Kernel.Plan != nil {
			closed, _ := frame.Data.(journal.StepClosed)
			c.Fork.Kept = slices.DeleteFunc(append(frame.Kernel.Plan.Finished(), closed.Step), func(name string) bool { return name == "" })
		}
		list, err := rt.rewind(ctx, &c, t.Run, stageAfter(frame))
		blobs = append(blobs, list...)
		return err
	})
	if err != nil {
		return nil, err
	}
	first, err := rt.created(ctx, t.ID)
	if c.Vars, c.Rehearsal, c.Untrusted = first.Vars, first.Rehearsal, t.Origin == journal.Imported; err != nil {
		return nil, err
	}
	if c.Input, err = rt.admit(ctx, c.Definition, f.Prompt); t.Workflow && f.Model != "" {
		err = invalid("a workflow has no model of its own: fork one of its steps")
	}
	if err = errors.Join(err, rt.checkModel(ctx, c.Definition, c.Model)); err != nil {
		return nil, err
	}
	return rt.handle(rt.create(ctx, c, blobs...))
}

// mayRevive reports whether an actor may start a run of a definition that the config no longer has.
func mayRevive(ctx context.Context) bool { return ActorOf(ctx).owns() }

// redefine gives a task its agent as that is now. A fork's state must still mean the same.
func (rt *Runtime) redefine(ctx context.Context, c *journal.TaskCreated) ([]journal.Blob, error) {
	was, err := rt.engine.Program(ctx, c.Definition)
	if err != nil {
		return nil, err
	}
	catalogue := rt.catalogue()
	switch a := catalogue.agents[c.Name]; {
	case len(catalogue.agents) == 0:
		return nil, invalid("%s must come from a config as that is now: pass --current", c.Name)
	case a == nil:
		return nil, invalid("the config no longer has %s", c.Name)
	case c.Fork != nil && (len(a.Phases) != len(was.Phases) || len(a.Tiers) != len(was.Tiers)) || !same(stepNames(a.def.Plan), stepNames(was.Plan)):
		return nil, invalid("%s now has other phases, tiers or steps", c.Name)
	}
	blobs, warnings, err := rt.definitions(ctx, catalogue.agents[c.Name])
	if err != nil {
		return nil, err
	}
	c.Definition, c.Origin, c.Warnings = blobs[0].Hash, catalogue.cfg.Origin.File, warnings
	return blobs, nil
}

func stepNames(p *journal.Plan) (names []string) {
	for i := 0; p != nil && i < len(p.Steps); i++ {
		names = append(names, p.Steps[i].Name)
	}
	return names
}

// rewind gives a fork the edits that make the workspace look as a stage did, given all that
// its thread has landed there since that stage's run began. A run on a branch forks to another.
func (rt *Runtime) rewind(ctx context.Context, c *journal.TaskCreated, run string, then journal.Snapshot) (blobs []journal.Blob, _ error) {
	thread, err := rt.store.Tasks(ctx, journal.Filter{Thread: run})
	i := slices.IndexFunc(thread, func(t journal.Task) bool { return t.ID == run })
	if c.Stage = then; i < 0 {
		return nil, cmp.Or(err, journal.ErrNotFound)
	}
	root := thread[i]
	if root.Branch != "" {
		c.Branch = root.Branch + "-fork-" + strings.ToLower(rand.Text()[:4])
	}
	thread = slices.DeleteFunc(thread, func(t journal.Task) bool {
		return !t.Changes.Landed || t.Branch+root.Branch != "" || t.Origin == journal.Imported || t.Updated.Before(root.Created)
	})
	slices.SortFunc(thread, func(a, b journal.Task) int { return a.Updated.Compare(b.Updated) })
	net := map[string]journal.Edit{}
	for _, t := range thread {
		landed, err := engine.Edits(t.Changes.Snapshot, rt.blobs(ctx))
		if err != nil {
			return nil, err
		}
		for _, e := range landed {
			if first, ok := net[e.Path]; ok {
				e.Old = first.Old
			}
			net[e.Path] = e
		}
	}
	staged, err := engine.Edits(then, rt.blobs(ctx))
	if err == nil {
		c.Stage, blobs, err = engine.Snapshot(journal.Since(slices.Collect(maps.Values(net)), staged))
	}
	return blobs, err
}
