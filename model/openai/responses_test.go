package openai

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agentos/agentos/model"
)

func (s *server) respond(t *testing.T, history ...model.Message) outcome {
	return next(t.Context(), NewResponses(local, s.client()).Open(model.Prompt{}), append([]model.Message{hello}, history...)...)
}

func items(list ...string) (body string) {
	for _, item := range list {
		body += event(`{"type":"response.output_item.done","item":` + item + `}`)
	}
	return body
}

const (
	sealed     = `{"type":"reasoning","id":"rs","encrypted_content":"x","summary":[]}`
	called     = `{"type":"function_call","id":"fc","call_id":"a","name":"f","arguments":"{}"}`
	commentary = `{"type":"message","id":"msg","role":"assistant","status":"completed","phase":"commentary","content":[{"type":"output_text","text":"Hm.","annotations":[]}]}`
	completed  = `data: {"type":"response.completed","response":{"status":"completed"}}` + "\n\n"
)

func TestReasoningGoesBackWithItsFollowingItemOrNotAtAll(t *testing.T) {
	const bareCall = `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`
	const bareText = `{"type":"message","role":"assistant","phase":"commentary","content":"Hm."}`
	for name, c := range map[string]struct{ got, want []string }{
		"in order":            {[]string{sealed, commentary, sealed, called}, []string{sealed, commentary, sealed, called}},
		"with nothing after":  {[]string{sealed, called, sealed}, []string{sealed, called}},
		"with no content":     {[]string{`{"type":"reasoning","id":"rs"}`, commentary, called}, []string{bareText, bareCall}},
		"before an odd item":  {[]string{sealed, `{"type":"web_search_call"}`, called}, []string{bareCall}},
		"phase, no reasoning": {[]string{commentary, called}, []string{bareText, bareCall}},
	} {
		s := server{body: items(c.got...) + completed}
		s.respond(t, turn(1, s.respond(t).Message)...)
		equal(t, name, regexp.MustCompile(`"hello"},(.*),{"type":"function_call_output"`).FindStringSubmatch(s.sent)[1], strings.Join(c.want, ","))
	}
	s := server{body: items(commentary, sealed, called) + completed}
	m := s.respond(t).Message
	m.Calls = nil
	s.respond(t, m, hello)
	equal(t, "reasoning is sent for a call that was dropped", strings.Contains(s.sent, `"rs"`), false)
}

func TestEncryptedContentComesFromTheFinishedItem(t *testing.T) {
	s := server{body: recorded(t, "openai-responses/openai-reasoning-tool-stream.sse")}
	s.respond(t, turn(1, s.respond(t).Message)...)
	contains(t, s.sent, regexp.MustCompile(`output_item.done".*?("encrypted_content":".+?")`).FindStringSubmatch(s.body)[1])
}

func TestHowAResponseEnds(t *testing.T) {
	incomplete := func(reason string) string {
		return event(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + reason + `"}}}`)
	}
	for body, want := range map[string]string{
		incomplete("max_output_tokens"): "length",
		incomplete("content_filter"):    "refused",
		incomplete("other"):             "unavailable",
		items(`{"type":"message","content":[{"refusal":"No."}]}`) + completed:          "refused",
		items(`{"type":"function_call"}`) + completed:                                  "bad_tool_call",
		event(`{"type":"error","code":"context_length_exceeded","message":"no"}`):      "overflow",
		event(`{"type":"response.output_item.added"}`) + completed:                     "unavailable",
		event(`{"type":"response.output_text.delta","delta":"lost"}`) + completed:      "unavailable",
		event(`{"type":"response.failed","response":{"error":{"code":"429"}}}`) + done: "rate_limit",
		items(called) + done:       "unavailable",
		`{"status":"in_progress"}`: "unavailable",
	} {
		got := (&server{body: body}).respond(t)
		equal(t, body, string(got.Stop)+string(got.kind()), want)
	}
}

func TestResponseCutAnywhereIsAFailedAttempt(t *testing.T) {
	body := strings.TrimSpace(items(sealed, commentary, called) + completed)
	for n := range len(body) {
		equal(t, body[:n], (&server{body: body[:n]}).respond(t).kind(), model.Unavailable)
	}
}

// FuzzAnyResponse checks that any bytes give a classified error, or else a reply
// that said it had ended and can be sent back, however the network splits them.
func FuzzAnyResponse(f *testing.F) {
	f.Add(event(`{"type":"response.output_text.delta","delta":"H"}`) + items(sealed, commentary, called) + completed)
	f.Add(`{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[` + commentary + `],"usage":{"input_tokens":1}}`)
	f.Add(event(`{"type":"error","error":{"code":429}}`))
	f.Fuzz(func(t *testing.T, body string) {
		got := (&server{body: body}).respond(t)
		split := (&server{open: func(context.Context) io.Reader { return iotest.OneByteReader(strings.NewReader(body)) }}).respond(t)
		equal(t, "reply read a byte at a time", split.Reply, got.Reply)
		equal(t, "kind read a byte at a time", split.kind(), got.kind())
		if got.err != nil {
			equal(t, "unclassified", strings.HasPrefix(string(got.kind()), "unclassified"), false)
			equal(t, "message beside an error", got.Message, model.Message{})
			return
		}
		equal(t, "it ended", strings.Contains(body, "complete") || strings.Contains(body, `\u`), true)
		equal(t, "sending it back", (&server{body: completed}).respond(t, turn(1, got.Message)...).kind(), "")
	})
}
