package scheduler

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentos/agentos/journal"
)

// A cluster is some schedulers and their store, which is in memory.
type cluster struct {
	nodes                    []*node
	trips, swaps, collisions atomic.Int64

	mu      sync.Mutex
	random  *rand.Rand
	lag     time.Duration // the longest way to the store, or back
	records map[[2]string]string
}

// A node is a scheduler, and the store as that sees it.
type node struct {
	*Scheduler
	c         *cluster
	name      string
	cut, dead atomic.Bool
	// late, if set, makes the next swap fail, and is sent the means to land it after all.
	late  atomic.Pointer[chan func() error]
	woken chan string
}

// inCluster runs a test on a fake clock, with several seeds.
func inCluster(t *testing.T, nodes int, lag time.Duration, test func(*testing.T, *cluster)) {
	t.Helper()
	for seed := range uint64(3) {
		synctest.Test(t, func(t *testing.T) {
			t.Log("seed", seed)
			c := &cluster{random: rand.New(rand.NewPCG(seed, 0)), lag: lag, records: map[[2]string]string{}}
			for range nodes {
				c.join(t)
			}
			test(t, c)
		})
	}
}

func (c *cluster) join(t *testing.T) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := &node{c: c, name: strconv.Itoa(len(c.nodes)), woken: make(chan string, 10000)}
	n.Scheduler = New(func(task string) { n.woken <- task })
	n.Share(n)
	c.nodes = append(c.nodes, n)
	t.Cleanup(func() {
		n.cut.Store(true)
		n.Stop()
		time.Sleep(time.Second) // for what is on its way to the store
	})
	return n
}

// pause sleeps for up to some time.
func (c *cluster) pause(most time.Duration) {
	c.mu.Lock()
	d := time.Duration(c.random.Int64N(int64(most) + 1))
	c.mu.Unlock()
	time.Sleep(d)
}

// crowd has some callers on each node do something again and again, for a time.
func (c *cluster) crowd(callers int, span time.Duration, do func(n *node, task string)) {
	var wg sync.WaitGroup
	end := time.Now().Add(span)
	for _, n := range c.nodes {
		for i := range callers {
			wg.Go(func() {
				for time.Now().Before(end) {
					do(n, n.name+"-"+strconv.Itoa(i))
				}
			})
		}
	}
	wg.Wait()
}

var errCut = errors.New("the store cannot be reached")

func (n *node) trip(do func() error) error {
	n.c.trips.Add(1)
	if n.c.pause(n.c.lag); n.cut.Load() {
		return errCut
	}
	defer n.c.pause(n.c.lag)
	n.c.mu.Lock()
	defer n.c.mu.Unlock()
	return do()
}

func (n *node) Records(_ context.Context, kind, name string) (found []journal.Record, _ error) {
	err := n.trip(func() error {
		if value := n.c.records[[2]string{kind, name}]; value != "" {
			found = []journal.Record{{Kind: kind, Name: name, Value: value}}
		}
		return nil
	})
	return found, err
}

func (n *node) Replace(ctx context.Context, r journal.Record, old string) error {
	if late := n.late.Swap(nil); late != nil {
		*late <- func() error { return n.Replace(ctx, r, old) }
		return errCut
	}
	return n.trip(func() error {
		key := [2]string{r.Kind, r.Name}
		if n.c.records[key] != old {
			n.c.collisions.Add(1)
			return journal.ErrConflict
		}
		n.c.swaps.Add(1)
		n.c.records[key] = r.Value
		return nil
	})
}

func (n *node) Worker(context.Context) (string, error) { return n.name, nil }

func (n *node) Alive(_ context.Context, worker string) (alive bool, _ error) {
	err := n.trip(func() error {
		i, err := strconv.Atoi(worker)
		alive = !n.c.nodes[i].dead.Load()
		return err
	})
	return alive, err
}

func (n *node) admits(r Resource) bool {
	i, _ := n.Admit("task of "+n.name, r)
	return i == 0
}

func (n *node) queue(r Resource) *Ticket { return n.Queue(r, Claim{}, func() {}) }

// await returns one of a resource's slots, once it has that.
func await(s *Scheduler, r Resource) *Ticket {
	granted := make(chan struct{})
	t := s.Queue(r, Claim{}, func() { close(granted) })
	if !t.Granted() {
		<-granted
	}
	return t
}
