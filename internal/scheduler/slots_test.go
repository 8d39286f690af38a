package scheduler

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentos/agentos/journal"
)

var (
	one          = Resource{Key: "one", Slots: 1}
	interactive  = Claim{Priority: journal.Interactive}
	batch        = Claim{Priority: journal.Batch}
	housekeeping = Claim{Priority: journal.Housekeeping}
)

// served queues a claim for each letter behind a taken slot, and returns the
// letters in the order of their turns, each of which lasts for hold.
func served(letters string, claims map[rune]Claim, hold time.Duration) string {
	s := New(nil)
	holder := s.Queue(one, Claim{}, nil)
	var order strings.Builder
	for _, letter := range letters {
		var t *Ticket
		t = s.Queue(one, claims[letter], func() { holder = t; order.WriteRune(letter) })
	}
	for range letters {
		time.Sleep(hold)
		holder.Release()
	}
	return order.String()
}

func TestWhoseTurnItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			name, queued, want string
			hold               time.Duration
		}{
			{"by priority, and interactive by default", "hbi-bi", "i-ibbh", 0},
			{"a batch ages", "bbiiiiiiii", "iiibiiibii", 4 * time.Second},
			{"slow calls starve no priority", "hhhbbbiiii", "ibhibhibhi", time.Minute},
			{"tenants in turn", "xxxxyyz", "xyzxyxx", 0},
			{"earliest deadline", "3-21", "12-3", 0},
			{"a deadline does not outrank a priority", "Bi", "iB", 0},
			{"the critical path", "-pP", "Pp-", 0},
		} {
			now := time.Now()
			got := served(c.queued, map[rune]Claim{
				'i': interactive, 'b': batch, 'h': housekeeping, 'B': {Priority: journal.Batch, StartBy: now},
				'x': {Tenant: "x"}, 'y': {Tenant: "y"}, 'z': {Tenant: "z"},
				'1': {StartBy: now.Add(time.Second)}, '2': {StartBy: now.Add(time.Minute)}, '3': {StartBy: now.Add(time.Hour)},
				'p': {Ahead: 1}, 'P': {Ahead: 3},
			}, c.hold)
			if got != c.want {
				t.Errorf("%s: %s were served as %s, not %s", c.name, c.queued, got, c.want)
			}
		}
	})
}

func TestATicketIsGivenUpOnlyOnce(t *testing.T) {
	s := New(nil)
	holder, leaver := s.Queue(one, batch, nil), s.Queue(one, batch, nil)
	second, third := s.Queue(one, batch, func() {}), s.Queue(one, batch, nil)
	for _, ticket := range []*Ticket{leaver, leaver, holder, holder} {
		ticket.Release()
	}
	if leaver.Granted() || !second.Granted() || third.Granted() || s.Waiting(one) != 1 {
		t.Errorf("granted %v, %v and %v, and %d wait", leaver.Granted(), second.Granted(), third.Granted(), s.Waiting(one))
	}
}

func TestNoMoreYieldThanAreNeeded(t *testing.T) {
	s, three := New(nil), Resource{Key: "three", Slots: 3}
	urgent, first, second := s.Queue(three, interactive, nil), s.Queue(three, batch, nil), s.Queue(three, batch, nil)
	equal := s.Queue(three, batch, nil)
	if first.Yield() {
		t.Error("yielded to its own priority")
	}
	newcomer := s.Queue(three, interactive, func() {})
	if urgent.Yield() || equal.Yield() || !first.Yield() || second.Yield() {
		t.Error("the first batch holder to ask must yield, and no other")
	}
	if first.Release(); !newcomer.Granted() || second.Yield() {
		t.Error("the slot must go to the newcomer, and that be the end of it")
	}
}

func TestATurnWonByAgeingIsKeptForATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(nil)
		queue := func(c Claim) *Ticket { return s.Queue(one, c, func() {}) }
		first, old, second := queue(interactive), queue(batch), queue(interactive)
		queue(interactive)
		first.Release()
		time.Sleep(ageing)
		if second.Release(); !old.Granted() || old.Yield() {
			t.Fatal("it lost its turn before it could use it")
		}
		if time.Sleep(ageing); !old.Yield() {
			t.Error("it keeps its turn for ever")
		}
	})
}
