package scheduler

import (
	"container/heap"
	"slices"
	"time"

	"github.com/agentos/agentos/journal"
)

const (
	// A lower priority that has been passed over for ageing gets the next turn, and
	// is not asked to yield it for as long again.
	ageing = 10 * time.Second
	// A claim with no deadline is due this long after it is made, and each step that
	// waits on it brings it forward by boost.
	usualSlack = 10 * time.Minute
	boost      = time.Minute
)

// A Claim says who wants a slot.
type Claim struct {
	Tenant   string
	Priority journal.Priority
	// StartBy is the task's deadline less the time that it is expected to take.
	StartBy time.Time
	// Ahead is how many steps wait on it, one after another.
	Ahead int
}

// A Ticket is a place in the queue for one of a resource's slots, and then that slot.
type Ticket struct {
	Key     string
	s       *Scheduler
	pool    *pool
	notify  func()
	class   int
	due     time.Time
	number  int
	line    *line // while it waits
	index   int
	granted bool
	keep    time.Time // it need not yield before this
}

// A pool hands out slots: by priority, then to tenants in turn, then by earliest deadline.
type pool struct {
	size, used, waiting int
	classes             [3]struct {
		lines  []*line   // one for each tenant that waits, in turn
		passed time.Time // when a higher priority first went ahead, since its own last turn
	}
	issued int
	// yielding counts the holders that have been asked to give way, and have yet to.
	yielding int
	lease    *lease // sets its size, if it is shared and in use
}

// free reports whether it can hand out a slot now.
func (p *pool) free() bool {
	return p.used < p.size && (p.lease == nil || time.Now().Before(p.lease.expires))
}

type line struct {
	tenant  string
	tickets []*Ticket
}

func (l *line) Len() int { return len(l.tickets) }

func (l *line) Less(i, j int) bool {
	a, b := l.tickets[i], l.tickets[j]
	return a.due.Before(b.due) || a.due.Equal(b.due) && a.number < b.number
}

func (l *line) Swap(i, j int) {
	l.tickets[i], l.tickets[j] = l.tickets[j], l.tickets[i]
	l.tickets[i].index, l.tickets[j].index = i, j
}

func (l *line) Push(t any) {
	t.(*Ticket).index, l.tickets = len(l.tickets), append(l.tickets, t.(*Ticket))
}

func (l *line) Pop() any {
	t := l.tickets[len(l.tickets)-1]
	l.tickets = l.tickets[:len(l.tickets)-1]
	return t
}

// Queue asks for one of a resource's slots. Notify is called, and must not block, when the ticket has it.
func (s *Scheduler) Queue(r Resource, c Claim, notify func()) *Ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, now := &s.gate(r).pool, time.Now()
	if s.store == nil || r.Key == Running {
		p.size = r.Slots
	} else if !s.stopped {
		s.ask(r, p)
	}
	p.issued++
	t := &Ticket{Key: r.Key, s: s, pool: p, notify: notify, number: p.issued, due: c.StartBy}
	t.class = max(0, slices.Index(journal.Priorities, c.Priority))
	if t.granted = p.free() && p.waiting == 0; t.granted {
		p.used++
		return t
	}
	if t.due.IsZero() {
		t.due = now.Add(usualSlack)
	}
	t.due = t.due.Add(-time.Duration(min(c.Ahead, 5)) * boost)
	class := &p.classes[t.class]
	if len(class.lines) == 0 {
		class.passed = time.Time{}
	}
	i := slices.IndexFunc(class.lines, func(l *line) bool { return l.tenant == c.Tenant })
	if i < 0 {
		i, class.lines = len(class.lines), append(class.lines, &line{tenant: c.Tenant})
	}
	t.line = class.lines[i]
	heap.Push(t.line, t)
	p.waiting++
	return t
}

// Waiting returns how many tickets wait for a resource.
func (s *Scheduler) Waiting(r Resource) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gate(r).pool.waiting
}

// Granted reports whether the ticket has its slot.
func (t *Ticket) Granted() bool {
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	return t.granted
}

// Yield reports whether the holder should give up its slot to a higher priority.
// It says so to no more holders than there are such tickets waiting.
func (t *Ticket) Yield() bool {
	if t == nil || t.class == 0 {
		return false
	}
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	urgent := 0
	for _, class := range t.pool.classes[:t.class] {
		for _, l := range class.lines {
			urgent += l.Len()
		}
	}
	if urgent <= t.pool.yielding || !t.granted || time.Now().Before(t.keep) {
		return false
	}
	t.pool.yielding++
	return true
}

// Release gives up the slot, or the place in the queue. It may be called again, and on nil.
func (t *Ticket) Release() {
	if t == nil {
		return
	}
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	p := t.pool
	if t.line != nil {
		p.remove(t)
	} else if t.granted {
		t.granted, p.used, p.yielding = false, p.used-1, max(0, p.yielding-1)
		if p.lease != nil && p.used >= p.size { // another worker is owed this slot
			p.lease.hurry()
		}
	}
	p.fill()
}

// fill hands the free slots to those who wait.
func (p *pool) fill() {
	for p.waiting > 0 && p.free() {
		next := p.next(time.Now())
		p.remove(next)
		next.granted = true
		p.used++
		next.notify()
	}
}

// next picks the ticket whose turn it is. Only time spent behind a higher priority
// counts as ageing, or slow calls would give every turn to the lowest.
func (p *pool) next(now time.Time) *Ticket {
	pick, aged := -1, false
	for i, class := range p.classes {
		switch {
		case len(class.lines) == 0:
		case pick < 0:
			pick = i
		case !class.passed.IsZero() && now.Sub(class.passed) >= ageing && (!aged || class.passed.Before(p.classes[pick].passed)):
			pick, aged = i, true
		}
	}
	for i := pick + 1; i < len(p.classes) && !aged; i++ {
		if p.classes[i].passed.IsZero() {
			p.classes[i].passed = now
		}
	}
	class := &p.classes[pick]
	first := class.lines[0]
	class.lines, class.passed = append(class.lines[1:], first), time.Time{}
	if aged {
		first.tickets[0].keep = now.Add(ageing)
	}
	return first.tickets[0]
}

func (p *pool) remove(t *Ticket) {
	heap.Remove(t.line, t.index)
	if class := &p.classes[t.class]; t.line.Len() == 0 {
		class.lines = slices.DeleteFunc(class.lines, func(l *line) bool { return l == t.line })
	}
	t.line = nil
	p.waiting--
}
