package engine

import (
	"context"
	"time"

	"github.com/agentos/agentos/journal"
)

// A worker's death appends nothing, so it is looked for this often.
const (
	watchOwner = 200 * time.Millisecond
	watchAll   = time.Second
)

// Wait drives a task, or follows whoever does, until it ends or until enough
// says so. It takes over from a worker that dies.
func (e *Engine) Wait(ctx context.Context, id string, enough func(journal.Task) bool) (journal.Task, error) {
	var sub *subscription
	for {
		s := e.drive(id, false)
		select {
		case <-s.done:
		case <-ctx.Done():
			return journal.Task{}, ctx.Err()
		}
		if s.err != nil || s.task.State.Ended() || enough(s.task) {
			return s.task, s.err
		}
		if sub == nil {
			sub = e.bus.subscribe(s.task.Run)
			defer e.bus.unsubscribe(sub)
			continue // it may have changed before we listened
		}
		var owner <-chan time.Time
		if s.task.State == journal.Running && e.MayRun(s.task) && !e.dealt(s.task) {
			owner = time.After(watchOwner)
		}
		select {
		case <-sub.signal:
		case <-owner:
		case <-e.draining:
		case <-ctx.Done():
			return journal.Task{}, ctx.Err()
		}
	}
}

// Work drives every task that this process can, until ctx ends: those that are
// ready, those whose timer is due and those whose worker has died. It calls each every second.
func (e *Engine) Work(ctx context.Context, each func()) error {
	if e.cluster != nil {
		return e.serve(ctx, each)
	}
	e.working.Add(1)
	defer e.working.Add(-1)
	e.backlog.Store(&backlog{found: now()})
	defer e.backlog.Store(nil)
	tick := time.NewTicker(watchAll)
	defer tick.Stop()
	for {
		for _, f := range []journal.Filter{{Roots: true, States: []journal.State{journal.Running, journal.Ready}}, {Due: time.Now()}} {
			tasks, err := e.store.Index(ctx, f, 0)
			if err != nil {
				return err
			}
			for _, t := range tasks { // a child goes with its workflow, unless that may be parked
				if !e.has(t.ID) {
					e.Drive(t.ID)
				}
			}
		}
		select {
		case <-tick.C:
			e.backlog.Store(nil)
			each()
		case <-e.draining:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// has reports whether this process is driving a task, or will wake it.
func (e *Engine) has(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.sessions[id] != nil || e.scheduler.Holds(id)
}
