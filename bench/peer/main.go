//go:build linux

// Command peer is AgentOS as a peer in the side-by-side benchmark; see
// docs/benchmarks.md. It uses the public library with its default settings, apart
// from a step limit that fits the workload.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/postgres"
	"github.com/agentos/agentos/model/openai"
	"github.com/agentos/agentos/tool"
)

var (
	runs        = flag.Int("runs", 1, "how many runs to time")
	steps       = flag.Int("steps", 50, "tool calls in a run")
	concurrency = flag.Int("concurrency", 1, "runs at once")
	modelURL    = flag.String("model", "", "base URL of the scripted model")
	dir         = flag.String("dir", "", "state folder")
	budget      = flag.Int64("budget", 0, "tokens that all runs share for the day; 0 is no budget")
	profile     = flag.String("cpuprofile", "", "file for a CPU profile of the timed runs")
)

// warmupSteps is the length of the one untimed run that every peer makes.
const warmupSteps = 3

type report struct {
	Peer        string  `json:"peer"`
	Durable     string  `json:"durable"`
	Runs        int     `json:"runs"`
	Steps       int     `json:"steps"`
	Seconds     float64 `json:"seconds"`
	StepsPerS   float64 `json:"steps_per_s"`
	CPUPerStep  float64 `json:"cpu_ms_per_step"`
	PeakRSS     float64 `json:"peak_rss_mb"`
	StoredBytes int64   `json:"stored_bytes"`
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *modelURL == "" || *dir == "" {
		log.Fatal("-model and -dir are required")
	}
	r, err := measure(context.Background())
	if err == nil {
		err = json.MarshalWrite(os.Stdout, r)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println()
}

func measure(ctx context.Context) (r report, err error) {
	var calls atomic.Int64
	result := strings.Repeat("Each step is bounded, recoverable and recorded.\n", 22)[:1024]
	work := tool.Func("work", "Do one unit of work.", tool.Idempotent, func(context.Context, struct {
		N int `json:"n"`
	}) (string, error) {
		calls.Add(1)
		return result, nil
	})
	controls := agentos.Controls{Budgets: agentos.Budgets{Day: agentos.Amount{Tokens: *budget}}}
	var cluster agentos.Cluster
	if url := os.Getenv("AGENTOS_DATABASE"); url != "" {
		cluster.Open = func(ctx context.Context, home string) (journal.Cluster, error) { return postgres.Open(ctx, url, home) }
	}
	rt, err := agentos.Open(ctx, agentos.Config{Home: *dir, Cluster: cluster, Controls: controls, Agents: []agentos.Agent{{
		Name:  "worker",
		Model: openai.New(openai.Config{Model: "scripted", BaseURL: *modelURL}),
		Tools: []tool.Tool{work},
		Steps: max(*steps, warmupSteps) + 1,
	}}})
	if err != nil {
		return r, err
	}
	defer rt.Close()
	if err := runOnce(ctx, rt, "warmup", warmupSteps); err != nil {
		return r, err
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return r, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return r, err
		}
	}

	cpuBefore, _ := resources()
	began := time.Now()
	err = runAll(ctx, rt)
	elapsed := time.Since(began)
	cpuAfter, rss := resources()
	pprof.StopCPUProfile()

	total := *runs * *steps
	if n := int(calls.Load()) - warmupSteps; err == nil && n != total {
		err = fmt.Errorf("the tool ran %d times, not %d", n, total)
	}
	if err := errors.Join(err, rt.Close()); err != nil {
		return r, err
	}
	stored, err := size(*dir)
	return report{
		Peer: "agentos", Durable: "fsync", Runs: *runs, Steps: *steps,
		Seconds: elapsed.Seconds(), StepsPerS: float64(total) / elapsed.Seconds(),
		CPUPerStep: (cpuAfter - cpuBefore).Seconds() * 1000 / float64(total), PeakRSS: rss, StoredBytes: stored,
	}, err
}

func runAll(ctx context.Context, rt *agentos.Runtime) error {
	var wg sync.WaitGroup
	var started atomic.Int64
	errs := make([]error, *concurrency)
	for i := range errs {
		wg.Go(func() {
			for n := started.Add(1); n <= int64(*runs) && errs[i] == nil; n = started.Add(1) {
				errs[i] = runOnce(ctx, rt, fmt.Sprint("r", n), *steps)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func runOnce(ctx context.Context, rt *agentos.Runtime, name string, steps int) error {
	run, err := rt.Start(ctx, "worker", fmt.Sprintf("steps=%d run=%s", steps, name))
	if err != nil {
		return err
	}
	status, err := run.Wait(ctx)
	if err == nil && status.Text() != "done" {
		err = fmt.Errorf("run %s is %s: %s", name, status.State, status.Reason)
	}
	return err
}
