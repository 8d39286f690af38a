//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A gauge is something that must not grow.
type gauge struct {
	name string
	// slack is by how much it may, beyond a tenth.
	slack   float64
	read    func() float64
	samples []float64
}

func (s *site) gauges(pid int) []*gauge {
	after := func(text []byte, label string) (n float64) {
		_, rest, _ := strings.Cut(string(text), label)
		must(fmt.Sscan(rest, &n))
		return n
	}
	return []*gauge{
		{name: "resident MB", read: func() float64 {
			return after(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))), "VmRSS:") * 1024 / 1e6
		}},
		{name: "goroutines", slack: 5, read: func() float64 {
			_, metrics := s.try(http.MethodGet, "/metrics", nil)
			return after(metrics, "\nagentos_goroutines{} ")
		}},
		{name: "descriptors", slack: 5, read: func() float64 { return float64(len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))))) }},
		{name: "WAL MB", slack: 1, read: func() float64 { return float64(must(os.Stat(filepath.Join(s.home, "journal.db-wal"))).Size()) / 1e6 }},
	}
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// hour keeps one server under a steady load. It compares the last sixth of the time with the second, since the first warms up.
func hour() {
	const samples, sixth = 720, 120
	folder := emptied("hour")
	s := newSite(folder, fmt.Sprintf("retention: %ds\n", max(30, int(span.Seconds())/30)))
	defer s.close()
	server, random := s.open(), rand.New(rand.NewPCG(*seed, 0))
	var working sync.WaitGroup
	var runs atomic.Int64
	end, due := time.Now().Add(*span), time.Tick(time.Duration(float64(time.Second) / *rate))
	for i := range lanes {
		l := newLane(s, i, random)
		working.Go(func() {
			for (<-due).Before(end) {
				if j := l.work(); j.kind == branch {
					s.git("update-ref", "-d", "refs/heads/"+j.name)
				}
				runs.Add(1)
			}
		})
	}
	gauges, tick := s.gauges(server.Process.Pid), time.Tick(*span/samples)
	for n := 1; n <= samples; n++ {
		<-tick
		for _, g := range gauges {
			g.samples = append(g.samples, g.read())
		}
		if n%(sixth/2) == 0 {
			fmt.Printf("  %7s %6d runs", (*span / samples * time.Duration(n)).Round(time.Second), runs.Load())
			for _, g := range gauges {
				fmt.Printf(", %.1f %s", median(g.samples[n-sixth/2:]), g.name)
			}
			fmt.Printf(", %.1f journal MB\n", float64(must(os.Stat(filepath.Join(s.home, "journal.db"))).Size())/1e6)
		}
	}
	working.Wait()
	s.shut(server)
	fmt.Printf("  %d runs; the server and its tools took %.0f%% of a core\n", runs.Load(), 100*(server.ProcessState.UserTime()+server.ProcessState.SystemTime()).Seconds()/span.Seconds())
	var grown []string
	for _, g := range gauges {
		early, late := median(g.samples[sixth:2*sixth]), median(g.samples[samples-sixth:])
		fmt.Printf("  %-12s a median of %.1f early and %.1f late, and at most %.1f\n", g.name, early, late, slices.Max(g.samples))
		if late > 1.1*early+g.slack {
			grown = append(grown, g.name)
		}
	}
	if s.run(*binary, "audit"); len(grown) > 0 {
		violated("not flat: %s", strings.Join(grown, ", "))
	} else if want := *rate * span.Seconds(); float64(runs.Load()) < want/2 {
		violated("under half of the %.0f runs that were due have run", want)
	}
	check(os.RemoveAll(folder))
}
