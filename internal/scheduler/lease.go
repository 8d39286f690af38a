package scheduler

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	slotsKind = "limits.slots"
	// A lease is renewed every poll, and is good for term. That must be well under the
	// silence after which a store counts a worker as dead.
	poll = 50 * time.Millisecond
	term = 4 * time.Second
	// While slots are short, the first in line goes to the back after tenure,
	// and each worker looks for dead ones as often.
	tenure = 500 * time.Millisecond
)

// A roster is the record of who has a resource's slots.
type roster struct {
	// Line is in the order in which they get the slots that do not divide evenly.
	Line []stake
	// Doubts grows after each swap whose fate is unknown, so that it cannot land later.
	Doubts int
}

// A stake is one worker's part in a roster. Only that worker changes it, while it lives.
type stake struct {
	Worker       string
	Held, Wanted int
}

// share returns how many of some slots the stake at i may hold now: its equal
// part, with a part of what others do not want, as far as they have given that up.
func (r *roster) share(i, limit int) int {
	free, wanted := limit, make([]int, len(r.Line))
	for j, st := range r.Line {
		if wanted[j] = st.Wanted; j != i {
			free -= st.Held
		}
	}
	slices.Sort(wanted)
	for ; len(wanted) > 0 && wanted[0] <= limit/len(wanted); wanted = wanted[1:] {
		limit -= wanted[0]
	}
	fair := r.Line[i].Wanted
	if len(wanted) > 0 {
		part, odd := limit/len(wanted), limit%len(wanted)
		for _, st := range r.Line[:i] {
			if st.Wanted > part {
				odd--
			}
		}
		fair = min(fair, part+min(1, max(0, odd)))
	}
	return max(0, min(fair, free))
}

// short reports whether more slots are held or wanted than there are.
func (r *roster) short(limit int) bool {
	for _, st := range r.Line {
		limit -= max(st.Held, st.Wanted)
	}
	return limit < 0
}

// A lease keeps a pool's size at this worker's share of a resource's slots. It has
// a goroutine for as long as the pool is in use.
type lease struct {
	s    *Scheduler
	key  string
	pool *pool
	kick chan struct{}

	// The scheduler's mutex guards these.
	limit   int
	peak    int           // the most tickets at once since the last round
	wanted  int           // as last told to the others
	expires time.Time     // by the wall clock, which runs on while a machine sleeps
	round   chan struct{} // is closed when the round that begins next has ended

	// These belong to the goroutine.
	held         int
	unsure       bool
	swept, first time.Time // first is since when it has led the line and had slots
}

// ask has the pool's share follow its tickets, before one is added.
func (s *Scheduler) ask(r Resource, p *pool) {
	if p.lease == nil {
		p.lease = &lease{s: s, key: r.Key, pool: p, kick: make(chan struct{}, 1), round: make(chan struct{})}
		go p.lease.keep()
	}
	l := p.lease
	l.limit, l.peak = r.Slots, max(l.peak, p.used+p.waiting+1)
	if min(l.peak, l.limit) > l.wanted {
		l.hurry()
	}
}

// hurry begins the next round without waiting for the poll.
func (l *lease) hurry() {
	select {
	case l.kick <- struct{}{}:
	default:
	}
}

func (l *lease) keep() {
	for l.renew() {
		select {
		case <-l.kick:
		case <-time.After(poll):
		}
	}
}

// renew is one round. It reports whether another is needed.
func (l *lease) renew() bool {
	s, p, began := l.s, l.pool, time.Now()
	s.mu.Lock()
	round := l.round
	defer close(round)
	l.wanted = min(l.limit, max(l.peak, p.used+p.waiting))
	if l.peak, l.round = 0, make(chan struct{}); s.stopped {
		l.wanted = 0
	}
	limit, wanted := l.limit, l.wanted
	s.mu.Unlock()

	var size, held int
	var leads bool
	_, err := amend(s.store, slotsKind, l.key, func(ctx context.Context, r *roster) error {
		i, err := l.enter(ctx, r, limit, wanted)
		if err != nil {
			return err
		}
		// The pool shrinks before the others hear of it, and grows only afterwards.
		size = r.share(i, limit)
		s.mu.Lock()
		p.size, held = min(p.size, size), max(size, p.used)
		s.mu.Unlock()
		r.Line[i].Held, leads = held, i == 0 && held > 0
		if held+wanted == 0 {
			r.Line = slices.Delete(r.Line, i, i+1)
		}
		if len(r.Line) == 0 {
			r.Line = nil
		}
		return nil
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	if l.unsure = err != nil; err == nil {
		l.held, p.size, l.expires = held, size, began.Add(term).Round(0)
		if !leads {
			l.first = time.Time{}
		} else if l.first.IsZero() {
			l.first = time.Now()
		}
		p.fill()
	}
	// Once stopped it does not insist: closing the store frees its slots too.
	if s.stopped && err != nil || err == nil && held+wanted == 0 && (s.stopped || p.waiting == 0) {
		p.lease, p.size = nil, 0
		close(l.round)
		return false
	}
	return true
}

var errDead = errors.New("this worker is counted as dead")

// enter puts this worker's wish in a roster, and returns its place in the line.
func (l *lease) enter(ctx context.Context, r *roster, limit, wanted int) (int, error) {
	me, err := l.s.store.Worker(ctx)
	if err != nil {
		return 0, err
	}
	mine := func(st stake) bool { return st.Worker == me }
	if l.unsure {
		r.Doubts++
	}
	i := slices.IndexFunc(r.Line, mine)
	if i < 0 {
		if l.held > 0 { // another has freed its slots, and would do so again
			l.s.mu.Lock()
			l.pool.size = 0
			l.s.mu.Unlock()
			if alive, err := l.s.store.Alive(ctx, me); !alive {
				return 0, errors.Join(err, errDead)
			}
		}
		i, r.Line = len(r.Line), append(r.Line, stake{Worker: me})
	}
	if r.Line[i].Wanted = wanted; !r.short(limit) {
		return i, nil
	}
	if i == 0 && !l.first.IsZero() && time.Since(l.first) >= tenure {
		r.Line = append(r.Line[1:], r.Line[0])
	}
	if time.Since(l.swept) >= tenure {
		before := len(r.Line)
		r.Line = slices.DeleteFunc(r.Line, func(st stake) bool {
			if mine(st) {
				return false
			}
			alive, err := l.s.store.Alive(ctx, st.Worker)
			return !alive && err == nil
		})
		if len(r.Line) == before { // else the swap may fail, and the next try must look again
			l.swept = time.Now()
		}
	}
	return slices.IndexFunc(r.Line, mine), nil
}
