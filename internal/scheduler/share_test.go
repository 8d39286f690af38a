package scheduler

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
)

// onDisk returns three schedulers, each with its own store on one folder.
func onDisk(tb testing.TB) (nodes []*Scheduler, stores []journal.Store) {
	dir := tb.TempDir()
	for range 3 {
		store, err := sqlite.Open(dir)
		if err != nil {
			tb.Fatal(err)
		}
		s := New(func(string) {})
		s.Share(store)
		tb.Cleanup(func() { s.Stop(); store.Close() })
		nodes, stores = append(nodes, s), append(stores, store)
	}
	return nodes, stores
}

// spread makes some calls, from 32 callers on each node.
func spread(nodes []*Scheduler, calls int, call func(s *Scheduler, task string)) {
	callers := 32 * len(nodes)
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			for n := i; n < calls; n += callers {
				call(nodes[i%len(nodes)], strconv.Itoa(i))
			}
		})
	}
	wg.Wait()
}

func TestLimitsHoldOnARealStore(t *testing.T) {
	nodes, stores := onDisk(t)
	r := rated(100, time.Hour)
	r.Slots = 4
	var flying, admitted atomic.Int64
	spread(nodes, 400, func(s *Scheduler, task string) {
		defer await(s, r).Release()
		defer flying.Add(-1)
		if n := flying.Add(1); n > 4 {
			t.Errorf("%d fly at once", n)
		}
		if i, _ := s.Admit(task, r); i == 0 {
			admitted.Add(1)
		}
	})
	if admitted.Load() != 100 {
		t.Errorf("%d were admitted", admitted.Load())
	}
	await(nodes[0], one)
	stores[0].Close()
	await(nodes[1], one).Release() // returns once the dead worker's slot is freed
}

func BenchmarkShared(b *testing.B) {
	admit := func(r Resource) func(*Scheduler, string) {
		return func(s *Scheduler, task string) {
			if i, _ := s.Admit(task, r); i < 0 {
				b.Error("a call was held")
			}
			s.Succeeded(r)
		}
	}
	for _, c := range []struct {
		name string
		call func(*Scheduler, string)
	}{
		{"no limit", admit(unlimited)},
		{"rate", admit(rated(1e9, time.Second))},
		{"12 slots for 1 ms each", func(s *Scheduler, _ string) {
			defer await(s, Resource{Key: "twelve", Slots: 12}).Release()
			time.Sleep(time.Millisecond)
		}},
		{"12 slots", func(s *Scheduler, _ string) { await(s, Resource{Key: "twelve", Slots: 12}).Release() }},
	} {
		b.Run(c.name, func(b *testing.B) {
			nodes, _ := onDisk(b)
			b.ResetTimer()
			spread(nodes, b.N, c.call)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "admissions/s")
		})
	}
}
