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
	// held has the tasks that wait to be woken, and if it is shared, the gates that count each.
	held map[string][]*gate
	// stopped is set once no task may be woken any more.
	stopped bool
}

// New returns a scheduler that calls wake when a held task should ask again.
func New(wake func(task string)) *Scheduler {
	return &Scheduler{wake: wake, gates: map[string]*gate{}, held: map[string][]*gate{}}
}

// A gate is the state of one resource.
type gate struct {
	key string
	state
	mirror
	pool    pool
	waiting []string // held tasks, oldest first; some may have been released since
	ahead   int      // how many are still held, if it is shared
	timer   *time.Timer
}

// pace is the time between the turns of the tasks that a shared gate holds through an outage.
const pace = 10 * time.Millisecond

// due returns when the gate next lets a call through, if so many others are to go before it.
func (g *gate) due(ahead int, now time.Time) time.Time {
	at := g.opens(ahead, now)
	if outage := later(g.Breaker.Until, g.down); outage.After(now) {
		at = later(at, outage.Add(time.Duration(ahead)*pace))
	}
	return later(at, now)
}

func (s *Scheduler) gate(r Resource) *gate {
	g := s.gates[r.Key]
	if g == nil {
		g = &gate{key: r.Key}
		s.gates[r.Key] = g
	}
	g.Window.rate = r.Rate
	return g
}

// Available reports whether a call could use a resource now.
func (s *Scheduler) Available(r Resource) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.decide(s.gate(r), step{verb: look})
}

// Admit lets a task use the first of some resources that is available, and
// returns its index. If none is, Admit holds the task, and returns -1 and the
// earliest time at which it could be woken.
//
// In a cluster any node may resume the task at that time, so there it allows for the
// tasks that are held already. Otherwise all of them would ask again at each opening.
func (s *Scheduler) Admit(task string, choices ...Resource) (int, time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, r := range choices {
		if s.decide(s.gate(r), step{verb: admit}) {
			return i, time.Time{}
		}
	}
	for _, r := range choices {
		s.decide(s.gate(r), step{verb: involve, task: task})
	}
	s.release(task)
	var earliest time.Time
	var counted []*gate
	now := time.Now()
	for _, r := range choices {
		g := s.gate(r)
		g.waiting = append(g.waiting, task)
		if at := g.due(g.ahead, now); earliest.IsZero() || at.Before(earliest) {
			earliest = at
		}
		if s.store != nil {
			g.ahead, counted = g.ahead+1, append(counted, g)
		}
		if g.timer == nil {
			s.schedule(g, g.due(0, now).Sub(now))
		}
	}
	s.held[task] = counted
	return -1, earliest
}

// Succeeded reports that a resource answered a task's call.
func (s *Scheduler) Succeeded(r Resource) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.gate(r); s.decide(g, step{verb: succeed}) && g.timer != nil {
		s.schedule(g, time.Until(g.due(0, time.Now())))
	}
}

// Failed reports that a resource was down or busy, and how long it asked us to
// wait. It returns whether that is an outage, which other tasks share.
func (s *Scheduler) Failed(task string, r Resource, retryAfter time.Duration) (outage bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.decide(s.gate(r), step{verb: fail, task: task, retryAfter: retryAfter})
}

// Holds reports whether a task waits to be woken.
func (s *Scheduler) Holds(task string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, held := s.held[task]
	return held
}

// Release forgets a task's wait, and reports whether it had one.
func (s *Scheduler) Release(task string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.release(task)
}

func (s *Scheduler) release(task string) bool {
	gates, held := s.held[task]
	for _, g := range gates {
		g.ahead--
	}
	delete(s.held, task)
	return held
}

// Stop wakes no more tasks. If it is shared, it gives back the slots that are idle
// before it returns, and the others as they are released.
func (s *Scheduler) Stop() {
	s.mu.Lock()
	s.stopped = true
	var rounds []chan struct{}
	for _, g := range s.gates {
		s.schedule(g, 0)
		if l := g.pool.lease; l != nil {
			rounds = append(rounds, l.round)
			l.hurry()
		}
	}
	s.mu.Unlock()
	for _, round := range rounds {
		<-round
	}
}

// recheck is how soon a gate wakes more tasks, if those that it woke have left it room.
const recheck = time.Second

func (s *Scheduler) schedule(g *gate, after time.Duration) {
	if g.timer != nil {
		g.timer.Stop()
	}
	if s.store != nil && g.Breaker.open() { // another node may close it
		after = min(after, stale)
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
	s.decide(g, step{verb: look}) // renews a copy that is stale
	now := time.Now()
	if wait := g.due(0, now).Sub(now); wait > 0 {
		s.schedule(g, wait)
		return nil
	}
	room := g.Window.room(now)
	if g.Breaker.open() {
		room = 1
	}
	for ; len(g.waiting) > 0 && len(woken) < room; g.waiting = g.waiting[1:] {
		if task := g.waiting[0]; s.release(task) {
			woken = append(woken, task)
		}
	}
	s.schedule(g, recheck)
	return woken
}
