package cause

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
)

func tools() []tool.Tool {
	type args struct {
		N int `json:"n,omitzero"`
	}
	run := func(_ context.Context, a args) (string, error) {
		if a.N < 0 {
			return "", errors.New("the service is down")
		}
		return "fine", nil
	}
	return []tool.Tool{tool.Func("look", "", tool.Read, run), tool.Func("pay", "", tool.Critical, run), tool.Recall(), tool.AskUser()}
}

func TestSeededRuns(t *testing.T) {
	var (
		look, broken = script.Call("look", "{}"), script.Call("look", `{"n":-1}`)
		pay, done    = script.Call("pay", "{}"), script.Say("I cannot.")
		schema       = jsontext.Value(`{"type":"object"}`)
	)
	for name, c := range map[string]struct {
		agent    agentos.Agent
		replies  script.Script
		reject   string
		class    Class
		evidence string
	}{
		"misread":                    {replies: script.New(broken, pay), reject: "That is not what I asked for.", class: Misread, evidence: "approval.answered"},
		"a loop":                     {replies: slices.Repeat(script.New(look), 20), class: BadPlan, evidence: "breaker.tripped"},
		"nothing to recall":          {agent: agentos.Agent{Grounded: true}, replies: script.New(script.Call("recall", `{"query":"refunds"}`), done), class: MissingContext, evidence: "tool.finished approval.requested"},
		"no such tool":               {replies: script.New(script.Call("email", "{}"), done), class: MissingTool, evidence: "tool.finished"},
		"arguments that do not fit":  {replies: script.New(script.Call("look", `{"n":"x"}`), done), class: BadFormat, evidence: "tool.finished"},
		"a tool is down":             {replies: script.New(broken, done), class: ToolFailure, evidence: "tool.finished"},
		"steps spent on that":        {agent: agentos.Agent{Steps: 2}, replies: script.New(broken, broken), class: ToolFailure, evidence: "tool.finished tool.finished approval.requested"},
		"prose for JSON":             {agent: agentos.Agent{Output: schema, Retries: agentos.NoRetries}, replies: script.New(done), class: BadFormat, evidence: "answer.returned"},
		"no citation":                {agent: agentos.Agent{Grounded: true}, replies: script.New(done), class: Ungrounded, evidence: "approval.requested"},
		"untested":                   {replies: script.New(pay), reject: "You didn’t test it", class: Unverified, evidence: "approval.answered"},
		"steps spent":                {agent: agentos.Agent{Steps: 2}, replies: script.New(broken, look), class: BudgetSpent, evidence: "approval.requested"},
		"two faults in no order":     {agent: agentos.Agent{Steps: 1}, replies: script.New(broken), class: Unknown, evidence: "tool.finished approval.requested"},
		"a rejection that says less": {replies: script.New(broken, pay), reject: "Not today.", class: Unknown, evidence: "tool.finished approval.answered"},
		"a rejection that denies it": {replies: script.New(pay), reject: "You have not misread it, but wait.", class: Unknown, evidence: "approval.answered"},
		"a rejection about the work": {replies: script.New(pay), reject: "The payee is unverified.", class: Unknown, evidence: "approval.answered"},
		"a rejection about a price":  {replies: script.New(pay), reject: "That hotel is over budget.", class: Unknown, evidence: "approval.answered"},
		"a rejection that names two": {replies: script.New(pay), reject: "bad_plan, bad format", class: Unknown, evidence: "approval.answered"},
		"the model fails afterwards": {replies: script.New(broken, done.After("never said")), class: Unknown, evidence: "tool.finished model.failed"},
		"a slip that it puts right":  {replies: script.New(script.Call("lok", "{}"), script.Call("look", `{"n":"x"}`), look, done), class: Unknown},
		"a question with no answer":  {replies: script.New(script.Call("ask_user", `{"question":"Which?"}`)), reject: "Later.", class: MissingContext, evidence: "approval.answered"},
		"JSON at the second attempt": {agent: agentos.Agent{Output: schema}, replies: script.New(done, script.Say("{}")), class: Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.agent.Name, c.agent.Tools = "a", tools()
			h := agentostest.New(t, agentos.Config{Agents: []agentos.Agent{c.agent}}, c.replies)
			r := h.Run("a", "go")
			if c.reject != "" {
				r = h.Answer(r.ID, agentos.Decision{Verdict: agentos.Reject, Message: c.reject})
			}
			got, err := Ask(t.Context(), h.Runtime, r.ID)
			var types []string
			for _, e := range got.Evidence {
				types = append(types, r.Events[e.Seq-1].Data.Type().Name)
			}
			if err != nil || got.Class != c.class || strings.Join(types, " ") != c.evidence || got.State != r.State {
				t.Errorf("got %+v, %v; want %s from %s", got, err, c.class, c.evidence)
			}
		})
	}
}

func TestAModelCountsOnlyWithEvidence(t *testing.T) {
	for answer, want := range map[string]Class{
		`{"class":"misread_request","reason":"r","events":[1,4]}`:   Misread,
		"```json\n" + `{"class":"bad_plan","events":[1]}` + "\n```": BadPlan,
		`{"class":"misread_request","events":[1,99]}`:               Unknown,
		`{"class":"misread_request","events":[0]}`:                  Unknown,
		`{"class":"misread_request","events":[]}`:                   Unknown,
		`{"class":"bad_luck","events":[1]}`:                         Unknown,
		`It misread.`:                                               Unknown,
	} {
		h := agentostest.New(t, agentos.Config{Agents: []agentos.Agent{
			{Name: "a", Model: script.New(script.Say("Paris."))},
			{Name: Agent, Model: script.New(script.Say(answer).After(`4 a model.replied "Paris."`))},
		}}, nil)
		id := h.Run("a", "What is 2+2?", agentos.WithTenant("acme")).ID
		for i, explain := range []func(context.Context, *agentos.Runtime, string) (Cause, error){Of, Ask, Ask, Of} {
			if got, err := explain(t.Context(), h.Runtime, id); err != nil || (got.Asked == "") != (i == 0) || i > 0 && got.Class != want {
				t.Errorf("%s, call %d: got %+v, %v", answer, i, got, err)
			}
		}
		if rows, err := h.Usage(t.Context(), journal.UsageQuery{By: journal.ByAgent, Tenant: "acme"}); err != nil || len(rows) != 2 || rows[1].Calls != 1 {
			t.Errorf("the ledger has %+v, %v", rows, err)
		}
	}
}

func TestRecentLooksPastRehearsals(t *testing.T) {
	h := agentostest.New(t, agentos.Config{Agents: []agentos.Agent{{Name: "a", Grounded: true}}}, script.New())
	h.Run("a", "older")
	id := h.Run("a", "newer").Expect(journal.Escalated).ID
	for range 3 {
		h.Run("a", "go", agentos.Rehearsed(&journal.Rehearsal{})).Expect(journal.Escalated)
	}
	r, err := Recent(t.Context(), h.Runtime, journal.Filter{Limit: 1})
	if err != nil || !slices.Equal(r.Classes, []Count{{Unknown, 1}}) || r.Causes[0].Run != id {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestAPlanUnderReviewIsNoUngroundedClaim(t *testing.T) {
	asks := journal.ApprovalRequested{Request: journal.Request{ID: "r", Kind: journal.Review, Reason: "waits for approval of its plan"}}
	if got := Judge([]journal.Event{{Seq: 1, Data: journal.TaskCreated{}}, {Seq: 2, Data: asks}}); got.Class != Unknown {
		t.Errorf("got %+v", got)
	}
}
