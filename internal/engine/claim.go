package engine

import (
	"context"
	"fmt"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
)

// acquire claims a task. It returns no worker if there is nothing to do for it now.
func (e *Engine) acquire(ctx context.Context, s *session) (w *worker, err error) {
	select {
	case <-s.news:
	default:
	}
	t, err := e.store.Task(ctx, s.id)
	if err != nil {
		return nil, err
	}
	s.task = t
	if !e.MayRun(s.task) || e.dealt(s.task) && !s.offered.Load() {
		return nil, nil
	}
	if ok, err := e.claimable(ctx, s.task); !ok {
		return nil, err
	}
	if !e.seat(ctx, s) {
		select {
		case <-s.news:
		case <-e.draining:
		}
		return nil, journal.ErrConflict // so that it is read again
	}
	if w, err = e.newWorker(ctx, s); err != nil {
		return nil, err
	}
	if err := w.fold(ctx, link{id: s.id}); err != nil {
		return nil, err
	}
	if w.seq != s.task.Seq {
		return nil, journal.ErrConflict
	}
	e.scheduler.Release(s.id)
	if err := w.claim(ctx, s.task.State.Parked()); err != nil {
		return nil, err
	}
	return w, nil
}

func (e *Engine) claimable(ctx context.Context, t journal.Task) (bool, error) {
	switch {
	case e.closed.Load():
		return false, nil
	case t.State == journal.Running:
		me, err := e.store.Worker(ctx)
		if err != nil || t.Owner == me {
			return err == nil, err
		}
		alive, err := e.store.Alive(ctx, t.Owner)
		return !alive && err == nil, err
	default:
		return t.State == journal.Ready || due(t) && !e.scheduler.Holds(t.ID), nil
	}
}

func (w *worker) claim(ctx context.Context, timer bool) error {
	me, err := w.store.Worker(ctx)
	if err != nil {
		return err
	}
	if err := w.append(ctx, journal.Append{}, stamp(w.last(), claiming(me, timer))); err != nil {
		return err
	}
	w.epoch++
	return nil
}

// claiming returns the events that give a task to a worker. One that is parked must first be woken by its timer.
func claiming(worker string, timer bool) []journal.Payload {
	if timer {
		return []journal.Payload{journal.TimerFired{}, journal.TaskClaimed{Worker: worker}}
	}
	return []journal.Payload{journal.TaskClaimed{Worker: worker}}
}

// breakDown stops a task whose machine has broken an invariant, and only that
// task. It needs no fold, so a person can still cancel the task or have it try again.
func (e *Engine) breakDown(ctx context.Context, id string, cause error) error {
	t, err := e.store.Task(ctx, id)
	if err != nil {
		return err
	}
	if ok, err := e.claimable(ctx, t); !ok {
		return err
	}
	me, err := e.store.Worker(ctx)
	if err != nil {
		return err
	}
	reason := "internal error: " + cause.Error()
	payloads := claiming(me, t.State.Parked())
	if t.Stopping {
		payloads = append(payloads, journal.TaskEnded{State: journal.Cancelled, Reason: "stopped after an " + reason})
	} else {
		request := journal.Request{ID: fmt.Sprintf("%s-e%d", id, t.Seq), Kind: journal.Stuck, Reason: reason}
		payloads = append(payloads, journal.ApprovalRequested{Request: request}, journal.TaskParked{State: journal.Escalated, Reason: reason, Person: true})
	}
	return e.appendReporting(ctx, &kernel.Kernel{Task: id}, nil, t.Run, journal.Append{Task: id, After: t.Seq, Epoch: t.Epoch, Events: stamp(t.Seq, payloads)})
}
