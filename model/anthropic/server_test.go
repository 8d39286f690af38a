package anthropic

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/google/go-cmp/cmp"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/model"
)

const sonnet = "claude-sonnet-4-5"

var hello = model.Message{Role: model.User, Text: "hi"}

// A canned server gives every request one answer, in memory.
type canned struct {
	status int
	header http.Header
	body   string

	got  *http.Request
	sent string
}

func (s *canned) Do(r *http.Request) (*http.Response, error) {
	sent, err := io.ReadAll(r.Body)
	s.got, s.sent = r, string(sent)
	return &http.Response{StatusCode: max(200, s.status), Header: s.header, Body: io.NopCloser(strings.NewReader(s.body))}, err
}

func (s *canned) open(name string) model.Conversation {
	return New(Config{Model: name, BaseURL: "http://localhost"}, option.WithHTTPClient(s)).Open(model.Prompt{})
}

type outcome struct {
	model.Reply
	streamed string
	kind     model.ErrorKind
	err      error
}

func ask(t testing.TB, c model.Conversation, history ...model.Message) (o outcome) {
	t.Helper()
	o.Reply, o.err = c.Next(t.Context(), history, func(d model.Delta) {
		if !d.Reasoning {
			o.streamed += d.Text
		}
	})
	if e, ok := errors.AsType[*model.Error](o.err); ok {
		o.kind = e.Kind
	} else if o.err != nil {
		t.Fatalf("unclassified: %v", o.err)
	}
	return o
}

func hear(t testing.TB, body string) outcome {
	return ask(t, (&canned{body: body}).open(sonnet), hello)
}

// strict starts the mock server, and returns a model there.
func strict(t *testing.T, config Config, replies ...mock.Reply) (*Messages, *mock.Server) {
	server := mock.New(replies...)
	t.Cleanup(server.Close)
	config.BaseURL, config.APIKey = server.URL, mock.Key
	return New(config), server
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !cmp.Equal(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func holds(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%s\ndoes not hold\n%s", text, part)
	}
}

func sse(kind, members string) string { return "data: {\"type\":\"" + kind + "\"" + members + "}\n\n" }

var begin = sse("message_start", `,"message":{"usage":{"input_tokens":5,"cache_creation_input_tokens":3,"output_tokens":1}}`)

func opens(i int, block string) string {
	return sse("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, i, block))
}

func adds(i int, kind, field, text string) string {
	return sse("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":{"type":"%s_delta",%q:%q}`, i, kind, field, text))
}

func closes(i int) string { return sse("content_block_stop", fmt.Sprintf(`,"index":%d`, i)) }

func ends(reason string) string {
	return sse("message_delta", `,"delta":{"stop_reason":"`+reason+`"},"usage":{"input_tokens":null,"output_tokens":9}`) + sse("message_stop", "")
}

// whole streams blocks that each arrive in one piece.
func whole(blocks ...string) string {
	body := begin
	for i, b := range blocks {
		body += opens(i, b) + closes(i)
	}
	return body
}

const (
	words = `{"type":"text","text":"Hello"}`
	use   = `{"type":"tool_use","id":"a","name":"f","input":{}}`
)
