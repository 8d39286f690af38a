package agentos_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/workflow"
)

// A gauge counts the calls that are in flight.
type gauge struct {
	mu                 sync.Mutex
	now, peak, refused int
	busy               time.Duration
	inputs             []string // of the calls that it took, in order
}

// hold occupies the gauge for a time, unless it has a capacity and that is used up.
func (g *gauge) hold(input string, d time.Duration, capacity int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if capacity > 0 && g.now == capacity {
		g.refused++
		return false
	}
	g.now++
	g.peak, g.busy, g.inputs = max(g.peak, g.now), g.busy+d, append(g.inputs, input)
	g.mu.Unlock()
	time.Sleep(d)
	g.mu.Lock()
	g.now--
	return true
}

// A slotted model has each task call act so many times, and refuses a request when it is full.
type slotted struct {
	gauge
	slots, declared, rounds int
	takes                   time.Duration
	asked                   func(input string)
}

func (m *slotted) Info() model.Info                     { return model.Info{Name: "slotted", Concurrency: m.declared} }
func (m *slotted) Open(model.Prompt) model.Conversation { return m }

func (m *slotted) Next(_ context.Context, history []model.Message, _ func(model.Delta)) (model.Reply, error) {
	if m.asked != nil {
		m.asked(history[0].Text)
	}
	if !m.hold(history[0].Text, m.takes, m.slots) {
		return model.Reply{}, &model.Error{Kind: model.RateLimit, Status: 429, Message: "full"}
	}
	if len(history)/2 < m.rounds {
		return call("act", `{}`)
	}
	return say("done")
}

func TestLimitsOnConcurrencyAreReachedAndNeverPassed(t *testing.T) {
	for name, c := range map[string]struct{ model, tool, running, wantModel, wantTool int }{
		"none":         {wantModel: 20, wantTool: 20},
		"a model's":    {model: 3, wantModel: 3, wantTool: 20},
		"a tool's":     {tool: 2, wantModel: 20, wantTool: 2},
		"both":         {model: 3, tool: 2, wantModel: 3, wantTool: 2},
		"the process'": {running: 4, wantModel: 4, wantTool: 4},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var tools gauge
				tl := act(tool.Idempotent, func(context.Context) (string, error) { return fmt.Sprint(tools.hold("", time.Minute, 0)), nil })
				tl.Concurrency = c.tool
				cfg, m := with(tl), &slotted{declared: c.model, rounds: 2, takes: time.Second}
				cfg.MaxRunning = c.running
				states := crowd(t, agentostest.New(t, cfg, m), 20)
				if states[journal.Completed] != 20 || m.peak != c.wantModel || tools.peak != c.wantTool || len(m.inputs) != 60 || len(tools.inputs) != 40 {
					t.Errorf("the tasks are %v after %d model calls, %d at once, and %d tool calls, %d at once", states, len(m.inputs), m.peak, len(tools.inputs), tools.peak)
				}
			})
		})
	}
}

// A queue starts runs one after another, each once the last has got as far as it can.
type queue struct {
	*agentostest.Harness
	t    *testing.T
	runs []*agentos.Run
}

func (q *queue) add(name, input string, options ...agentos.Option) *agentos.Run {
	run := must(q.Start(q.t.Context(), name, input, options...))
	q.runs = append(q.runs, run)
	synctest.Wait()
	return run
}

// expect waits for the runs, and checks whose calls the model took.
func (q *queue) expect(m *slotted, want ...string) {
	q.t.Helper()
	for _, run := range q.runs {
		must(run.Wait(q.t.Context()))
	}
	if !slices.Equal(m.inputs, want) {
		q.t.Errorf("the model took %v, not %v", m.inputs, want)
	}
}

var inBatch = agentos.WithPriority(journal.Batch)

func TestAModelAndTheRoomToRunGoToTheMostUrgent(t *testing.T) {
	for _, c := range []struct{ model, running int }{{model: 1}, {running: 1}} {
		synctest.Test(t, func(t *testing.T) {
			cfg, m := with(act(tool.Read, ok)), &slotted{declared: c.model, takes: time.Second}
			cfg.MaxRunning = c.running
			q := queue{Harness: agentostest.New(t, cfg, m), t: t}
			q.add("a", "first")
			q.add("a", "chore", agentos.WithPriority(journal.Housekeeping))
			q.add("a", "batch", inBatch)
			q.add("a", "due", inBatch, agentos.WithDeadline(time.Now().Add(time.Minute)))
			q.add("a", "neighbour", inBatch, agentos.WithTenant("other"))
			cancelled := q.add("a", "cancelled")
			q.add("a", "urgent")
			q.Wait(q.Cancel(t.Context(), cancelled.ID)).Expect(journal.Cancelled)
			q.expect(m, "first", "urgent", "due", "neighbour", "batch", "chore")
		})
	}
}

func TestABatchTaskYieldsBetweenStepsAndRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, m := with(act(tool.Read, ok)), &slotted{rounds: 2, takes: time.Second}
		cfg.MaxRunning = 1
		q := queue{Harness: agentostest.New(t, cfg, m), t: t}
		q.add("a", "batch", inBatch)
		q.add("a", "urgent")
		q.expect(m, "batch", "urgent", "urgent", "urgent", "batch", "batch")
	})
}

func TestTheCriticalPathGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, m := with(act(tool.Read, ok)), &slotted{declared: 1, takes: time.Second}
		cfg.Workflows = []agentos.Workflow{{Name: "w", Plan: workflow.Plan(
			workflow.Agent("head", "a", "head"), workflow.Agent("tail", "a", "tail").After("head"),
		)}}
		q := queue{Harness: agentostest.New(t, cfg, m), t: t}
		q.add("a", "first")
		q.add("a", "alone")
		q.add("w", "go")
		q.expect(m, "first", "head", "alone", "tail")
	})
}

func TestAFullQueueRefusesARunAndRecordsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, m := with(act(tool.Read, ok)), &slotted{takes: time.Second}
		cfg.MaxRunning, cfg.MaxQueued = 1, 1
		q := queue{Harness: agentostest.New(t, cfg, m), t: t}
		q.add("a", "running")
		q.add("a", "queued")
		if _, err := q.Start(t.Context(), "a", "refused", agentos.WithKey("k")); !errors.Is(err, agentos.ErrFull) {
			t.Fatalf("got %v", err)
		}
		q.expect(m, "running", "queued")
		if tasks := sql(t, q.Harness, "UPDATE tasks SET id = id"); tasks != 2 {
			t.Errorf("%d tasks are on record", tasks)
		}
		q.add("a", "again", agentos.WithKey("k"))
		q.expect(m, "running", "queued", "again")
	})
}

func TestAFanOutQueuesForRoomAndSurvivesARestart(t *testing.T) {
	for _, want := range []journal.State{journal.Completed, journal.Cancelled} {
		synctest.Test(t, func(t *testing.T) {
			cfg, m := with(act(tool.Read, ok)), &slotted{declared: 1, takes: time.Second}
			cfg.MaxRunning = 2
			cfg.Workflows = []agentos.Workflow{{Name: "w", Plan: workflow.Plan(workflow.Agent("each", "a", "{{ item }}").ForEach(`input.split("")`))}}
			q := queue{Harness: agentostest.New(t, cfg, m), t: t}
			id, calls := q.add("w", "abcdef").ID, 1
			if want == journal.Cancelled {
				q.Wait(q.Cancel(t.Context(), id)).Expect(want)
			} else {
				q.Restart()
				q.Wait(q.Resume(t.Context(), id)).Expect(want)
				calls = 6
			}
			if len(m.inputs) != calls || m.peak != 1 {
				t.Errorf("%s after calls for %v, %d at once", want, m.inputs, m.peak)
			}
		})
	}
}

func TestAPausedTaskKeepsNoSlotThatItWillNotUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sleeper := func(name string, d time.Duration) tool.Tool {
			return tool.Func(name, "", tool.Read, func(context.Context, struct{}) (string, error) { time.Sleep(d); return "ok", nil })
		}
		scarce := sleeper("act", time.Second)
		scarce.Concurrency = 1
		cfg := with(scarce, sleeper("slow", time.Minute))
		cfg.Agents = append(cfg.Agents, cfg.Agents[0])
		cfg.Agents[0].Model = callOnce
		cfg.Agents[1].Name, cfg.Agents[1].Model = "both", script.New(script.Call("slow", `{}`).And("act", `{}`))
		q, began := queue{Harness: agentostest.New(t, cfg, nil), t: t}, time.Now()
		q.add("a", "go")
		paused, last := q.add("both", "go"), q.add("a", "go")
		must(q.Pause(t.Context(), paused.ID))
		if must(last.Wait(t.Context())); time.Since(began) > 3*time.Second {
			t.Errorf("the task behind it took %s", time.Since(began))
		}
		must(paused.Wait(t.Context()))
	})
}

func TestOfTwoWithOneDeadlineTheOneThatHasTakenLongerGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, m := with(act(tool.Read, ok)), &slotted{declared: 1, takes: time.Second}
		cfg.Agents = append(cfg.Agents, agentos.Agent{Name: "long"})
		q := queue{Harness: agentostest.New(t, cfg, m), t: t}
		q.Run("a", "quick")
		m.takes = time.Minute
		q.Run("long", "slow")
		due := agentos.WithDeadline(time.Now().Add(time.Hour))
		q.add("a", "first")
		q.add("a", "quick again", due)
		q.add("long", "slow again", due)
		q.expect(m, "quick", "slow", "first", "slow again", "quick again")
	})
}
