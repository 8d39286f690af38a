package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/agentos/agentos/tool"
)

const (
	stateKind = "limits.calls"
	// A copy of a shared state is trusted for stale. From half that age, use renews it in the background.
	stale = time.Second
)

// A mirror makes a gate's state a copy of its record.
type mirror struct {
	seen    time.Time // when the copy was read
	down    time.Time // the store has failed, so no call starts before this
	next    *errand   // the steps that wait for the store
	running bool      // a goroutine is taking errands there
}

// An errand takes all the steps that have gathered to the store in one swap.
type errand struct {
	steps   []step
	answers []bool
	done    chan struct{}
}

// decide takes a step in a gate's state. The caller holds the mutex, which is
// let go while the step waits for the store. If that fails, the answer is no.
func (s *Scheduler) decide(g *gate, p step) bool {
	p.rate, p.coarse = g.Window.rate, s.store != nil
	now := time.Now()
	if s.store == nil {
		return g.take(p, now)
	} else if now.Before(g.down) {
		return false
	}
	if age := now.Sub(g.seen); age < stale {
		if answer, changes := g.try(p, now); !changes {
			if age >= stale/2 && !g.running {
				s.send(g, step{verb: look})
			}
			return answer
		}
	}
	e, i := s.send(g, p)
	s.mu.Unlock()
	<-e.done
	s.mu.Lock()
	return e.answers[i]
}

// try takes a step in a copy, and reports whether that made a difference.
func (st *state) try(p step, now time.Time) (answer, changes bool) {
	trial := *st
	trial.Window.Starts = slices.Clone(st.Window.Starts)
	answer = trial.take(p, now)
	return answer, trial.Breaker != st.Breaker || p.verb == admit && answer && p.rate.Calls > 0
}

// send adds a step to a gate's next errand, and returns its place in that.
func (s *Scheduler) send(g *gate, p step) (*errand, int) {
	if g.next == nil {
		g.next = &errand{done: make(chan struct{})}
	}
	g.next.steps, g.next.answers = append(g.next.steps, p), append(g.next.answers, false)
	if !g.running {
		g.running = true
		go s.runErrands(g)
	}
	return g.next, len(g.next.steps) - 1
}

func (s *Scheduler) runErrands(g *gate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for g.next != nil {
		e, began := g.next, time.Now()
		if g.next = nil; began.Before(g.down) { // these gathered while the last one failed
			close(e.done)
			continue
		}
		s.mu.Unlock()
		st, err := amend(s.store, stateKind, g.key, func(_ context.Context, st *state) error {
			now := time.Now()
			for i, p := range e.steps {
				e.answers[i] = st.take(p, now)
			}
			st.Window.rate = tool.Rate{} // or an empty state would be stored
			return nil
		})
		s.mu.Lock()
		if err != nil {
			clear(e.answers)
			g.down = time.Now().Add(recheck)
		} else {
			st.Window.rate = g.Window.rate
			g.state, g.seen = st, began
		}
		close(e.done)
	}
	g.running = false
}
