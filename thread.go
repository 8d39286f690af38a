package agentos

import (
	"context"
	"strings"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// join links a new task to what was said before it.
func (rt *Runtime) join(ctx context.Context, c *journal.TaskCreated) error {
	if c.Topic != "" && c.Follows == "" && !c.Workflow {
		latest, err := rt.store.Tasks(ctx, journal.Filter{Topic: c.Topic, Tenant: c.Tenant, Name: c.Name, Limit: 1})
		if err != nil {
			return err
		} else if len(latest) > 0 {
			c.Follows = latest[0].ID
		}
	}
	if c.Follows == "" {
		return rt.admitHistory(ctx, c)
	}
	before, err := rt.find(ctx, c.Follows)
	switch c.History = nil; {
	case err != nil:
		return err
	case !before.State.Ended():
		return invalid("task %s is %s, so nothing can follow it yet", before.ID, before.State)
	case before.Tenant != c.Tenant:
		return invalid("task %s belongs to another tenant", before.ID)
	}
	return rt.follow(ctx, c, before)
}

// admitHistory keeps the texts of a caller's history, from the user's first.
func (rt *Runtime) admitHistory(ctx context.Context, c *journal.TaskCreated) error {
	said, size := c.History, len(c.Input)
	c.History = nil
	for _, m := range said {
		if size += len(m.Text); size > MaxInput {
			return invalid("the history is over the limit of %d MiB", MaxInput>>20)
		} else if m.Role != model.User && m.Role != model.Assistant {
			return invalid("a history holds what a user and an assistant said, and no %.20q", m.Role)
		}
		text, err := rt.admit(ctx, c.Definition, m.Text)
		switch n := len(c.History); {
		case err != nil:
			return err
		case strings.TrimSpace(text) == "" || n == 0 && m.Role != model.User:
		case n > 0 && c.History[n-1].Role == m.Role:
			c.History[n-1].Text += "\n\n" + text
		default:
			c.History = append(c.History, model.Message{Role: m.Role, Text: text})
		}
	}
	return nil
}

func (rt *Runtime) followUp(ctx context.Context, id, text string) (string, error) {
	before, err := rt.store.Task(ctx, id)
	if err != nil {
		return "", err
	}
	created, err := rt.created(ctx, id)
	if err == nil {
		err = rt.follow(ctx, &created, before)
	}
	if err != nil {
		return "", err
	}
	if created.Fork != nil { // the files that it began with have since landed, or been dropped
		created.Fork, created.Stage = nil, journal.Snapshot{}
	}
	created.Input, created.Files, created.Key, created.History, created.Policy = text, nil, "", nil, before.Policy
	var blobs []journal.Blob
	if !mayRevive(ctx) {
		if blobs, err = rt.redefine(ctx, &created); err != nil {
			return "", err
		}
	}
	return rt.create(ctx, created, blobs...)
}

// follow makes a task the next turn after another. The working tree lacks what
// that has committed to their branch, so the new stage starts with it.
func (rt *Runtime) follow(ctx context.Context, c *journal.TaskCreated, before journal.Task) error {
	if before.Undoes != "" || before.Definition == "" || before.Workflow || before.For != "" {
		return invalid("task %s is not an agent's own run, so nothing can follow it", before.ID)
	}
	if c.Origin == journal.Imported {
		return invalid("task %s was imported, and its commands are not ours to run: fork it", before.ID)
	}
	if before.Rehearsal && c.Rehearsal == nil {
		return invalid("task %s was a rehearsal, so what it seems to have done has not happened", before.ID)
	}
	c.Untrusted = c.Untrusted || before.Origin == journal.Imported
	if c.Follows = before.ID; c.Branch == "" || c.Branch != before.Branch {
		return nil
	}
	first, err := rt.created(ctx, before.ID)
	if c.Stage = first.Stage; before.Changes.Landed {
		c.Stage = before.Changes.Snapshot
	}
	return err
}
