package gemini

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

var (
	hello = model.Message{Role: model.User, Text: "hi"}
	local = Config{Model: newest, BaseURL: "http://127.0.0.1", APIKey: "secret-key"}
)

// A fake answers every request from memory, and keeps the last one.
type fake struct {
	status int
	reply  string
	stall  bool // after reply

	request *http.Request
	sent    string
}

func (f *fake) RoundTrip(r *http.Request) (*http.Response, error) {
	sent, err := io.ReadAll(r.Body)
	f.request, f.sent = r, string(sent)
	var body io.Reader = strings.NewReader(f.reply)
	if f.stall {
		rest, w := io.Pipe()
		context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
		body = io.MultiReader(body, rest)
	}
	return &http.Response{StatusCode: max(f.status, 200), Body: io.NopCloser(body)}, err
}

func (f *fake) serve(s *server) {
	s.client = func(context.Context) (*http.Client, error) { return &http.Client{Transport: f}, nil }
}

func (f *fake) next(t *testing.T, m *Model, history ...model.Message) (model.Reply, error) {
	f.serve(m.server)
	return m.Open(model.Prompt{}).Next(t.Context(), history, func(model.Delta) {})
}

// js lets JSON be written with single quotes.
func js(s string) string { return strings.ReplaceAll(s, "'", `"`) }

func event(parts, finish string) string {
	return js(`data: {'candidates':[{'content':{'parts':[` + parts + `]},'finishReason':'` + finish + "'}]}\r\n\r\n")
}

var finished = event(`{'text':'ok'}`, "STOP")

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s, -want +got:\n%s", what, diff)
	}
}

func kindOf(err error) model.ErrorKind {
	if e, ok := errors.AsType[*model.Error](err); ok {
		return e.Kind
	} else if err != nil {
		return "unclassified"
	}
	return ""
}

func TestHowRepliesEnd(t *testing.T) {
	cases := map[string]string{
		js(`data: {'promptFeedback':{'blockReason':'JAILBREAK'}}`): "refusal",
		event(`{'functionCall':{'args':{}}}`, "STOP"):              "bad_tool_call",
		finished + js(`data: {'error':{'code':429}}`):              "rate_limit",
		finished + js(`[{'error':{'code':400,'message':'no'}}]`):   "invalid_request",
		finished + js(`data: {'error':'no'}`):                      "unavailable",
		finished + event(`{'text':'more'}`, ""):                    "unavailable",
		finished + event(`{'text':''}`, ""):                        "",
		"data: {]\n\n" + finished:                                  "unavailable",
		event(`{'text':1}`, "STOP"):                                "unavailable",
		"<html>":                                                   "unavailable",
	}
	for want, reasons := range map[string]string{
		"length":          "MAX_TOKENS CONTINUATION",
		"refused":         "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR ESCALATION IMAGE_SAFETY",
		"bad_tool_call":   "MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS",
		"unavailable":     "OTHER MALFORMED_RESPONSE FINISH_REASON_UNSPECIFIED UNHEARD_OF",
		"invalid_request": "MISSING_THOUGHT_SIGNATURE",
		"auth":            "PUP_LIMITED_DISABLED",
	} {
		for reason := range strings.FieldsSeq(reasons) {
			cases[event(`{'text':'a'}`, reason)] = want
		}
	}
	whole := event(`{'functionCall':{'name':'f'}}`, "") + strings.TrimSpace(finished)
	for cut := range len(whole) {
		cases[whole[:cut]] = "unavailable"
	}
	m := New(local)
	for body, want := range cases {
		reply, err := (&fake{reply: body}).next(t, m, hello)
		equal(t, body, string(reply.Stop)+string(kindOf(err)), want)
	}
}

func TestUsageAfterTheFinishCounts(t *testing.T) {
	usage := js(`data: {'usageMetadata':{'promptTokenCount':9,'toolUsePromptTokenCount':1,'thoughtsTokenCount':3}}`)
	for _, before := range []string{finished, event("", "OTHER")} {
		reply, _ := (&fake{reply: before + usage}).next(t, New(local), hello)
		equal(t, "usage", reply.Usage, &model.Usage{Input: 10, Output: 3})
	}
}

func TestRepliesAreBounded(t *testing.T) {
	for _, body := range []string{
		strings.Repeat(event(`{'thought':true,'text':'`+strings.Repeat("x", 1<<20)+`'}`, ""), wire.MaxReply>>20+1),
		strings.Repeat(event(`{'functionCall':{'name':'f'}}`, ""), wire.MaxParts+1),
	} {
		_, err := (&fake{reply: body + finished}).next(t, New(local), hello)
		equal(t, "kind", kindOf(err), model.Unavailable)
	}
}

func TestStallsTimeOut(t *testing.T) {
	for status, want := range map[int]model.ErrorKind{200: model.Unavailable, 429: model.RateLimit} {
		synctest.Test(t, func(t *testing.T) {
			_, err := (&fake{status: status, reply: event(`{'text':'a'}`, ""), stall: true}).next(t, New(local), hello)
			equal(t, "kind", kindOf(err), want)
		})
	}
}

func TestErrorsGoByTheBody(t *testing.T) {
	const quota = `{'error':{'message':'quota','details':[{'violations':[{'quotaId':'Requests%s'}]},{'retryDelay':'34.4s'}]}}`
	for _, c := range []struct {
		body string
		want model.Error
	}{
		{fmt.Sprintf(quota, "PerMinute"), model.Error{Kind: model.RateLimit, Status: 429, Message: "quota", RetryAfter: 34400 * time.Millisecond}},
		{"[" + fmt.Sprintf(quota, "PerDay") + "]", model.Error{Kind: model.Quota, Status: 429, Message: "quota", RetryAfter: 34400 * time.Millisecond}},
		{`{'error':{'message':'API key not valid: secret-key'}}`, model.Error{Kind: model.Auth, Status: 400, Message: "API key not valid: [key]"}},
		{`{'error':{'message':'The input token count exceeds the maximum'}}`, model.Error{Kind: model.Overflow, Status: 400, Message: "The input token count exceeds the maximum"}},
		{`<html>`, model.Error{Kind: model.Unavailable, Status: 502, Message: "<html>"}},
		{``, model.Error{Kind: model.Unavailable, Status: 408, Message: "Request Timeout"}},
	} {
		_, err := (&fake{status: c.want.Status, reply: js(c.body)}).next(t, New(local), hello)
		got, _ := errors.AsType[*model.Error](err)
		equal(t, c.body, got, &c.want)
	}
}

// FuzzStream checks that any bytes give a classified failure, or else a reply
// that was finished, matches what streamed and can go back as it came.
func FuzzStream(f *testing.F) {
	f.Add(finished)
	f.Add(event(signedParts, "") + finished)
	f.Add(js(`data: {'promptFeedback':{'blockReason':'OTHER'},'usageMetadata':{'promptTokenCount':1}}` + "\n\n[{'error':{'code':500}}]"))
	m := New(local)
	f.Fuzz(func(t *testing.T, body string) {
		(&fake{reply: body}).serve(m.server)
		var streamed strings.Builder
		c := &conversation{Model: m}
		reply, err := c.Next(t.Context(), []model.Message{hello}, func(d model.Delta) {
			if !d.Reasoning {
				streamed.WriteString(d.Text)
			}
		})
		if err != nil {
			equal(t, "unclassified", kindOf(err) == "unclassified", false)
			equal(t, "message", reply.Message, model.Message{})
			return
		}
		equal(t, "finished", strings.Contains(body, "finishReason") || strings.Contains(body, `\u`), true)
		equal(t, "text", reply.Message.Text, streamed.String())
		_, own := c.slots(&reply.Message)
		equal(t, "native data fits", own, reply.Message.Native != nil)
		equal(t, "encoding", c.encode([]model.Message{hello, reply.Message}), nil)
	})
}
