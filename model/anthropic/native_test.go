package anthropic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/conformance"
)

func TestThinkingReturnsIntactAndOnlyToItsModel(t *testing.T) {
	blocks := []string{
		`{"type":"thinking","thinking":"Hm \"é\"","signature":"SEALED1"}`, words, use, `{"type":"redacted_thinking","data":"SEALED2"}`,
		`{"type":"thinking","thinking":"","signature":"SEALED3"}`, `{"type":"text","text":"again"}`, `{"type":"tool_use","id":"b","name":"f","input":{"n":1}}`,
	}
	s := &canned{body: whole(blocks...) + opens(7, `{"type":"thinking"}`) + adds(7, "thinking", "thinking", "unsigned") + ends("max_tokens")}
	stored, err := json.Marshal(conformance.Extend([]model.Message{hello}, ask(t, s.open(sonnet), hello).Message))
	same(t, "stored", err, nil)
	resend := func(name string, change func([]model.Message)) string {
		var history []model.Message
		same(t, "loaded", json.Unmarshal(stored, &history), nil)
		change(history)
		ask(t, s.open(name), history...)
		return s.sent
	}
	holds(t, resend(sonnet, func([]model.Message) {}), `{"role":"assistant","content":[`+strings.Join(blocks, ",")+`]}`)
	for _, sent := range []string{
		resend("claude-haiku-4-5", func([]model.Message) {}),
		resend(sonnet, func(h []model.Message) { h[1].Native.Provider = "bedrock" }),
		resend(sonnet, func(h []model.Message) { h[0].Text = "a summary" }),
		resend(sonnet, func(h []model.Message) { h[1].Text = "short" }),
		resend(sonnet, func(h []model.Message) { h[1].Native.Data = []byte("7") }),
	} {
		same(t, "thinking was sent", strings.Contains(sent, "SEALED"), false)
		holds(t, sent, use)
	}
}

var thinksAndCalls = mock.Reply{Reasoning: "Hm.", Calls: []mock.Call{{ID: "a", Name: "f", Args: "{}"}}}

func thoughts(server *mock.Server) int {
	return strings.Count(server.Requests()[len(server.Requests())-1].Body, `"signature"`)
}

func TestNewThinkingSurvivesStaleThinking(t *testing.T) {
	m, server := strict(t, Config{Model: "claude-fable-5-1", Reasoning: model.LowEffort})
	history := []model.Message{hello}
	for _, prompt := range []model.Prompt{{}, {System: "New."}, {System: "New.", Tools: []model.Tool{{Name: "f", Input: []byte(`{"type":"object"}`)}}}} {
		for turn := range 3 {
			server.Add(thinksAndCalls)
			o := ask(t, m.Open(prompt), history...)
			same(t, "error and thoughts", fmt.Sprint(o.err, thoughts(server)), fmt.Sprint(nil, turn))
			history = conformance.Extend(history, o.Message)
		}
	}
	same(t, "requests", len(server.Requests()), 9)
}

func TestRefusedSignatureIsLeftOut(t *testing.T) {
	refuse := mock.Reply{Status: 400, Error: "Invalid `signature` in `thinking` block"}
	m, server := strict(t, Config{Model: sonnet, Reasoning: model.LowEffort}, thinksAndCalls, refuse, thinksAndCalls, refuse, refuse)
	c := m.Open(model.Prompt{})
	history := conformance.Extend([]model.Message{hello}, ask(t, c, hello).Message)
	same(t, "kind", ask(t, c, history...).kind, "")
	same(t, "thoughts", thoughts(server), 0)
	same(t, "kind when that does not help", ask(t, c, history...).kind, model.InvalidRequest)
	same(t, "replies left", server.Unplayed(), 1)
}

func TestBudgetPausesForAnotherModelsTurn(t *testing.T) {
	done := mock.Reply{Text: "Done."}
	m, server := strict(t, Config{Model: sonnet, Reasoning: model.LowEffort}, done, thinksAndCalls, done)
	c := m.Open(model.Prompt{})
	history := conformance.Extend([]model.Message{hello}, model.Message{Calls: []model.Call{{Name: "f", Args: []byte("{}")}}})
	history = append(conformance.Extend(history, ask(t, c, history...).Message), hello)
	ask(t, c, conformance.Extend(history, ask(t, c, history...).Message)...)
	var got []string
	for _, r := range server.Requests() {
		got = append(got, fmt.Sprint(r.Refused, strings.Contains(r.Body, "budget_tokens")))
	}
	same(t, "thinking was on", got, []string{"false", "true", "true"})
	same(t, "thoughts", thoughts(server), 1)
}
