package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/journal"
)

// retryAfter is how soon a task is folded again after the store has failed.
const retryAfter = 5 * time.Second

// A session is this process attending to one task until there is nothing more
// to do for it now. A task has at most one, so a process never races itself.
type session struct {
	id   string
	news chan struct{} // someone else may have appended
	done chan struct{}
	// failed gets the error that stopped a child of its task, in this process.
	failed chan error
	// ticket is its room to run, or its place in the queue for that.
	ticket *scheduler.Ticket
	claim  scheduler.Claim
	tally  tally
	// offered is set once a node that serves may claim the task, and accepted once an offer from the cluster waits on that.
	offered, accepted atomic.Bool
	claimed           bool // it has had a worker

	// These are final once done is closed.
	task journal.Task
	err  error
}

// Drive runs a task in the background, if it can go on and nobody else has it.
func (e *Engine) Drive(id string) { e.drive(id, false) }

func (e *Engine) drive(id string, offered bool) *session {
	s, fresh := e.enlist(id, offered)
	if fresh {
		go e.attend(s, nil)
	}
	return s
}

// enlist returns the task's session. If it is fresh, the caller must attend or discharge it.
func (e *Engine) enlist(id string, offered bool) (s *session, fresh bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s := e.sessions[id]; s != nil {
		if offered && e.cluster != nil {
			s.offered.Store(true)
			signal(s.news)
		}
		return s, false
	}
	s = &session{id: id, news: make(chan struct{}, 1), done: make(chan struct{}), failed: make(chan error, 1)}
	if s.offered.Store(offered); e.closed.Load() {
		s.err = ErrClosed
		close(s.done)
		return s, false
	}
	if timer := e.timers[id]; timer != nil {
		timer.Stop()
		delete(e.timers, id)
		s.offered.Store(true) // in the timer's place
	}
	e.sessions[id] = s
	e.wg.Add(1)
	return s, true
}

// discharge ends a session, unless news has come since it last read the task.
// A task that will go on by itself leaves only a timer behind.
func (e *Engine) discharge(s *session, err error) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil && len(s.news) > 0 {
		return false
	}
	wake := s.task.Until
	if errors.Is(err, errStore) || err != nil && e.serving.Load() > 0 && s.offered.Load() && (s.claimed || s.task.State != journal.Ready) && !errors.Is(err, journal.ErrNotFound) {
		// No other node would take it from a live one.
		wake = time.Now().Add(retryAfter)
	} else if err != nil || !e.MayRun(s.task) || e.scheduler.Holds(s.id) || (e.working.Load() > 0 || e.dealt(s.task)) && time.Until(wake) > time.Minute { // Work finds that one in the store
		wake = time.Time{}
	}
	if !wake.IsZero() && !e.closed.Load() {
		e.timers[s.id] = time.AfterFunc(time.Until(wake), func() { e.wake(s.id) })
	}
	if root := e.sessions[s.task.Run]; err != nil && root != nil && root != s && len(root.failed) == 0 && !e.dealt(s.task) { // that one is offered again
		root.failed <- err
	}
	s.unseat()
	s.err = err
	delete(e.sessions, s.id)
	close(s.done)
	e.wg.Done()
	return true
}

// attend drives a task for as long as it can be claimed, starting with w if that has it.
func (e *Engine) attend(s *session, w *worker) {
	ctx := context.Background()
	for {
		err := protect(func() error {
			if w != nil {
				s.claimed = true
				defer s.unseat()
				return w.loop()
			}
			return nil
		})
		if w = nil; err == nil {
			err = protect(func() (err error) { w, err = e.acquire(ctx, s); return err })
		}
		if _, broken := errors.AsType[panicError](err); broken || errors.Is(err, journal.ErrIllegal) {
			err = e.breakDown(ctx, s.id, err)
		} else if err == nil && w == nil && e.discharge(s, nil) {
			return
		}
		if err != nil && !overtaken(err) {
			e.discharge(s, err)
			e.bus.changed(journal.Change{Task: s.id, Run: s.task.Run, Own: true}) // so that whoever waits meets the error too
			return
		}
	}
}

// overtaken reports whether someone else's append came first, so that the task must be read again.
func overtaken(err error) bool {
	return errors.Is(err, journal.ErrConflict) || errors.Is(err, journal.ErrFenced) || errors.Is(err, journal.ErrEnded)
}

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
	if w, err = e.newWorker(ctx, s, s.task); err != nil {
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
	payloads := claim(me, t.State.Parked())
	if t.Stopping {
		payloads = append(payloads, journal.TaskEnded{State: journal.Cancelled, Reason: "stopped after an " + reason})
	} else {
		request := journal.Request{ID: fmt.Sprintf("%s-e%d", id, t.Seq), Kind: journal.Stuck, Reason: reason}
		payloads = append(payloads, journal.ApprovalRequested{Request: request}, journal.TaskParked{State: journal.Escalated, Reason: reason, Person: true})
	}
	return e.appendReporting(ctx, &kernel.Kernel{Task: id}, nil, t.Run, journal.Append{Task: id, After: t.Seq, Epoch: t.Epoch, Events: stamp(t.Seq, payloads)})
}

func claim(worker string, timer bool) []journal.Payload {
	if timer {
		return []journal.Payload{journal.TimerFired{}, journal.TaskClaimed{Worker: worker}}
	}
	return []journal.Payload{journal.TaskClaimed{Worker: worker}}
}
