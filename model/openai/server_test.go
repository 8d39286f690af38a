package openai

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
)

// A server answers in memory, at any address, and keeps the last request.
type server struct {
	status int // 200 by default
	header http.Header
	body   string
	open   func(context.Context) io.Reader // replaces body
	loaded string                          // Ollama's list of running models

	request *http.Request
	sent    string
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path == "/api/ps" {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(s.loaded))}, nil
	}
	defer req.Body.Close()
	sent, err := io.ReadAll(req.Body)
	s.request, s.sent = req, string(sent)
	var body io.Reader = strings.NewReader(s.body)
	if s.open != nil {
		body = s.open(req.Context())
	}
	return &http.Response{StatusCode: max(s.status, 200), Header: s.header, Body: io.NopCloser(body)}, err
}

func (s *server) client() option.RequestOption {
	return option.WithHTTPClient(&http.Client{Transport: s})
}

func (s *server) chat(config Config) *Chat { return New(config, s.client()) }

var local = Config{Model: "m", BaseURL: "http://local.test/v1"}

// An outcome is all that one call gave.
type outcome struct {
	model.Reply
	err            error
	text, thinking string
}

func next(ctx context.Context, c model.Conversation, history ...model.Message) (o outcome) {
	var text, thinking strings.Builder
	o.Reply, o.err = c.Next(ctx, history, func(d model.Delta) {
		if d.Reasoning {
			thinking.WriteString(d.Text)
		} else {
			text.WriteString(d.Text)
		}
	})
	o.text, o.thinking = text.String(), thinking.String()
	return o
}

// ask makes the first call of a new conversation.
func (s *server) ask(t *testing.T, config Config, history ...model.Message) outcome {
	return next(t.Context(), s.chat(config).Open(model.Prompt{}), append([]model.Message{hello}, history...)...)
}

func answer(t *testing.T, body string) outcome { return (&server{body: body}).ask(t, local) }

func (s *server) messages(t *testing.T) []message {
	t.Helper()
	var req request
	if err := json.Unmarshal([]byte(s.sent), &req); err != nil {
		t.Fatalf("%v in the request %s", err, s.sent)
	}
	return req.Messages
}

func (o outcome) kind() model.ErrorKind {
	if e, ok := errors.AsType[*model.Error](o.err); ok {
		return e.Kind
	}
	if o.err != nil {
		return model.ErrorKind("unclassified: " + o.err.Error())
	}
	return ""
}

// calls writes each call as "id name args".
func (o outcome) calls() (calls []string) {
	for _, c := range o.Message.Calls {
		calls = append(calls, c.ProviderID+" "+c.Name+" "+string(c.Args))
	}
	return calls
}

// turn gives m's calls the journal's ids, and adds their results.
func turn(step int, m model.Message) []model.Message {
	history := []model.Message{m}
	for i := range m.Calls {
		m.Calls[i].ID = strconv.Itoa(step) + "." + strconv.Itoa(i)
		history = append(history, model.Message{Role: model.ToolResult, CallID: m.Calls[i].ID, Text: "ok"})
	}
	return history
}

func calling(providerIDs ...string) model.Message {
	m := model.Message{Role: model.Assistant}
	for _, id := range providerIDs {
		m.Calls = append(m.Calls, model.Call{ProviderID: id, Name: "f", Args: []byte("{}")})
	}
	return m
}

var hello = model.Message{Role: model.User, Text: "hello"}

const (
	done    = "data: [DONE]\n\n"
	counted = `data: {"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":3,"total_tokens":10}}` + "\n\n"
)

var fine = says("fine") + finish("stop") + done

func event(data string) string    { return "data: " + data + "\n\n" }
func piece(delta string) string   { return event(`{"choices":[{"delta":` + delta + `}]}`) }
func says(text string) string     { return piece(`{"content":` + strconv.Quote(text) + `}`) }
func callPiece(c string) string   { return piece(`{"tool_calls":[` + c + `]}`) }
func finish(reason string) string { return event(`{"choices":[{"finish_reason":"` + reason + `"}]}`) }

func callsF(id, args string) string {
	return callPiece(`{"index":0,"id":"` + id + `","function":{"name":"f","arguments":` + strconv.Quote(args) + `}}`)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%s is not in %s", part, text)
	}
}
