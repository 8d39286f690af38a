package openai

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/model"
)

// bothWays returns a model that posts from a template, and one that an idle option sends through the SDK.
func bothWays(t *testing.T, config Config) (templated, viaSDK *Chat) {
	t.Helper()
	templated, viaSDK = New(config), New(config, option.WithMaxRetries(0))
	if templated.template == nil || viaSDK.template != nil {
		t.Fatal("only a model with no options should have a template")
	}
	return templated, viaSDK
}

func TestTheTemplateSendsWhatTheSDKWould(t *testing.T) {
	type received struct {
		Line, Body string
		Header     http.Header
	}
	requests := make(chan received, 1)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- received{r.Method + " " + r.RequestURI, string(body), r.Header}
		_, _ = io.WriteString(w, fine)
	}))
	defer s.Close()
	t.Setenv("OPENAI_BASE_URL", s.URL+"/v1")
	t.Setenv("OPENAI_API_KEY", "key")
	t.Setenv("OPENAI_ORG_ID", "org")
	templated, viaSDK := bothWays(t, Config{Model: "m"})

	// The second call has no hop, so it shows any that the first left in the template.
	for _, call := range []struct {
		depth int
		hop   string
	}{{2, "depth=2"}, {0, ""}} {
		ask := func(m *Chat) received {
			ctx := model.WithHop(t.Context(), model.Hop{Depth: call.depth})
			if o := next(ctx, m.Open(model.Prompt{}), hello); o.err != nil {
				t.Fatal(o.err)
			}
			return <-requests
		}
		got := ask(templated)
		equal(t, "the request", got, ask(viaSDK))
		h := got.Header
		equal(t, "its address and headers",
			[]string{got.Line, h.Get("Authorization"), h.Get("Openai-Organization"), h.Get(model.HopHeader), h.Get("X-Stainless-Os")},
			[]string{"POST /v1/chat/completions", "Bearer key", "org", call.hop, ""})
	}
}

// The conformance suite checks that a redirect to another server is not followed.
func TestRedirectsWithinAServer(t *testing.T) {
	s := mock.New()
	defer s.Close()
	again := mock.Reply{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {"/v1/chat/completions"}}}
	templated, viaSDK := bothWays(t, Config{Model: "m", BaseURL: s.URL + "/v1", APIKey: mock.Key})
	for name, m := range map[string]*Chat{"template": templated, "SDK": viaSDK} {
		s.Add(again, mock.Reply{Text: "followed"})
		equal(t, name+": with the key and the body", next(t.Context(), m.Open(model.Prompt{}), hello).text, "followed")

		for range 10 {
			s.Add(again)
		}
		equal(t, name+": a loop", next(t.Context(), m.Open(model.Prompt{}), hello).kind(), model.InvalidRequest)
		equal(t, name+": redirects left", s.Unplayed(), 0)
	}
}
