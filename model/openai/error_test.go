package openai

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentos/agentos/model"
)

func TestErrorsAreClassifiedByBodyAndStatus(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   model.ErrorKind
	}{
		{400, `{"error":{"message":"no","code":null}}`, model.InvalidRequest},
		{422, `{"message":{"detail":["no"]},"type":"invalid_request_error"}`, model.InvalidRequest},
		{400, `{"error":{"code":"context_length_exceeded"}}`, model.Overflow},
		{400, `{"object":"error","message":"This model's maximum context length is 8192 tokens"}`, model.Overflow},
		{400, `{"error":{"code":400,"type":"exceed_context_size_error"}}`, model.Overflow},
		{400, `{"error":{"message":"Range of input length should be [1, 30720]"}}`, model.Overflow},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long"}}}`, model.Overflow},
		{400, `[{"error":{"message":"The input token count (9) exceeds the maximum (8)"}}]`, model.Overflow},
		{413, ``, model.Overflow},
		{400, `{"error":{"code":"Arrearage"}}`, model.Quota},
		{402, `{"error":{"message":"Insufficient Balance"}}`, model.Quota},
		{429, `{"error":{"type":"insufficient_quota","code":"something_new"}}`, model.Quota},
		{429, `{"error":{"code":"project_spend_limit_exceeded"}}`, model.Quota},
		{429, `[{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDay"}]}]}}]`, model.Quota},
		{429, `[{"error":{"message":"quota","details":[{"violations":[{"quotaId":"RequestsPerMinute"}]}]}}]`, model.RateLimit},
		{401, `Unauthorized`, model.Auth},
		{403, `{}`, model.Auth},
		{404, `{"error":"model 'm' not found"}`, model.NotFound},
		{408, ``, model.Unavailable},
		{409, ``, model.Unavailable},
		{502, `<html>Bad Gateway</html>`, model.Unavailable},
		{529, `{"error":{"type":"overloaded_error"}}`, model.Unavailable},
		{200, `{"error":{"code":429,"message":"slow down"}}`, model.RateLimit},
		{200, event(`{"error":{"code":"402"}}`), model.Quota},
		{200, event(`{"error":{"code":"context_length_exceeded"}}`), model.Overflow},
		{200, event(`{"error":{"type":"server_error"}}`), model.Unavailable},
	} {
		equal(t, fmt.Sprint(c.status, c.body), (&server{status: c.status, body: c.body}).ask(t, local).kind(), c.want)
	}
}

func TestSpentQuotaAtQwenMayBeARateLimit(t *testing.T) {
	s := server{status: 429, body: `{"error":{"code":"insufficient_quota"}}`}
	equal(t, "kind", s.ask(t, Config{BaseURL: "https://dashscope.aliyuncs.com/compatible-mode/v1"}).kind(), model.RateLimit)
}

func TestServerSaysWhetherAndWhenToRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
		for _, c := range []struct {
			server
			kind model.ErrorKind
			wait time.Duration
		}{
			{server{status: 429, header: http.Header{"Retry-After": {"2"}}}, model.RateLimit, 2 * time.Second},
			{server{status: 429, header: http.Header{"Retry-After": {"2"}, "Retry-After-Ms": {"1.5"}}}, model.RateLimit, 1500 * time.Microsecond},
			{server{status: 503, header: http.Header{"Retry-After": {inAnHour}}}, model.Unavailable, time.Hour},
			{server{status: 429, header: http.Header{"Retry-After": {"-3"}, "Retry-After-Ms": {"soon"}}}, model.RateLimit, 0},
			{server{status: 402, header: http.Header{"Retry-After": {"5"}}}, model.RateLimit, 5 * time.Second},
			{server{status: 429, body: `[{"error":{"details":[{},{"retryDelay":"0.25s"}]}}]`}, model.RateLimit, time.Second / 4},
			{server{status: 400, header: http.Header{"X-Should-Retry": {"true"}}}, model.Unavailable, 0},
			{server{status: 429, header: http.Header{"X-Should-Retry": {"false"}}}, model.Quota, 0},
			{server{status: 500, header: http.Header{"X-Should-Retry": {"false"}}}, model.InvalidRequest, 0},
		} {
			got, ok := errors.AsType[*model.Error](c.ask(t, local).err)
			if !ok || got.Kind != c.kind || got.RetryAfter != c.wait || got.Status != c.status {
				t.Errorf("%d %v %s: got %#v, want %s after %v", c.status, c.header, c.body, got, c.kind, c.wait)
			}
		}
	})
}

func TestErrorNeverHoldsTheKey(t *testing.T) {
	const key = "sk-test-0123456789"
	for _, s := range []server{
		{status: 401, body: `{"error":{"message":"Incorrect key: ` + key + `"}}`},
		{status: 500, body: "Authorization: Bearer " + key},
		{status: 500, body: strings.Repeat(key+"...", 9000)},
		{body: event(`{"error":"` + key + `"}`)},
	} {
		message := fmt.Sprint(s.ask(t, Config{BaseURL: local.BaseURL, APIKey: key}).err)
		if strings.Contains(message, "sk-") || !strings.Contains(message, "[key]") || len(message) > 2100 {
			t.Errorf("got %q, want a short message with the key masked", message)
		}
	}
	s := server{status: 401, body: "unexpected key x"}
	equal(t, "with a short key", fmt.Sprint(s.ask(t, Config{BaseURL: local.BaseURL, APIKey: "x"}).err), "HTTP 401: unexpected key [key]")
}
