package scheduler

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentos/agentos/tool"
)

func rated(calls int, per time.Duration) Resource {
	return Resource{Key: "model at https://user:secret@host", Rate: tool.Rate{Calls: calls, Per: per}}
}

var unlimited = Resource{Key: "unlimited"}

func TestARateHoldsOverEveryStretchOfTime(t *testing.T) {
	for _, r := range []Resource{rated(1, time.Second), rated(7, time.Second), rated(200, time.Second)} {
		inCluster(t, 3, time.Millisecond, func(t *testing.T, c *cluster) {
			var mu sync.Mutex
			var asked, answered []time.Time
			c.crowd(5, 5*time.Second, func(n *node, task string) {
				c.pause(40 * time.Millisecond)
				began := time.Now()
				if i, _ := n.Admit(task, r); i == 0 {
					mu.Lock()
					defer mu.Unlock()
					asked, answered = append(asked, began), append(answered, time.Now())
				}
			})
			slices.SortFunc(asked, time.Time.Compare)
			for i, at := range answered[min(r.Rate.Calls, len(answered)):] {
				if took := at.Sub(asked[i]); took < r.Rate.Per {
					t.Fatalf("%d calls within %s", r.Rate.Calls+1, took)
				}
			}
			if len(asked) < r.Rate.Calls*9/2 {
				t.Errorf("only %d calls in 5 s, at %d a second", len(asked), r.Rate.Calls)
			}
		})
	}
}

func TestAHighRateTakesFewSwapsOfASmallRecord(t *testing.T) {
	inCluster(t, 3, time.Millisecond, func(t *testing.T, c *cluster) {
		r, calls := rated(10000, time.Minute), new(atomic.Int64)
		for range 50 {
			c.crowd(80, 1, func(n *node, task string) {
				if i, _ := n.Admit(task, r); i == 0 {
					calls.Add(1)
				}
				time.Sleep(time.Second)
			})
		}
		if trips := c.trips.Load(); calls.Load() != 10000 || trips > 2000 {
			t.Errorf("%d calls took %d trips to the store, with %d conflicts", calls.Load(), trips, c.collisions.Load())
		}
		c.crowd(1, 2*time.Minute, func(n *node, _ string) {
			n.admits(r)
			time.Sleep(time.Second)
		})
		c.mu.Lock()
		defer c.mu.Unlock()
		for key, value := range c.records {
			if len(value) > 4000 || strings.Contains(key[1]+value, "secret") {
				t.Errorf("%s holds %d bytes: %s", key, len(value), value)
			}
		}
	})
}

func TestNoCallStartsWithoutTheStore(t *testing.T) {
	inCluster(t, 1, time.Millisecond, func(t *testing.T, c *cluster) {
		n, r := c.nodes[0], rated(100, time.Second)
		n.admits(r)
		n.cut.Store(true)
		before := c.trips.Load()
		for range 300 {
			if i, until := n.Admit("held", r); i == 0 || !until.After(time.Now()) {
				t.Fatalf("got %d, until %s", i, until)
			}
			time.Sleep(10 * time.Millisecond)
		}
		if trips := c.trips.Load() - before; trips > 5 || len(n.woken) > 0 {
			t.Errorf("%d trips to the store, and %d were woken", trips, len(n.woken))
		}
		n.cut.Store(false)
		if <-n.woken != "held" || !n.admits(r) {
			t.Error("it must be woken and let through once the store is back")
		}
	})
}

// trip opens a resource's breaker, by failures on every node.
func (c *cluster) trip(r Resource) (outage bool) {
	for i := range maxFailures {
		outage = c.nodes[i%len(c.nodes)].Failed(strconv.Itoa(i), r, 0)
	}
	return outage
}

func TestABreakerOpensProbesAndClosesForAll(t *testing.T) {
	inCluster(t, 3, time.Millisecond, func(t *testing.T, c *cluster) {
		if !c.trip(unlimited) || c.join(t).Available(unlimited) {
			t.Fatal("failures on several nodes are an outage, even to a process that has just begun")
		}
		time.Sleep(stale)
		var probes atomic.Int64
		c.crowd(3, 20*time.Second, func(n *node, task string) {
			if c.pause(100 * time.Millisecond); n.admits(unlimited) {
				probes.Add(1)
				n.Failed(task, unlimited, 0)
			}
		})
		if probes.Load() != 3 { // after 2, 6 and 14 s
			t.Errorf("%d probes", probes.Load())
		}
		c.nodes[0].Succeeded(unlimited)
		time.Sleep(2*stale + time.Second/10)
		for _, n := range c.nodes {
			if n.Holds("task of "+n.name) || !n.admits(unlimited) || !n.admits(unlimited) {
				t.Errorf("node %s still holds calls back", n.name)
			}
		}
	})
}

func TestARetryAfterReachesBusyNodesThatSeldomLook(t *testing.T) {
	inCluster(t, 2, time.Millisecond, func(t *testing.T, c *cluster) {
		c.crowd(4, 5*time.Second, func(n *node, _ string) {
			if time.Sleep(2 * time.Millisecond); !n.Available(unlimited) || !n.admits(unlimited) {
				t.Error("a call was held")
			}
			n.Succeeded(unlimited)
		})
		time.Sleep(time.Hour)
		if c.trips.Load() > 22 || c.swaps.Load() > 0 {
			t.Errorf("%d trips to the store, and %d swaps", c.trips.Load(), c.swaps.Load())
		}
		other := c.nodes[1]
		other.admits(unlimited)
		c.nodes[0].Failed("task", unlimited, time.Minute)
		end := time.Now().Add(time.Minute)
		time.Sleep(stale)
		other.Succeeded(unlimited) // a call that began earlier
		if other.admits(unlimited) {
			t.Fatal("the other node takes no notice")
		}
		if <-other.woken; time.Until(end).Abs() > 10*time.Millisecond || !other.admits(unlimited) {
			t.Errorf("woken %s from the end of the wait", time.Until(end))
		}
	})
}

// Each task is resumed on any node when its time is due, and the node that held it lets it go.
func TestHeldTasksDoNotAllAskAtEachOpening(t *testing.T) {
	inCluster(t, 3, 0, func(t *testing.T, c *cluster) {
		const tasks = 300
		r, began := rated(10, time.Second), time.Now()
		for range r.Rate.Calls { // so that it opens often, for one call at a time
			c.nodes[0].admits(r)
			time.Sleep(r.Rate.Per / 10)
		}
		var asks atomic.Int64
		var wg sync.WaitGroup
		for task := range tasks {
			wg.Go(func() {
				for hop := task; ; hop++ {
					n := c.nodes[hop%len(c.nodes)]
					asks.Add(1)
					i, until := n.Admit(strconv.Itoa(task), r)
					if i == 0 {
						return
					}
					time.Sleep(time.Until(until))
					c.pause(20 * time.Millisecond)
					n.Release(strconv.Itoa(task))
				}
			})
		}
		wg.Wait()
		if took := time.Since(began); asks.Load() > 5*tasks || took < 30*time.Second || took > 36*time.Second {
			t.Errorf("%d tasks asked %d times in %s", tasks, asks.Load(), took)
		}
		c.trip(unlimited)
		time.Sleep(stale)
		_, first := c.nodes[0].Admit("first", unlimited)
		if _, second := c.nodes[0].Admit("second", unlimited); second.Sub(first) != pace {
			t.Errorf("in an outage, two tasks are due %s apart", second.Sub(first))
		}
	})
}
