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
)

// A provider is a model that takes a second, and fails as it is told to.
type provider struct {
	name  string
	fails func(since time.Duration) *model.Error
	began time.Time

	mu    sync.Mutex
	calls []time.Duration
}

func newProvider(name string, fails func(time.Duration) *model.Error) *provider {
	return &provider{name: name, fails: fails, began: time.Now()}
}

func (p *provider) Info() model.Info                     { return model.Info{Name: p.name} }
func (p *provider) Open(model.Prompt) model.Conversation { return p }

func (p *provider) Next(ctx context.Context, history []model.Message, stream func(model.Delta)) (model.Reply, error) {
	since := time.Since(p.began)
	p.mu.Lock()
	p.calls = append(p.calls, since)
	p.mu.Unlock()
	time.Sleep(time.Second)
	if err := p.fails(since); err != nil {
		return model.Reply{}, err
	}
	return script.New(script.Call("act", `{}`), script.Say(p.name)).Open(model.Prompt{}).Next(ctx, history, stream)
}

func until(end time.Duration, err model.Error) func(time.Duration) *model.Error {
	return func(since time.Duration) *model.Error {
		if since < end {
			return &err
		}
		return nil
	}
}

var (
	down  = model.Error{Kind: model.Unavailable, Status: 503, Message: "down"}
	never = until(0, down)
)

const forever = 1000 * time.Hour

func chain(t *testing.T, tl tool.Tool, models ...model.Model) *agentostest.Harness {
	cfg := with(tl)
	cfg.Agents[0].Model, cfg.Agents[0].Fallbacks = models[0], models[1:]
	return agentostest.New(t, cfg, nil)
}

// crowd runs n tasks at once, and counts the states that they stop in.
func crowd(t *testing.T, h *agentostest.Harness, n int) map[journal.State]int {
	var runs []*agentos.Run
	for range n {
		runs = append(runs, must(h.Start(t.Context(), "a", "go")))
	}
	states := map[journal.State]int{}
	for _, run := range runs {
		states[must(run.Wait(t.Context())).State]++
	}
	return states
}

func TestAThousandTasksOutlastAnOutage(t *testing.T) {
	for _, failure := range []model.Error{down, {Kind: model.RateLimit}, {Kind: model.RateLimit, RetryAfter: 5 * time.Second}} {
		if testing.Short() && failure != down {
			continue
		}
		synctest.Test(t, func(t *testing.T) {
			p := newProvider("p", until(10*time.Minute, failure))
			states := crowd(t, chain(t, act(tool.Read, ok), p), 1000)
			// The first thousand requests leave together, and open the breaker as they fail.
			during := slices.DeleteFunc(p.calls, func(at time.Duration) bool { return at < time.Second || at >= 10*time.Minute })
			t.Logf("%d requests once the breaker had opened; all done after %s", len(during), time.Since(p.began))
			if len(during) >= 200 || states[journal.Completed] != 1000 || time.Since(p.began) > 11*time.Minute {
				t.Errorf("the tasks are %v", states)
			}
		})
	}
}

func TestFailuresThatNeverEndEscalateInTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if states := crowd(t, chain(t, act(tool.Read, ok), newProvider("p", until(forever, down))), 3); states[journal.Escalated] != 3 {
			t.Errorf("the tasks are %v", states)
		}
	})
}

func TestAWaitingTaskCanBeCancelledOrResumedElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProvider("p", until(time.Hour, model.Error{Kind: model.RateLimit, RetryAfter: time.Hour}))
		h := chain(t, act(tool.Read, ok), p)
		first := must(h.Start(t.Context(), "a", "go"))
		time.Sleep(time.Minute)
		second := must(h.Start(t.Context(), "a", "go"))
		time.Sleep(time.Minute)
		contains(t, must(second.Status(t.Context())).Reason, "waits for p to be available")
		h.Wait(h.Cancel(t.Context(), second.ID)).Expect(journal.Cancelled)
		h.Restart()
		h.Wait(h.Resume(t.Context(), first.ID)).Expect(journal.Completed)
		if len(p.calls) != 3 || p.calls[1] < time.Hour {
			t.Errorf("requests at %v", p.calls)
		}
	})
}

func TestFallback(t *testing.T) {
	auth := model.Error{Kind: model.Auth}
	afterOneCall := func(since time.Duration) *model.Error {
		if since > 0 {
			return &model.Error{Kind: model.RateLimit, RetryAfter: time.Hour}
		}
		return nil
	}
	for name, c := range map[string]struct {
		a, b func(time.Duration) *model.Error
		want string // the models asked, and how it ends
	}{
		"in the middle of a tool turn":        {afterOneCall, never, "[a a b] completed"},
		"the first is tried again":            {until(time.Second, down), never, "[a b a] completed"},
		"a bad key is not tried again":        {until(forever, auth), never, "[a b b] completed"},
		"a bad fallback does not end retries": {until(3*time.Second, down), until(forever, auth), "[a b a b a a] completed"},
		"both are hopeless":                   {until(forever, auth), until(forever, auth), "[a b] escalated"},
		"a round is one attempt":              {until(forever, down), until(forever, down), "[a b a b a b a b] escalated"},
		"a refusal is not shopped around":     {until(forever, model.Error{Kind: model.Refusal}), never, "[a] escalated"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := chain(t, act(tool.Critical, ok), newProvider("a", c.a), newProvider("b", c.b)).Run("a", "go")
				var asked []string
				for _, requested := range agentostest.All[journal.ModelRequested](r) {
					asked = append(asked, requested.Model)
				}
				if got := fmt.Sprint(asked, " ", r.State); got != c.want || len(r.Ran()) > 1 {
					t.Errorf("got %s, and ran %v", got, r.Ran())
				}
			})
		})
	}
}

func TestARateHoldsOverAllTasks(t *testing.T) {
	for name, failure := range map[string]error{"working": nil, "failing": errors.New("down")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var mu sync.Mutex
				var starts []time.Time
				tl := act(tool.Idempotent, func(context.Context) (string, error) {
					mu.Lock()
					defer mu.Unlock()
					starts = append(starts, time.Now())
					return "", failure
				})
				tl.Rate = tool.Rate{Calls: 10, Per: time.Minute}
				states := crowd(t, chain(t, tl, callOnce), 35)
				for i := 10; i < len(starts); i++ {
					if starts[i].Sub(starts[i-10]) < time.Minute {
						t.Fatalf("call %d came too soon", i+1)
					}
				}
				// While the tool fails, its breaker lets through far fewer than its rate.
				if took := starts[34].Sub(starts[0]); states[journal.Completed] != 35 || (took == 3*time.Minute) != (failure == nil) {
					t.Errorf("the tasks are %v after %s", states, took)
				}
			})
		})
	}
}
