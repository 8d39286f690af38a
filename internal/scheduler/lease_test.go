package scheduler

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/agentos/agentos/journal"
)

func TestSlotsAreSharedFairlyAndNeverExceeded(t *testing.T) {
	for _, limit := range []int{1, 2, 7} {
		inCluster(t, 3, time.Millisecond, func(t *testing.T, c *cluster) {
			r := Resource{Key: "model", Slots: limit}
			var mu sync.Mutex
			var flying, most, all int
			calls, end := map[*node]int{}, time.Now().Add(10*time.Second)
			c.crowd(8, time.Until(end), func(n *node, _ string) {
				defer await(n.Scheduler, r).Release()
				mu.Lock()
				if flying++; time.Now().Before(end) {
					calls[n]++
					all++
				}
				most = max(most, flying)
				mu.Unlock()
				c.pause(40 * time.Millisecond)
				mu.Lock()
				flying--
				mu.Unlock()
			})
			if most != limit || all < limit*500*8/10 || c.swaps.Load() > 200 {
				t.Errorf("with %d slots, %d flew at once, and %d calls took %d swaps", limit, most, all, c.swaps.Load())
			}
			for _, n := range c.nodes {
				if calls[n] < all/4 {
					t.Errorf("with %d slots, node %s made %d of %d calls", limit, n.name, calls[n], all)
				}
			}
			time.Sleep(3 * poll)
			trips := c.trips.Load()
			if time.Sleep(time.Hour); c.trips.Load() != trips {
				t.Error("idle nodes use the store")
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			for key, value := range c.records {
				if value != "" {
					t.Errorf("%s is left with %s", key, value)
				}
			}
		})
	}
}

func TestAShareIsWhatOthersLeave(t *testing.T) {
	for _, c := range []struct {
		line []stake
		want []int
	}{
		{[]stake{{Wanted: 10}, {Wanted: 10}, {Wanted: 10}}, []int{4, 3, 3}},
		{[]stake{{Wanted: 1}, {Wanted: 10}, {Wanted: 10}}, []int{1, 5, 4}},
		{[]stake{{Wanted: 2}, {Wanted: 3}}, []int{2, 3}},
		{[]stake{{Wanted: 10}, {Wanted: 10, Held: 8}}, []int{2, 5}},
		{[]stake{{Wanted: 1}, {Held: 12}}, []int{0, 0}},
	} {
		for i, want := range c.want {
			if got := (&roster{Line: c.line}).share(i, 10); got != want {
				t.Errorf("%d of %v may hold %d, not %d", i, c.line, got, want)
			}
		}
	}
}

// granted reports whether a ticket has its slot, after time enough to get it.
func granted(t *Ticket) bool {
	time.Sleep(tenure + 4*poll)
	return t.Granted()
}

func TestANodeThatIsCutOffGrantsNothingAndLosesItsSlotsOnceDead(t *testing.T) {
	inCluster(t, 2, time.Millisecond, func(t *testing.T, c *cluster) {
		lost, other := c.nodes[0], c.nodes[1]
		holder := await(lost.Scheduler, one)
		lost.cut.Store(true)
		next, rival := lost.queue(one), other.queue(one)
		time.Sleep(term)
		if holder.Release(); granted(next) || granted(rival) {
			t.Fatal("the slot is neither's: one cannot confirm it, and lives")
		}
		if lost.dead.Store(true); !granted(rival) {
			t.Fatal("a dead worker keeps its slot")
		}
		lost.cut.Store(false)
		if rival.Release(); granted(next) {
			t.Fatal("a worker that counts as dead has taken a slot")
		}
		rival = await(other.Scheduler, one)
		if lost.dead.Store(false); granted(next) {
			t.Fatal("it has come back, and uses the slot that it lost")
		}
		if rival.Release(); !granted(next) {
			t.Error("it never gets a slot again")
		}
	})
}

func TestASwapThatSeemedToFailCannotLandLater(t *testing.T) {
	inCluster(t, 2, 0, func(t *testing.T, c *cluster) {
		n, late := c.nodes[0], make(chan func() error, 1)
		holder := await(n.Scheduler, one)
		n.late.Store(&late)
		holder.Release()
		land := <-late // it would give the slot back
		await(n.Scheduler, one)
		if err := land(); !errors.Is(err, journal.ErrConflict) || granted(c.nodes[1].queue(one)) {
			t.Errorf("the slot is given away while in use: %v", err)
		}
	})
}

func TestStopGivesBackIdleSlotsAndThenTheRest(t *testing.T) {
	inCluster(t, 2, time.Millisecond, func(t *testing.T, c *cluster) {
		leaver, other, two := c.nodes[0], c.nodes[1], Resource{Key: "two", Slots: 2}
		busy := await(leaver.Scheduler, two)
		await(leaver.Scheduler, two).Release()
		leaver.Stop()
		first, second := other.queue(two), other.queue(two)
		if time.Sleep(poll / 5); !first.Granted() || granted(second) {
			t.Fatal("only the idle slot must be free, and at once")
		}
		if busy.Release(); !granted(second) {
			t.Error("the other was not given back")
		}
	})
}

func TestTheRoomToRunIsNotShared(t *testing.T) {
	inCluster(t, 2, 0, func(t *testing.T, c *cluster) {
		for _, n := range c.nodes {
			if !n.queue(Resource{Key: Running, Slots: 1}).Granted() || c.trips.Load() > 0 {
				t.Error("it must be granted at once, without the store")
			}
		}
	})
}
