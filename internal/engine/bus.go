package engine

import (
	"slices"
	"sync"

	"github.com/agentos/agentos/journal"
)

// The bus tells a run's readers when the journal has more. It holds no event, so a slow reader slows nobody.
type bus struct {
	mu   sync.Mutex
	subs map[string][]*subscription
}

type subscription struct {
	run    string
	signal chan struct{}
}

func (b *bus) subscribe(run string) *subscription {
	s := &subscription{run: run, signal: make(chan struct{}, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subs[run] = append(b.subs[run], s)
	return s
}

func (b *bus) unsubscribe(s *subscription) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subs[s.run] = slices.DeleteFunc(b.subs[s.run], func(other *subscription) bool { return other == s })
	if len(b.subs[s.run]) == 0 {
		delete(b.subs, s.run)
	}
}

func (b *bus) changed(c journal.Change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.subs[c.Run] {
		signal(s.signal)
	}
}
