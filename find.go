package agentos

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/agentos/agentos/journal"
)

// find returns the task that an id names. The id may be a unique part of one,
// and may go on to name a request.
func (rt *Runtime) find(ctx context.Context, id string) (journal.Task, error) {
	part, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(id)), "-")
	if part == "" {
		return journal.Task{}, invalid("%q is not the id of a run", id)
	}
	tenant := ActorOf(ctx).Tenant
	if t, err := rt.store.Task(ctx, part); !errors.Is(err, journal.ErrNotFound) && (err != nil || cmp.Or(tenant, t.Tenant) == t.Tenant) {
		return t, err
	}
	tasks, err := rt.store.Tasks(ctx, journal.Filter{Part: part, Tenant: tenant, Limit: 5})
	switch {
	case err != nil:
		return journal.Task{}, err
	case len(tasks) == 0:
		return journal.Task{}, invalid("run %q: %w", id, journal.ErrNotFound)
	case len(tasks) == 1:
		return tasks[0], nil
	}
	ids := make([]string, len(tasks))
	for i, t := range tasks {
		ids[i] = t.ID
	}
	return journal.Task{}, invalid("%q is part of several ids, such as %s: give more of it", id, strings.Join(ids, ", "))
}

// findOf is find among the tasks of a tenant, if one is named.
func (rt *Runtime) findOf(ctx context.Context, id, tenant string) (journal.Task, error) {
	t, err := rt.find(ctx, id)
	if err == nil && tenant != "" && t.Tenant != tenant {
		return journal.Task{}, invalid("run %q of tenant %q: %w", id, tenant, journal.ErrNotFound)
	}
	return t, err
}

// indexPage is how many ids are read at once.
const indexPage = 512

// eachTask passes fn the ids of the tasks that match, oldest first.
func (rt *Runtime) eachTask(ctx context.Context, f journal.Filter, fn func(id string) error) error {
	f.Limit = indexPage
	for after := int64(0); ; {
		tasks, err := rt.store.Index(ctx, f, after)
		for i := 0; i < len(tasks) && err == nil; i++ {
			after, err = tasks[i].Number, fn(tasks[i].ID)
		}
		if err != nil || len(tasks) < indexPage {
			return err
		}
	}
}

// created returns a task's first event.
func (rt *Runtime) created(ctx context.Context, id string) (journal.TaskCreated, error) {
	first, err := rt.store.Events(ctx, journal.Query{Task: id, Limit: 1})
	if err != nil {
		return journal.TaskCreated{}, err
	}
	return first[0].Data.(journal.TaskCreated), nil
}
