package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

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
	ticket  *scheduler.Ticket
	urgency scheduler.Claim
	tally   tally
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
	e.fitHeadroom()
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
	if wake := e.wakeTime(s, err); !wake.IsZero() && !e.closed.Load() {
		e.timers[s.id] = time.AfterFunc(time.Until(wake), func() { e.wake(s.id) })
	}
	if err != nil {
		e.failRoot(s, err)
	}
	s.unseat()
	s.err = err
	delete(e.sessions, s.id)
	e.fitHeadroom()
	close(s.done)
	e.wg.Done()
	return true
}

// wakeTime returns when this process must look at a session's task again, or zero if it need not.
func (e *Engine) wakeTime(s *session, err error) time.Time {
	switch {
	case errors.Is(err, errStore), err != nil && e.stranded(s) && !errors.Is(err, journal.ErrNotFound):
		return time.Now().Add(retryAfter)
	case err != nil, !e.MayRun(s.task):
		return time.Time{}
	case e.scheduler.Holds(s.id): // the scheduler wakes it
		return time.Time{}
	case time.Until(s.task.Until) > time.Minute && (e.working.Load() > 0 || e.dealt(s.task)): // Work finds it in the store
		return time.Time{}
	}
	return s.task.Until
}

// stranded reports whether a failed session may leave its task with this node, from which no other takes it while it lives.
func (e *Engine) stranded(s *session) bool {
	return e.serving.Load() > 0 && s.offered.Load() && (s.claimed || s.task.State != journal.Ready)
}

// failRoot stops the session of a child's workflow with the child's error, unless the cluster
// will offer that child again. The caller holds the mutex, so the send cannot block.
func (e *Engine) failRoot(s *session, err error) {
	if root := e.sessions[s.task.Run]; root != nil && root != s && len(root.failed) == 0 && !e.dealt(s.task) {
		root.failed <- err
	}
}

// attend drives a task for as long as it can be claimed, starting with w if that has it.
func (e *Engine) attend(s *session, w *worker) {
	ctx := context.Background()
	for {
		var err error
		if w != nil {
			s.claimed = true
			err = protect(w.loop)
			s.unseat()
		}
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
