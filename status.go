package agentos

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/journal"
)

// A Status is a run at one moment.
type Status struct {
	journal.Task
	// Orphaned is set if the run is marked as running but its worker has died.
	Orphaned bool `json:"orphaned,omitzero"`
	// Elsewhere is set if only another node of the cluster may run it.
	Elsewhere bool `json:"-"`
	// Children are a workflow's, oldest first. Its usage, requests and position include theirs.
	Children []Status `json:"children"`
}

// NeedsPerson reports whether the run will not go on until someone acts.
func (s Status) NeedsPerson() bool { return s.State.Parked() && (s.Person || s.Until.IsZero()) }

// Text returns the answer: the text itself, or JSON if the agent has an output schema.
func (s Status) Text() string {
	var text string
	if json.Unmarshal(s.Output, &text) != nil {
		return string(s.Output)
	}
	return text
}

func (rt *Runtime) status(ctx context.Context, t journal.Task) (Status, error) {
	return rt.describe(ctx, t, false)
}

// describe is status, which if brief leaves out the children's outputs.
func (rt *Runtime) describe(ctx context.Context, t journal.Task, brief bool) (Status, error) {
	s := Status{Task: t, Elsewhere: !rt.engine.MayRun(t)}
	s.Reason = rt.reason(t)
	if t.State == journal.Running {
		alive, err := rt.store.Alive(ctx, t.Owner)
		if err != nil {
			return s, err
		}
		if s.Orphaned = !alive; s.Orphaned {
			s.Reason = "its worker died, so it waits to be resumed"
		}
	}
	if t.Spawned == 0 {
		return s, nil
	}
	tasks, err := rt.store.Tasks(ctx, journal.Filter{Run: t.ID, Brief: brief})
	for _, child := range slices.Backward(tasks) {
		if child.ID != t.ID {
			orphaned := child.State == journal.Running && s.Orphaned && child.Owner == t.Owner
			child.Reason = rt.reason(child)
			s.Children = append(s.Children, Status{Task: child, Orphaned: orphaned})
			s.Usage, s.Requests, s.Pos = s.Usage.Plus(child.Usage), append(s.Requests, child.Requests...), max(s.Pos, child.Pos)
		}
	}
	return s, err
}

// Runs lists the runs that match a filter, newest first.
func (rt *Runtime) Runs(ctx context.Context, f journal.Filter) ([]Status, error) {
	tenant, err := tenantOf(ctx, f.Tenant)
	if f.Roots, f.Tenant = true, tenant; err != nil {
		return nil, err
	}
	tasks, err := rt.store.Tasks(ctx, f)
	if err != nil {
		return nil, err
	}
	runs := make([]Status, len(tasks))
	for i, t := range tasks {
		if runs[i], err = rt.describe(ctx, t, f.Brief); err != nil {
			return nil, err
		}
	}
	return runs, nil
}

// Count returns how many runs [Runtime.Runs] would list, and reads none of them.
func (rt *Runtime) Count(ctx context.Context, f journal.Filter) (_ int, err error) {
	if f.Tenant, err = tenantOf(ctx, f.Tenant); err != nil {
		return 0, err
	}
	f.Roots = true
	found, err := rt.store.Index(ctx, f, 0)
	return len(found), err
}

// Usage sums the ledger.
func (rt *Runtime) Usage(ctx context.Context, q journal.UsageQuery) (_ []journal.UsageRow, err error) {
	if !slices.Contains([]journal.Grouping{journal.ByModel, journal.ByAgent, journal.ByTenant, journal.ByDay}, q.By) {
		return nil, invalid("usage is summed by model, agent, tenant or day, not by %q", q.By)
	}
	if q.Tenant, err = tenantOf(ctx, q.Tenant); err != nil {
		return nil, err
	}
	return rt.store.Usage(ctx, q)
}

// Blob returns a large payload that an event names, such as a tool's whole output.
func (rt *Runtime) Blob(ctx context.Context, hash string) ([]byte, error) {
	users, err := rt.store.Index(ctx, journal.Filter{Blob: hash, Tenant: ActorOf(ctx).Tenant, Limit: 1}, 0)
	if err != nil {
		return nil, err
	} else if len(users) == 0 || hash == "" {
		return nil, invalid("blob %.64s: %w", hash, journal.ErrNotFound)
	}
	return rt.store.Blob(ctx, hash)
}
