// Package conformance is the one suite that every HTTP model driver passes,
// against the strict mock server and the recorded replies of real ones.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/model"
)

// A Driver makes a model. The config's BaseURL is a server's address with no path.
type Driver func(model.Config) model.Model

// Run checks a driver against the mock server, under the name of one of its provider's models.
func Run(t *testing.T, name string, driver Driver) {
	for title, test := range map[string]func(*suite){
		"text streams, and usage is counted once":       text,
		"parallel calls go back with their results":     calls,
		"ids that repeat or are illegal are replaced":   ids,
		"reasoning goes back intact after a restart":    reasoning,
		"another provider's reasoning is never sent":    foreignReasoning,
		"user messages may follow results":              interjections,
		"images and PDFs reach the model":               files,
		"settings and the output schema are sent":       settings,
		"an awkward schema spoils no request":           schemas,
		"a cut or failed stream is no success":          brokenStreams,
		"the output limit is never mistaken for an end": outputLimit,
		"the lower output limit is sent":                outputCap,
		"errors are classified":                         failures,
		"a redirect takes nothing to another server":    redirects,
		"a cancelled call ends":                         cancellation,
	} {
		t.Run(title, func(t *testing.T) {
			server := mock.New()
			defer server.Close()
			test(&suite{T: t, Server: server, driver: driver, config: model.Config{Model: name, BaseURL: server.URL, APIKey: mock.Key}})
		})
	}
}

type suite struct {
	*testing.T
	*mock.Server
	driver Driver
	config model.Config
}

var prompt = model.Prompt{System: "Be brief.", Tools: []model.Tool{
	{Name: "add", Description: "Add.", Input: []byte(`{"type":"object","properties":{"a":{"type":"integer"}}}`)},
}}

func user(text string) model.Message { return model.Message{Role: model.User, Text: text} }

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s, -want +got:\n%s", what, diff)
	}
}

// A result is a reply, with what streamed ahead of it.
type result struct {
	model.Reply
	text, thinking string
	err            error
}

func (r result) kind() model.ErrorKind {
	if e, ok := errors.AsType[*model.Error](r.err); ok {
		return e.Kind
	} else if r.err != nil {
		return model.ErrorKind("unclassified: " + r.err.Error())
	}
	return ""
}

func next(ctx context.Context, c model.Conversation, history ...model.Message) (r result) {
	r.Reply, r.err = c.Next(ctx, history, func(d model.Delta) {
		if d.Reasoning {
			r.thinking += d.Text
		} else {
			r.text += d.Text
		}
	})
	return r
}

// try makes one call from a new conversation, as after a restart.
func (s *suite) try(p model.Prompt, reply mock.Reply, history ...model.Message) result {
	s.Add(reply)
	return next(s.Context(), s.driver(s.config).Open(p), history...)
}

// ask is try for a call that must succeed. It also returns what the server was sent.
func (s *suite) ask(p model.Prompt, reply mock.Reply, history ...model.Message) (result, mock.Request) {
	s.Helper()
	r := s.try(p, reply, history...)
	if r.err != nil {
		s.Fatal(r.err)
	}
	return r, s.Requests()[len(s.Requests())-1]
}

// Extend adds a reply to a history as the runtime would, with a result for each call.
func Extend(history []model.Message, m model.Message) []model.Message {
	m.Role = model.Assistant
	results := make([]model.Message, len(m.Calls))
	for i := range m.Calls {
		m.Calls[i].ID = fmt.Sprint("c", len(history), "x", i)
		results[i] = model.Message{Role: model.ToolResult, CallID: m.Calls[i].ID, Text: "result of " + string(m.Calls[i].Args)}
	}
	return append(append(history, m), results...)
}

var (
	done     = mock.Reply{Text: "All done here."}
	twoCalls = mock.Reply{Text: "Adding now.", Calls: []mock.Call{{ID: "call_1", Name: "add", Args: `{"a":1}`}, {ID: "call_2", Name: "add", Args: `{"a":2}`}}}
)

// heard returns the text of a request's messages of one role.
func heard(r mock.Request, role string) (text string) {
	for _, m := range r.Messages {
		if m.Role == role {
			text = strings.TrimSpace(text + " " + m.Text)
		}
	}
	return text
}

func (s *suite) inOrder(text string, parts ...string) {
	s.Helper()
	rest := text
	for _, part := range parts {
		var ok bool
		if _, rest, ok = strings.Cut(rest, part); !ok {
			s.Fatalf("%q does not hold %q, in that order", text, parts)
		}
	}
}

func text(s *suite) {
	r, sent := s.ask(prompt, mock.Reply{Text: "Olá, \"you\" 部署\n", Usage: &mock.Usage{Input: 100, Cached: 60, Output: 7}}, user("hi"))
	equal(s, "text", []string{r.Message.Text, r.text}, []string{"Olá, \"you\" 部署\n", "Olá, \"you\" 部署\n"})
	equal(s, "usage", r.Usage, &model.Usage{Input: 100, Cached: 60, Output: 7})
	equal(s, "request", []string{sent.Model, sent.System, strings.Join(sent.Tools, " "), heard(sent, "user")}, []string{s.config.Model, "Be brief.", "add", "hi"})
}

func calls(s *suite) {
	s.Add(twoCalls, done)
	c := s.driver(s.config).Open(prompt)
	first := next(s.Context(), c, user("hi"))
	equal(s, "reply", fmt.Sprint(first.err, first.Message.Text, len(first.Message.Calls)), fmt.Sprint(nil, "Adding now.", 2))
	history := Extend([]model.Message{user("hi")}, first.Message)
	equal(s, "second call", next(s.Context(), c, history...).kind(), "")
	grown := s.Requests()[1]
	s.inOrder(heard(grown, "tool"), `result of {"a":1}`, `result of {"a":2}`)
	_, fresh := s.ask(prompt, done, history...)
	equal(s, "the request after a restart", fresh.Body, grown.Body)
}

func ids(s *suite) {
	history := []model.Message{user("hi")}
	for _, batch := range [][]string{{"same"}, {"same"}, {"", ""}, {strings.Repeat("x", 80), "functions.add:0"}} {
		var m model.Message
		for i, id := range batch {
			m.Calls = append(m.Calls, model.Call{ProviderID: id, Name: "add", Args: fmt.Appendf(nil, `{"a":%d}`, len(history)+i)})
		}
		history = Extend(history, m)
	}
	_, first := s.ask(prompt, done, history...)
	_, second := s.ask(prompt, done, history...)
	equal(s, "the same request again", second.Body, first.Body)
	equal(s, "results", strings.Count(heard(first, "tool"), "result of"), 6)
}

func reasoning(s *suite) {
	s.config.Reasoning = model.LowEffort
	history := []model.Message{user("hi")}
	var want []string
	for turn := range 20 {
		thought := fmt.Sprint("Thought ", turn)
		r, sent := s.ask(prompt, mock.Reply{Reasoning: thought, Calls: []mock.Call{{ID: fmt.Sprint("call_", turn), Name: "add", Args: "{}"}}}, history...)
		equal(s, "thinking and text", []string{r.thinking, r.Message.Text}, []string{thought, ""})
		var got []string
		for _, m := range sent.Messages {
			if m.Reasoning != "" {
				got = append(got, m.Reasoning)
			}
		}
		equal(s, "reasoning sent back", got, want)
		history, want = Extend(history, r.Message), append(want, thought)
	}
	// Signatures may be tied to all that came before them.
	history[0].Text = "a summary"
	s.ask(model.Prompt{Tools: append(prompt.Tools[:1:1], model.Tool{Name: "new", Input: []byte(`{"type":"object"}`)})}, done, history...)
}

func foreignReasoning(s *suite) {
	s.config.Reasoning = model.LowEffort
	_, sent := s.ask(prompt, done, Extend([]model.Message{user("hi")}, model.Message{
		Calls:  []model.Call{{Name: "add", Args: []byte("{}")}},
		Native: &model.Native{Provider: "other", Model: s.config.Model, Data: []byte(`{"reasoning_content":"PRIVATE"}`)},
	})...)
	equal(s, "leaked", strings.Contains(sent.Body, "PRIVATE"), false)
}

func interjections(s *suite) {
	history := Extend([]model.Message{user("one"), user("two")}, model.Message{Calls: []model.Call{{Name: "add", Args: []byte("{}")}, {Name: "add", Args: []byte("{}")}}})
	history[3].Text, history[4].Text, history[4].Failed = "", "it broke", true
	_, sent := s.ask(prompt, done, append(history, user("three"), user("four"))...)
	s.inOrder(heard(sent, "user"), "one", "two", "three", "four")
	s.inOrder(heard(sent, "tool"), "it broke")
}

func files(s *suite) {
	image, pdf := model.File{Name: "a.png", Type: "image/png", Data: []byte("\x89PNG")}, model.File{Name: "b.pdf", Type: model.PDF, Data: []byte("%PDF")}
	history := Extend([]model.Message{{Role: model.User, Text: "look", Files: []model.File{image, pdf}}},
		model.Message{Calls: []model.Call{{Name: "add", Args: []byte("{}")}, {Name: "add", Args: []byte("{}")}}})
	history[2].Files = []model.File{pdf, image}
	_, sent := s.ask(prompt, done, history...)
	var got []string
	for _, m := range sent.Messages {
		got = append(got, m.Files...)
	}
	equal(s, "files", got, []string{"image/png:\x89PNG", "application/pdf:%PDF", "application/pdf:%PDF", "image/png:\x89PNG"})
}

func settings(s *suite) {
	s.config.Temperature, s.config.Seed, s.config.MaxOutputTokens = new(0.0), new(int64(7)), 4321
	output := `{"type":"object","properties":{"verdict":{"type":"string"}},"required":["verdict"],"additionalProperties":false}`
	_, sent := s.ask(model.Prompt{Output: []byte(output)}, mock.Reply{Text: `{"verdict":"ok"}`}, user("hi"))
	equal(s, "temperature", sent.Temperature, new(0.0))
	s.inOrder(sent.Body, "4321")
	s.inOrder(sent.Output, "verdict")
	for _, awkward := range []string{`{"type":"array","items":{"type":"integer","minimum":1}}`, `{"type":"object","properties":{"next":{"$ref":"#"}}}`, `true`} {
		s.ask(model.Prompt{Tools: prompt.Tools, Output: []byte(awkward)}, done, user("hi"))
	}
}

func schemas(s *suite) {
	var p model.Prompt
	for name, schema := range map[string]string{
		"reference": `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","properties":{"a":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"number"}}}`,
		"type_list": `{"type":"object","properties":{"a":{"type":["string","null"]}}}`,
		"union":     `{"oneOf":[{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]},{"type":"object","properties":{"b":{"type":"integer"}},"required":["b"]}]}`,
		"no_items":  `{"type":"object","properties":{"a":{"type":"array"}}}`,
		"recursive": `{"type":"object","properties":{"children":{"type":"array","items":{"$ref":"#"}}}}`,
		"bare":      `{"type":"object"}`,
	} {
		p.Tools = append(p.Tools, model.Tool{Name: name, Input: []byte(schema)})
	}
	r, sent := s.ask(p, done, user("hi"))
	for _, tool := range p.Tools {
		s.inOrder(fmt.Sprint(sent.Tools, r.Warnings), tool.Name)
	}
}

func brokenStreams(s *suite) {
	for _, reply := range []mock.Reply{
		{Text: "Half", Cut: true}, {Text: "Half", Error: "overloaded"}, {Calls: twoCalls.Calls, Cut: true}, {Calls: twoCalls.Calls, Error: "overloaded"},
	} {
		r := s.try(prompt, reply, user("hi"))
		equal(s, "kind", r.kind(), model.Unavailable)
		equal(s, "message", r.Message, model.Message{})
	}
}

func outputLimit(s *suite) {
	r, _ := s.ask(prompt, mock.Reply{Text: "Half an", Stop: mock.OutputLimit}, user("hi"))
	equal(s, "stop", r.Stop, model.Length)
	r = s.try(prompt, mock.Reply{Calls: []mock.Call{{ID: "call_1", Name: "add", Args: `{"a":`}}, Stop: mock.OutputLimit}, user("hi"))
	if r.Stop != model.Length && r.kind() != model.BadToolCall {
		s.Errorf("a cut call gave %+v", r)
	}
}

// outputCap lowers the limit in the middle of a turn that began with reasoning, as a budget does.
func outputCap(s *suite) {
	for _, s.config.Reasoning = range []model.Effort{"", model.NoEffort, model.HighEffort} {
		for _, s.config.MaxOutputTokens = range []int{0, 4000} {
			first, sent := s.ask(prompt, mock.Reply{Reasoning: "Hmm.", Calls: twoCalls.Calls}, user("hi"))
			equal(s, "the limit that Info reports", sent.MaxOutput, s.driver(s.config).Info().MaxOutput)
			history, capped := Extend([]model.Message{user("hi")}, first.Message), prompt
			for _, capped.MaxOutput = range []int{256, 1024, 1025, 4000} {
				_, sent = s.ask(capped, done, history...)
				equal(s, "the prompt's limit", sent.MaxOutput, capped.MaxOutput)
			}
		}
	}
	s.config.MaxOutputTokens = 3
	_, sent := s.ask(model.Prompt{MaxOutput: 256}, done, user("hi"))
	equal(s, "a lower limit in the config", sent.MaxOutput, s.driver(s.config).Info().MaxOutput)
}

func failures(s *suite) {
	for status, kind := range map[int]model.ErrorKind{
		400: model.InvalidRequest, 403: model.Auth, 404: model.NotFound, 429: model.RateLimit, 500: model.Unavailable, 503: model.Unavailable, 529: model.Unavailable,
	} {
		before := len(s.Requests())
		r := s.try(prompt, mock.Reply{Status: status, Error: "no luck", Header: http.Header{"Retry-After": {"2"}}}, user("hi"))
		equal(s, fmt.Sprint("kind of ", status), r.kind(), kind)
		equal(s, "requests", len(s.Requests())-before, 1)
		if e, ok := errors.AsType[*model.Error](r.err); ok && kind == model.RateLimit {
			equal(s, "error", *e, model.Error{Kind: kind, Status: 429, Message: "no luck", RetryAfter: 2 * time.Second})
		}
	}
	s.config.APIKey = "sk-wrong-0123456789"
	r := s.try(prompt, done, user("hi"))
	equal(s, "kind of a wrong key", r.kind(), model.Auth)
	equal(s, "the key is in the error", strings.Contains(fmt.Sprint(r.err), s.config.APIKey), false)
}

func cancellation(s *suite) {
	s.Add(mock.Reply{Text: "Wait for it", Hang: true})
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	_, err := s.driver(s.config).Open(prompt).Next(ctx, []model.Message{user("hi")}, func(model.Delta) { cancel() })
	equal(s, "cancelled", errors.Is(err, context.Canceled), true)
}

func redirects(s *suite) {
	var reached atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer other.Close()
	for _, status := range []int{301, 302, 303, 307, 308} {
		s.Add(mock.Reply{Status: status, Header: http.Header{"Location": {other.URL + "/moved?token=secret"}}})
		_, err := s.driver(s.config).Open(prompt).Next(s.Context(), []model.Message{user("hi")}, func(model.Delta) {})
		e, ok := errors.AsType[*model.Error](err)
		if !ok || e.Status != status || e.Kind.Recoverable() || !strings.Contains(e.Message, other.URL+`/moved"`) {
			s.Errorf("status %d gave %#v, want a fatal error that names the address without its query", status, err)
		}
	}
	equal(s, "requests to the other server", reached.Load(), 0)
}
