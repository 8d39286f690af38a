package openai

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

func TestEmptyArgumentsAreLeftAsWritten(t *testing.T) {
	for _, args := range []string{"", " \n"} {
		got := answer(t, callsF("a", args)+finish("tool_calls")+done)
		equal(t, "calls", got.calls(), []string{"a f " + args})
	}
}

func TestLastChunkHasUsageAndNoChoices(t *testing.T) {
	running := event(`{"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":1}}`)
	got := answer(t, event(`{"choices":[]}`)+says("hi")+running+finish("stop")+counted+counted+done)
	equal(t, "reply", got.Reply, model.Reply{
		Message: model.Message{Role: model.Assistant, Text: "hi"},
		Usage:   &model.Usage{Input: 7, Output: 3},
	})
}

func TestErrorOrCutInside200IsAFailedAttempt(t *testing.T) {
	start := says("half") + callsF("a", "{}") + counted
	for name, body := range map[string]string{
		"error event":        start + event(`{"error":{"message":"boom"}}`) + done,
		"error after finish": start + finish("stop") + event(`{"error":"boom"}`) + done,
		"flat error":         start + "event: error\n" + event(`{"message":"boom"}`) + done,
		"unframed error":     start + `{"error":{"message":"boom"}}`,
		"error in an array":  start + event(`[{"error":{"message":"boom"}}]`) + done,
		"error in a choice":  start + event(`{"choices":[{"error":{"message":"boom","code":502}}]}`) + done,
		"error as finish":    start + finish("error") + done,
		"out of resources":   start + finish("insufficient_system_resource") + done,
		"end between events": start,
		"end inside event":   start + `data: {"choices":[{"finish_reason":"stop"`,
		"malformed event":    start + event(`{"choices":[}`) + finish("stop") + done,
		"mistyped event":     start + piece(`{"tool_calls":"f"}`) + finish("stop") + done,
	} {
		t.Run(name, func(t *testing.T) {
			s := server{body: body}
			c := s.chat(local).Open(model.Prompt{})
			got, first := next(t.Context(), c, hello), s.sent
			equal(t, "kind", got.kind(), model.Unavailable)
			contains(t, fmt.Sprint(got.err), "HTTP 200: ")
			equal(t, "reply", got.Reply, model.Reply{Usage: &model.Usage{Input: 7, Output: 3}})

			s.body = fine
			equal(t, "text of the retry", next(t.Context(), c, hello).Message.Text, "fine")
			equal(t, "request of the retry", s.sent, first)
		})
	}
}

func TestBrokenConnectionAfterFinishIsAFailedAttempt(t *testing.T) {
	s := server{open: func(context.Context) io.Reader {
		return io.MultiReader(strings.NewReader(says("hi")+finish("stop")), iotest.ErrReader(io.ErrUnexpectedEOF))
	}}
	equal(t, "kind", s.ask(t, local).kind(), model.Unavailable)
}

func TestResponseWithNoCompletionIsAFailedAttempt(t *testing.T) {
	for _, body := range []string{"", done, counted + done, "{}", "<html>Welcome</html>", `{"choices":[{"message":{"content":"cu`} {
		equal(t, "kind of "+body, answer(t, body).kind(), model.Unavailable)
	}
}

func TestOutputLimitInsideACallIsNotRepaired(t *testing.T) {
	for reason, stop := range map[string]model.Stop{"length": model.Length, "model_length": model.Length, "tool_calls": model.Finished} {
		got := answer(t, callsF("a", `{"path": "/et`)+finish(reason)+done)
		equal(t, "stop", got.Stop, stop)
		equal(t, "calls", got.calls(), []string{`a f {"path": "/et`})
	}
}

func TestTextBeforeACallKeepsTheCall(t *testing.T) {
	got := answer(t, says("Let me look.")+callsF("a", "{}")+finish("stop")+done)
	equal(t, "text", got.Message.Text, "Let me look.")
	equal(t, "calls", got.calls(), []string{"a f {}"})
}

func TestCallsAreJoinedFromTheirPieces(t *testing.T) {
	for name, c := range map[string]struct {
		body string
		want []string
	}{
		"interleaved": {
			callsF("a", "{") + callPiece(`{"index":1,"id":"b","function":{"name":"g","arguments":"{"}}`) +
				callPiece(`{"index":0,"function":{"arguments":"}"}},{"index":1,"function":{"arguments":" }"}}`),
			[]string{"a f {}", "b g { }"},
		},
		"index always 0":            {callsF("a", "") + callsF("b", "{}"), []string{"a f ", "b f {}"}},
		"index 0 and no ids":        {callsF("", "{}") + callsF("", "{ }"), []string{" f {}", " f { }"}},
		"id and name in each piece": {callsF("a", `{"x":`) + callsF("a", "{}}") + callsF("a", ""), []string{`a f {"x":{}}`}},
		"no index": {
			callPiece(`{"id":"a","function":{"name":"f"}}`) + callPiece(`{"function":{"arguments":"{}"}}`) +
				callPiece(`{"id":"b","function":{"name":"f","arguments":null}}`),
			[]string{"a f {}", "b f "},
		},
		"arguments as an object": {callPiece(`{"id":7,"function":{"name":"f","arguments":{"x": 1}}}`), []string{`7 f {"x": 1}`}},
		"whole message": {
			event(`{"choices":[{"message":{"tool_calls":[{"function":{"name":"f"}},{"function":{"name":"f"}}]}}]}`),
			[]string{" f ", " f "},
		},
	} {
		equal(t, name, answer(t, c.body+finish("tool_calls")+done).calls(), c.want)
	}
}

func TestUnreadableCallIsABadToolCall(t *testing.T) {
	for _, body := range []string{
		callPiece(`{"function":{"arguments":"{}"}}`) + finish("tool_calls"),
		finish("function_call_filter: MALFORMED_FUNCTION_CALL"),
	} {
		equal(t, "kind", answer(t, body+done).kind(), model.BadToolCall)
	}
}

func TestRefusal(t *testing.T) {
	for _, body := range []string{piece(`{"refusal":"No."}`) + finish("stop"), says("No.") + finish("content_filter")} {
		got := answer(t, body+done)
		equal(t, "stop", got.Stop, model.Refused)
		equal(t, "text", got.Message.Text, "No.")
	}
}

func TestFramingThatServersBend(t *testing.T) {
	for name, body := range map[string]string{
		"CRLF":               strings.ReplaceAll(fine, "\n", "\r\n"),
		"no space":           strings.ReplaceAll(fine, "data: ", "data:"),
		"byte order mark":    "\uFEFF" + fine,
		"keep-alives":        ":\n\n: waiting\n\nevent: ping\ndata:\n\n" + fine,
		"data on two lines":  strings.Replace(fine, `"delta":`, "\ndata: \"delta\":", 1),
		"no last blank line": strings.TrimSpace(fine),
		"no [DONE]":          says("fine") + finish("stop"),
		"no finish reason":   says("fine") + done,
		"noise after [DONE]": fine + says("more"),
		"plain JSON":         "\n\n{\"choices\":\n\n[{\"message\":{\"content\":\"fine\"}}]}",
	} {
		equal(t, name, answer(t, body).Message.Text, "fine")
	}
}

func TestUsageSpellings(t *testing.T) {
	for usage, want := range map[string]*model.Usage{
		`{}`: nil,
		`{"prompt_tokens":9.0,"completion_tokens":null,"prompt_cache_hit_tokens":4}`:             {Input: 9, Cached: 4},
		`{"prompt_tokens":9,"prompt_tokens_details":{"cached_tokens":2,"cache_write_tokens":5}}`: {Input: 9, Cached: 2, CacheWrite: 5},
		`{"prompt_tokens":-1,"completion_tokens":2}`:                                             {Output: 2},
	} {
		equal(t, usage, answer(t, event(`{"usage":`+usage+`}`)+fine).Usage, want)
	}
}

func TestReplySizeIsBounded(t *testing.T) {
	mebibyte := strings.Repeat("x", 1<<20)
	const times = wire.MaxReply>>20 + 1
	for name, body := range map[string]string{
		"one line":    says(strings.Repeat(mebibyte, times)),
		"one event":   strings.Repeat("data: "+mebibyte+"\n", times) + "\n",
		"many events": strings.Repeat(says(mebibyte), times),
	} {
		got := answer(t, body+fine)
		equal(t, name, got.kind(), model.Unavailable)
		contains(t, fmt.Sprint(got.err), wire.ErrTooLarge.Error())
	}
	equal(t, "many calls", answer(t, strings.Repeat(callsF("", "{}"), wire.MaxParts+1)+fine).kind(), model.Unavailable)
}

// drip sends each of parts a minute after the one before, and then nothing.
func drip(parts ...string) func(context.Context) io.Reader {
	return func(ctx context.Context) io.Reader {
		r, w := io.Pipe()
		context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
		go func() {
			for _, part := range parts {
				_, _ = io.WriteString(w, part)
				select {
				case <-time.After(time.Minute):
				case <-ctx.Done():
				}
			}
		}()
		return r
	}
}

func repeat(part string, n int) []string { return strings.SplitAfter(strings.Repeat(part, n), "\n\n") }

func TestStalledStreamTimesOutDespiteKeepAlives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got := (&server{open: drip(append([]string{says("half")}, repeat(":\n\n", 100)...)...)}).ask(t, local)
		equal(t, "kind", got.kind(), model.Unavailable)
		equal(t, "wait on the fake clock", time.Since(start), wire.StallTimeout)
	})
}

// The server also holds the response open after [DONE].
func TestSlowStreamDoesNotTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := (&server{open: drip(append(repeat(says("x"), 100), finish("stop")+done)...)}).ask(t, local)
		equal(t, "text", got.Message.Text, strings.Repeat("x", 100))
	})
}

func TestStalledErrorBodyTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got := (&server{status: 429, open: drip(`{"error":`)}).ask(t, local)
		equal(t, "kind", got.kind(), model.RateLimit)
		equal(t, "wait on the fake clock", time.Since(start), 10*time.Second)
	})
}
