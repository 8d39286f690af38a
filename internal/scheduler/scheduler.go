// Package scheduler decides when a task may use what all tasks share: models, tools,
// and the room to run at all. It knows tasks only by id.
package scheduler

import (
	"sync"
	"time"

	"github.com/agentos/agentos/tool"
)

// A Resource is a model or a tool.
type Resource struct {
	Key  string
	Rate tool.Rate
	// Slots is how many may use it at once, for [Scheduler.Queue].
	Slots int
}

// A Scheduler holds back the tasks of one process while a resource is failing
// or at its rate, and wakes them in turn. A held task costs it only an id.
type Scheduler struct {
	wake  func(task string)
	store Store // nil unless it is shared

	mu    sync.Mutex
	gates map[string]*gate
	held  map[string]bool
	// stopped is set once no task may be woken any more.
	stopped bool
}

// New returns a scheduler that calls wake when a held task should ask again.
func New(wake func(task string)) *Scheduler {
	return &Scheduler{wake: wake, gates: map[string]*gate{}, held: map[string]bool{}}
}

// A gate is the state of one resource.
type gate struct {
	breaker breaker
	window  window
	pool    pool
	waiting []string // held tasks, oldest first; some may have been released since
	timer   *time.Timer
}

// opens returns when the gate next lets a call through.
func (g *gate) opens() time.Time {
	if at := g.window.opens(); at.After(g.breaker.until) {
		return at
	}
	return g.breaker.until
}

func (s *Scheduler) gate(r Resource) *gate {
	g := s.gates[r.Key]
	if g == nil {
		g = new(gate)
		s.gates[r.Key] = g
	}
	g.window.rate = r.Rate
	return g
}

// Available reports whether a call could use a resource now.
func (s *Scheduler) Available(r Resource) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.gate(r).opens().After(time.Now())
}

// Admit lets a task use the first of some resources that is available, and
// returns its index. If none is, Admit holds the task, and returns -1 and the
// earliest time at which it could be woken.
func (s *Scheduler) Admit(task string, choices ...Resource) (int, time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for i, r := range choices {
		if g := s.gate(r); !g.opens().After(now) {
			g.window.admit(now)
			g.breaker.admit(now)
			return i, time.Time{}
		}
	}
	var earliest time.Time
	s.held[task] = true
	for _, r := range choices {
		g := s.gate(r)
		g.waiting = append(g.waiting, task)
		g.breaker.involve(task)
		if earliest.IsZero() || g.opens().Before(earliest) {
			earliest = g.opens()
		}
		if g.timer == nil {
			s.schedule(g, time.Until(g.opens()))
		}
	}
	return -1, earliest
}

// Succeeded reports that a resource answered a task's call.
func (s *Scheduler) Succeeded(r Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.gate(r); g.breaker.succeed(time.Now()) && g.timer != nil {
		s.schedule(g, time.Until(g.opens()))
	}
}

// Failed reports that a resource was down or busy, and how long it asked us to
// wait. It returns whether that is an outage, which other tasks share.
func (s *Scheduler) Failed(task string, r Resource, retryAfter time.Duration) (outage bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gate(r).breaker.fail(task, time.Now(), retryAfter)
}

// Holds reports whether a task waits to be woken.
func (s *Scheduler) Holds(task string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[task]
}

// Release forgets a task's wait, and reports whether it had one.
func (s *Scheduler) Release(task string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.held[task]
	delete(s.held, task)
	return held
}

// Stop wakes no more tasks.
func (s *Scheduler) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	for _, g := range s.gates {
		s.schedule(g, 0)
	}
}

// recheck is how soon a gate wakes more tasks, if those that it woke have left it room.
const recheck = time.Second

func (s *Scheduler) schedule(g *gate, after time.Duration) {
	if g.timer != nil {
		g.timer.Stop()
	}
	if g.timer = nil; len(g.waiting) > 0 && !s.stopped {
		g.timer = time.AfterFunc(after, func() {
			for _, task := range s.turn(g) {
				s.wake(task)
			}
		})
	}
}

// turn releases as many of a gate's tasks as it has room for.
func (s *Scheduler) turn(g *gate) (woken []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if wait := g.opens().Sub(now); wait > 0 {
		s.schedule(g, wait)
		return nil
	}
	room := g.window.room(now)
	if g.breaker.open() {
		room = 1
	}
	for ; len(g.waiting) > 0 && len(woken) < room; g.waiting = g.waiting[1:] {
		if task := g.waiting[0]; s.held[task] {
			delete(s.held, task)
			woken = append(woken, task)
		}
	}
	s.schedule(g, recheck)
	return woken
}
