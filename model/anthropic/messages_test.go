package anthropic

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/conformance"
)

func driver(c Config) model.Model { return New(c) }

func TestConformance(t *testing.T) {
	for _, name := range []string{sonnet, "claude-opus-4-6"} {
		t.Run(name, func(t *testing.T) { conformance.Run(t, name, driver) })
	}
}

func TestRecorded(t *testing.T) { conformance.Recorded(t, "anthropic", 8, driver) }

func TestKeys(t *testing.T) {
	for _, c := range []struct {
		config           Config
		key, token, want string
	}{
		{Config{}, "key", "token", "api.anthropic.com key "},
		{Config{}, "", "token", "api.anthropic.com  Bearer token"},
		{Config{APIKey: "own\n"}, "key", "token", "api.anthropic.com own "},
		{Config{BaseURL: "http://proxy"}, "key", "token", "proxy  "},
		{Config{}, "", "", "auth: no API key for Anthropic: set ANTHROPIC_API_KEY"},
		{Config{BaseURL: "https://api.anthropic.com"}, "key", "", "auth: no API key for Anthropic: set the model's"},
		{Config{BaseURL: "proxy:80"}, "", "", "not_found: the base URL"},
	} {
		t.Setenv("ANTHROPIC_BASE_URL", "")
		t.Setenv("ANTHROPIC_API_KEY", c.key)
		t.Setenv("ANTHROPIC_AUTH_TOKEN", c.token)
		s := &canned{body: whole(words) + ends("end_turn")}
		o := ask(t, New(c.config, option.WithHTTPClient(s)).Open(model.Prompt{}), hello)
		if s.got == nil {
			holds(t, fmt.Sprint(o.kind, ": ", o.err), c.want)
		} else {
			same(t, "host and keys", s.got.URL.Host+" "+s.got.Header.Get("X-Api-Key")+" "+s.got.Header.Get("Authorization"), c.want)
		}
	}
}

func TestRedirectGetsNoKey(t *testing.T) {
	_, other := strict(t, Config{})
	m, _ := strict(t, Config{Model: sonnet}, mock.Reply{Status: 307, Header: http.Header{"Location": {other.URL + "/v1/messages"}}})
	same(t, "kind", ask(t, m.Open(model.Prompt{}), hello).kind, model.NotFound)
	same(t, "requests elsewhere", len(other.Requests()), 0)
}

func TestPlatformConnectsLazilyUntilItSucceeds(t *testing.T) {
	tries := 0
	m := On(Config{Model: sonnet}, Platform{Connect: func(context.Context) ([]option.RequestOption, error) {
		if tries++; tries == 1 {
			return nil, errors.New("not yet")
		}
		return []option.RequestOption{option.WithBaseURL("http://localhost"), option.WithHTTPClient(&canned{body: whole(words) + ends("end_turn")})}, nil
	}})
	same(t, "tries at the start", tries, 0)
	for _, want := range []model.ErrorKind{model.Unavailable, "", ""} {
		same(t, "kind", ask(t, m.Open(model.Prompt{}), hello).kind, want)
	}
	same(t, "tries", tries, 2)
}

func TestSettings(t *testing.T) {
	const low, none = model.LowEffort, model.NoEffort
	for _, c := range []struct {
		config   Config
		want     string
		warnings int
	}{
		{Config{Model: "claude-3-haiku-20240307", Reasoning: low}, `4096`, 1},
		{Config{Model: "claude-3-5-haiku-latest", TopP: new(0.5)}, `8192,"top_p":0.5`, 0},
		{Config{Model: "glm", Window: 8000}, `2000`, 0},
		{Config{Model: "claude-sonnet-4-20250514", Reasoning: model.HighEffort}, `32000,"thinking":{"type":"enabled","budget_tokens":24000}`, 0},
		{Config{Model: sonnet, Reasoning: low, MaxOutputTokens: 1025, Temperature: new(0.0)}, `1025,"thinking":{"type":"enabled","budget_tokens":1024}`, 1},
		{Config{Model: sonnet, Reasoning: low, MaxOutputTokens: 1024}, `1024`, 1},
		{Config{Model: sonnet, Reasoning: none, Temperature: new(1.5), TopP: new(0.5)}, `32000,"temperature":1`, 1},
		{Config{Model: "claude-opus-4-7", Temperature: new(0.0)}, `32000`, 1},
		{Config{Model: "claude-fable-5-1", Reasoning: low}, `32000,"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"low"}`, 0},
		{Config{Model: "claude-opus-5", Reasoning: none}, `32000,"thinking":{"type":"disabled"}`, 0},
		{Config{Model: "claude-opus-5-5", Reasoning: none}, `32000,"output_config":{"effort":"low"}`, 0},
		{Config{Model: "claude-mythos-preview", Reasoning: none}, `32000,"output_config":{"effort":"low"}`, 0},
	} {
		m, server := strict(t, c.config, mock.Reply{Text: "a"}, mock.Reply{Text: "b"})
		conversation := m.Open(model.Prompt{})
		first, second := ask(t, conversation, hello), ask(t, conversation, hello)
		holds(t, server.Requests()[0].Body, `{"max_tokens":`+c.want+`,"model"`)
		same(t, c.config.Model, fmt.Sprint(first.err, len(first.Warnings), len(second.Warnings)), fmt.Sprint(nil, c.warnings, 0))
	}
}

func TestOutputModeOnlyWhereAccepted(t *testing.T) {
	prompt := model.Prompt{Output: []byte(`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`)}
	m, server := strict(t, Config{Model: "claude-sonnet-4-20250514"}, mock.Reply{Text: "{}"})
	same(t, "an old model", ask(t, m.Open(prompt), hello).kind, "")
	same(t, "its schema", server.Requests()[0].Output, "")

	m, server = strict(t, Config{Model: sonnet}, mock.Reply{Status: 400, Error: "Schema is too complex for compilation."}, mock.Reply{Text: "{}"})
	same(t, "a refused schema", ask(t, m.Open(prompt), hello).kind, "")
	same(t, "schemas", []string{server.Requests()[0].Output, server.Requests()[1].Output}, []string{string(prompt.Output), ""})
}

func TestHistoryGrowsAcrossCalls(t *testing.T) {
	history := conformance.Extend([]model.Message{hello, {Role: model.User, Text: " "}}, model.Message{Text: "\n", Calls: []model.Call{{Name: "f", Args: []byte("{}")}}})
	history[3].Text, history[3].Failed = "", true
	said := model.Message{Role: model.Assistant, Text: "bad \xff bytes"}
	history = append(history, hello, model.Message{Role: model.Assistant}, hello, said, said)
	m, server := strict(t, Config{Model: sonnet})
	prompt := model.Prompt{System: "Be brief."}
	grown := m.Open(prompt)
	for n := 1; n <= len(history); n++ {
		if n == 3 {
			continue // a call has no result yet
		}
		server.Add(mock.Reply{Text: "a"}, mock.Reply{Text: "b"})
		same(t, "errors", fmt.Sprint(ask(t, grown, history[:n]...).err, ask(t, m.Open(prompt), history[:n]...).err), "<nil> <nil>")
		sent := server.Requests()[len(server.Requests())-2:]
		same(t, "after a restart", sent[1].Body, sent[0].Body)
		same(t, "breakpoints", strings.Count(sent[0].Body, "cache_control"), 2)
		holds(t, sent[0].Body, `"Be brief.","cache_control"`)
		holds(t, sent[0].Body, `"cache_control":{"type":"ephemeral"}}]}]}`)
	}
}

func TestErrors(t *testing.T) {
	body := func(kind, message string) string {
		return `{"type":"error","error":{"type":"` + kind + `","message":"` + message + `"}}`
	}
	const invalid = "invalid_request_error"
	for want, servers := range map[model.ErrorKind][]canned{
		model.Quota: {
			{status: 400, body: body(invalid, "You have reached your specified API usage limits.")},
			{status: 400, body: body(invalid, "Your credit balance is too low")},
			{status: 402, body: body("billing_error", "pay")},
			{status: 429, body: `{"error":{"type":"rate_limit_error","message":"cap","details":{"error_code":"enforced_spend_limit_reached"}}}`},
		},
		model.Overflow: {
			{status: 400, body: body(invalid, "prompt is too long: 9 tokens > 8 maximum")},
			{status: 400, body: `{"Message":"Input is too long for requested model."}`},
			{status: 413, body: "<html>"},
		},
		model.RateLimit: {
			{body: begin + "data: " + body("rate_limit_error", "slow")},
			{body: begin + "data: " + body("throttlingException", "slow")},
		},
		model.Unavailable: {
			{status: 529, body: body("overloaded_error", "Overloaded")},
			{status: 502, body: "<html>"},
			{status: 400, header: http.Header{"X-Should-Retry": {"true"}}},
			{body: whole(words) + "data: " + body("overloaded_error", "Overloaded") + "\n\n" + ends("end_turn")},
			{body: "<html>"},
		},
		model.InvalidRequest: {{status: 500, header: http.Header{"X-Should-Retry": {"false"}}}, {body: body(invalid, "no")}},
		model.Refusal:        {{status: 400, body: body(invalid, "Output blocked by content filtering policy")}},
	} {
		for _, s := range servers {
			same(t, fmt.Sprint(s.status, s.body), ask(t, s.open(sonnet), hello).kind, want)
		}
	}
}
