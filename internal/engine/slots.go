package engine

import (
	"context"
	"errors"
	"time"

	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/journal"
)

// ErrFull means that too many tasks wait to run. Nothing was recorded.
var ErrFull = errors.New("too many tasks are waiting to run: try again later")

// Limits bound the tasks of a process. A workflow's own task takes no room.
type Limits struct{ Running, Queued int }

func (e *Engine) room() scheduler.Resource {
	return scheduler.Resource{Key: scheduler.Running, Slots: e.limits.Running}
}

// urgencyOf says how urgent a task is. One with a deadline is expected to take as
// long as the latest of its name did.
func (e *Engine) urgencyOf(ctx context.Context, t journal.Task) scheduler.Claim {
	c := scheduler.Claim{Tenant: t.Tenant, Priority: t.Priority, StartBy: t.Deadline, Ahead: t.Ahead}
	if !t.Deadline.IsZero() {
		earlier, _ := e.store.Tasks(ctx, journal.Filter{Name: t.Name, States: []journal.State{journal.Completed}, Limit: 20}) // it is only a guess
		for _, past := range earlier {
			c.StartBy = c.StartBy.Add(-past.Busy / time.Duration(len(earlier)))
		}
	}
	return c
}

// seat gets a session room to run, and reports whether it has that now.
func (e *Engine) seat(ctx context.Context, s *session) bool {
	if s.ticket == nil && !s.task.Workflow && !s.task.Stopping {
		s.urgency = e.urgencyOf(ctx, s.task)
		s.ticket = e.scheduler.Queue(e.room(), s.urgency, func() { signal(s.news) })
	}
	return s.task.Workflow || s.task.Stopping || s.ticket.Granted()
}

func (s *session) unseat() {
	s.ticket.Release()
	s.ticket = nil
}

// slot returns one of a resource's slots for the caller to release. If there is
// none yet the worker keeps its place in the queue, and must wait. It queues for
// one resource at a time, so two workers cannot hold each other up.
func (w *worker) slot(r scheduler.Resource) (*scheduler.Ticket, bool) {
	if r.Slots == 0 {
		return nil, true
	}
	if w.queued == nil || w.queued.Key != r.Key {
		w.queued.Release()
		w.queued = w.scheduler.Queue(r, w.urgency, func() { signal(w.granted) })
	}
	t := w.queued
	if !t.Granted() {
		return nil, false
	}
	w.queued = nil
	return t, true
}

func (w *worker) leaveQueue() {
	w.queued.Release()
	w.queued = nil
}
