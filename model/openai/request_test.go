package openai

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agentos/agentos/model"
)

func TestRequestGrowsWithTheHistory(t *testing.T) {
	s := server{body: fine}
	c := s.chat(local).Open(model.Prompt{System: "Be brief.", Tools: []model.Tool{
		{Name: "f", Description: "Does it.", Input: []byte(`{"type": "object"}`)}, {Name: "g"},
	}})
	want := `{"model":"m","stream":true,"stream_options":{"include_usage":true},"tools":[` +
		`{"type":"function","function":{"name":"f","description":"Does it.","parameters":{"type":"object","properties":{}}}},` +
		`{"type":"function","function":{"name":"g","parameters":{"type":"object","properties":{}}}}],` +
		`"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"hello"}`
	next(t.Context(), c, hello)
	equal(t, "first request", s.sent, want+"]}")
	equal(t, "address", s.request.URL.String(), "http://local.test/v1/chat/completions")

	history := slices.Concat([]model.Message{hello}, turn(1, calling("a")), []model.Message{{Role: model.Assistant}})
	history[2].Failed, history[2].Text = true, "bad \xff byte"
	next(t.Context(), c, history...)
	equal(t, "second request", s.sent, want+
		`,{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}}]}`+
		`,{"role":"tool","content":"Error: bad � byte","tool_call_id":"a"},{"role":"assistant","content":""}]}`)
}

func TestMalformedSchemaIsLeftOutWithOneWarning(t *testing.T) {
	s := server{status: 500}
	c := s.chat(local).Open(model.Prompt{Tools: []model.Tool{{Name: "broken", Input: []byte("{")}}})
	next(t.Context(), c, hello)
	s = server{body: fine}
	contains(t, strings.Join(next(t.Context(), c, hello).Warnings, ""), "broken")
	equal(t, "later warnings", len(next(t.Context(), c, hello).Warnings), 0)
}

func TestOutputLimitField(t *testing.T) {
	for base, field := range map[string]string{
		defaultBaseURL:                      `"max_completion_tokens":50,`,
		"https://eu.api.openai.com/v1":      `"max_completion_tokens":50,`,
		"https://api.openai.com.local.test": `"max_tokens":50,`,
		local.BaseURL:                       `"max_tokens":50,`,
	} {
		var s server
		s.ask(t, Config{BaseURL: base, APIKey: "k", MaxOutputTokens: 50})
		contains(t, s.sent, "},"+field+`"messages"`)
	}
}

// sentIDs returns the ids of the calls in the last request, and checks that
// the results carry the same.
func (s *server) sentIDs(t *testing.T) (calls []string) {
	t.Helper()
	var results []string
	for _, m := range s.messages(t) {
		for _, c := range m.ToolCalls {
			calls = append(calls, c.ID)
		}
		if m.Role == "tool" {
			results = append(results, m.ToolCallID)
		}
	}
	equal(t, "ids of results", results, calls)
	return calls
}

var derivedID = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)

func TestCallIDsAreLegalDistinctAndStable(t *testing.T) {
	s := server{body: fine}
	c := s.chat(local).Open(model.Prompt{})
	history := append([]model.Message{hello}, turn(1, calling("call_1", "", ""))...)
	next(t.Context(), c, history...)
	early := s.sentIDs(t)

	history = append(history, turn(2, calling("call_1", strings.Repeat("x", 80), "functions.add:0", early[1]))...)
	next(t.Context(), c, history...)
	ids := s.sentIDs(t)
	equal(t, "earlier ids", ids[:3], early)
	equal(t, "a legal id", ids[0], "call_1")
	for i, id := range ids[1:] {
		if !derivedID.MatchString(id) || slices.Contains(ids[:i+1], id) {
			t.Errorf("id %q of %q is illegal or repeated", id, ids)
		}
	}
	s.ask(t, local, history[1:]...)
	equal(t, "ids after a restart", s.sentIDs(t), ids)
}

func TestMistralGetsNineCharacterIDs(t *testing.T) {
	var s server
	s.ask(t, Config{Model: "devstral-small", BaseURL: local.BaseURL}, turn(1, calling("gSIMJiOkT", "call_1"))...)
	if ids := s.sentIDs(t); ids[0] != "gSIMJiOkT" || !derivedID.MatchString(ids[1]) {
		t.Errorf("got ids %q", ids)
	}
}

func TestUnusualIDReturnsToItsMaker(t *testing.T) {
	s := server{body: callsF("functions.add:0", "{}") + done}
	s.ask(t, local, turn(1, s.ask(t, local).Message)...)
	equal(t, "ids", s.sentIDs(t), []string{"functions.add:0"})
}
