package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/agentos/agentos/journal"
)

// In a cluster, a node that serves drives the tasks of its own config only when they are offered to it,
// which spreads them over the nodes. Any other task is driven as on one machine, if it may run here.

// Join says which node this process is. It is called before any other method.
func (e *Engine) Join(n journal.Node) {
	n.Slots = e.limits.Running
	e.node, e.complaints.Interval = n, time.Minute
	if e.cluster, _ = e.store.(journal.Cluster); e.cluster != nil {
		e.scheduler.Share(e.store)
	}
}

// MayRun reports whether this is a place for a task. One that began from another config
// file stays on its host, since the same path may be another folder here.
func (e *Engine) MayRun(t journal.Task) bool {
	return e.cluster == nil || slices.Contains(e.node.Meets(), t.Needs()) && (t.Origin == e.node.Origin || t.Place.Host == e.node.Host || t.OnlyEnds())
}

// dealt reports whether this process waits to be offered a task.
func (e *Engine) dealt(t journal.Task) bool { return e.serving.Load() > 0 && t.Origin == e.node.Origin }

// serve is Work for a cluster.
func (e *Engine) serve(ctx context.Context, each func()) error {
	e.mu.Lock()
	if e.closed.Load() {
		e.mu.Unlock()
		return ErrClosed
	}
	e.wg.Add(1)
	e.mu.Unlock()
	e.serving.Add(1)
	defer e.serving.Add(-1)
	fetching, stop := context.WithCancel(ctx)
	defer stop()
	served := make(chan error, 1)
	go func() {
		defer e.wg.Done()
		served <- e.cluster.Serve(fetching, e.node, e.accept)
	}()
	for tick := time.Tick(watchAll); ; {
		select {
		case <-tick:
			each()
		case err := <-served:
			return err
		case <-e.draining:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var errUndone = errors.New("the task still needs a worker")

// accept drives a task that the cluster offers. It fails if the task must be offered again.
func (e *Engine) accept(id string) error {
	s := e.drive(id, true)
	if s.accepted.Swap(true) && !isClosed(s.done) {
		return nil // the earlier offer sees to it
	}
	<-s.done
	if t := s.task; errors.Is(s.err, journal.ErrNotFound) && t.Seq == 0 { // it has been forgotten
		return nil
	} else if s.err == nil && (t.State == journal.Ready || due(t) || t.State == journal.Running && e.closed.Load()) && e.MayRun(t) {
		return errUndone
	} else if s.err != nil && !errors.Is(s.err, ErrClosed) {
		e.complaints.Do(func() { slog.Warn("cannot drive a task, which stays on offer", "task", id, "error", s.err) })
	}
	return s.err
}

// wake drives a task whose wait in this process is over.
func (e *Engine) wake(id string) { e.drive(id, true) }

func due(t journal.Task) bool { return !t.Until.IsZero() && !t.Until.After(time.Now()) }

// full reports whether too many tasks wait to run.
func (e *Engine) full() bool {
	waiting := e.scheduler.Waiting(e.room())
	if e.cluster != nil {
		waiting = max(waiting, e.cluster.Queued())
	}
	return waiting >= e.limits.Queued
}

// near reports whether this process can tell if an attempt at a call is over: the worker that
// started it was this one, or one of this machine that has died. Any other may be frozen or cut off.
func (w *worker) near(call string) bool {
	if w.cluster == nil {
		return true
	}
	var owner, starter string
	ctx := context.Background()
	me, err := w.store.Worker(ctx)
	if err == nil {
		err = w.scan(ctx, journal.Query{Task: w.id}, func(e journal.Event) error {
			if claimed, ok := e.Data.(journal.TaskClaimed); ok {
				owner = claimed.Worker
			} else if started, ok := e.Data.(journal.ToolStarted); ok && started.Call == call {
				starter = owner
			}
			return nil
		})
	}
	return err == nil && (starter == me || w.cluster.Died(starter))
}
