package agentos_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/workflow"
)

const (
	modelSlots = 8
	modelCall  = 200 * time.Millisecond
)

type addressed struct {
	*slotted
	address string
}

func (m addressed) Info() model.Info {
	info := m.slotted.Info()
	info.Address = m.address
	return info
}

// BenchmarkSlots runs 250 agents that each ask the model, call a tool and ask again.
func BenchmarkSlots(b *testing.B) {
	const agents = 250
	lengths := []time.Duration{10 * time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond, time.Second, 2 * time.Second}
	for _, c := range []struct {
		name     string
		declared int
		// addresses is how many models the runtime takes it for, each with a breaker of its own.
		addresses int
	}{{"scheduled", modelSlots, 1}, {"breaker-only", 0, 1}, {"uncoordinated", 0, agents}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				var calls atomic.Int64
				cfg := with(act(tool.Idempotent, func(context.Context) (string, error) {
					time.Sleep(lengths[int(calls.Add(1))%len(lengths)])
					return "ok", nil
				}))
				m := &slotted{slots: modelSlots, declared: c.declared, rounds: 1, takes: modelCall}
				cfg.Models = func(name string) (model.Model, error) { return addressed{m, name}, nil }
				cfg.Agents[0].Retries = 1000 // so that every agent finishes
				h, began := agentostest.New(b, cfg, m), time.Now()
				var runs []*agentos.Run
				for i := range agents {
					runs = append(runs, must(h.Start(b.Context(), "a", "go", agentos.WithModel(strconv.Itoa(i%c.addresses)))))
				}
				for _, run := range runs {
					completes(b, run)
				}
				makespan := time.Since(began).Seconds()
				// The calls fill this many rounds of the slots, the last perhaps in part.
				bound := float64((len(m.inputs)+modelSlots-1)/modelSlots) * modelCall.Seconds()
				b.ReportMetric(100*m.busy.Seconds()/modelSlots/makespan, "%busy")
				b.ReportMetric(float64(m.refused), "refusals")
				b.ReportMetric(makespan, "s-makespan")
				b.ReportMetric(makespan/bound, "x-bound")
			}
		})
	}
}

// BenchmarkInteractive times 25 tasks, from Start to their first model call, while over 1,000 batch tasks wait.
func BenchmarkInteractive(b *testing.B) {
	for b.Loop() {
		asked := make(chan time.Time, 1)
		m := &slotted{slots: modelSlots, declared: modelSlots, takes: modelCall, asked: func(input string) {
			if input == "urgent" {
				asked <- time.Now()
			}
		}}
		h, random := agentostest.New(b, with(act(tool.Read, ok)), m), rand.New(rand.NewPCG(1, 2))
		var delays []float64
		for started := 0; len(delays) < 25; {
			m.mu.Lock()
			served := len(m.inputs) - len(delays)
			m.mu.Unlock()
			for ; started-served < 1000+3*modelSlots; started++ {
				must(h.Start(b.Context(), "a", "go", inBatch))
			}
			time.Sleep(time.Duration(random.Int64N(int64(modelCall))))
			began := time.Now()
			must(h.Start(b.Context(), "a", "urgent"))
			delays = append(delays, (<-asked).Sub(began).Seconds()*1000)
		}
		slices.Sort(delays)
		b.ReportMetric(delays[len(delays)/2], "ms-median")
		b.ReportMetric(slices.Max(delays), "ms-worst")
		h.Restart() // stops the rest
	}
}

// BenchmarkFanOut runs one step for each item of a list, with a model that answers at once.
func BenchmarkFanOut(b *testing.B) {
	for _, children := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(children), func(b *testing.B) {
			for b.Loop() {
				cfg, m := with(act(tool.Read, ok)), new(slotted)
				cfg.Workflows = []agentos.Workflow{{Name: "w", Plan: workflow.Plan(workflow.Agent("each", "a", "{{ index }}").ForEach(`input.split(",")`))}}
				h := agentostest.New(b, cfg, m)
				peak, began := watchHeap(), time.Now()
				completes(b, must(h.Start(b.Context(), "w", strings.Repeat(",x", children)[1:])))
				took := time.Since(began)
				if b.ReportMetric(peak(), "MiB-peak-heap"); len(m.inputs) != children {
					b.Fatalf("%d children ran", len(m.inputs))
				}
				b.ReportMetric(took.Seconds(), "s")
				b.ReportMetric(float64(took.Microseconds())/float64(children), "µs/child")
			}
		})
	}
}

func completes(b *testing.B, run *agentos.Run) {
	if s := must(run.Wait(b.Context())); s.State != journal.Completed {
		b.Fatalf("run %s is %s: %s", s.ID, s.State, s.Reason)
	}
}

// watchHeap samples the heap, garbage included, until the function that it returns is asked for the peak in MiB.
func watchHeap() func() float64 {
	runtime.GC()
	result := make(chan float64)
	go func() {
		sample, peak := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, 0.0
		for {
			metrics.Read(sample)
			peak = max(peak, float64(sample[0].Value.Uint64())/(1<<20))
			select {
			case result <- peak:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-result }
}
