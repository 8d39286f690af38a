package openai

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
)

func TestEnvironmentNeverReachesAConfiguredAddress(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "http://env.test/v1")
	t.Setenv("OPENAI_API_KEY", "env-key")
	t.Setenv("OPENAI_ADMIN_KEY", "env-admin")
	t.Setenv("OPENAI_ORG_ID", "env-org")
	t.Setenv("OPENAI_PROJECT_ID", "env-project")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Token: env-token")
	for want, config := range map[string]Config{
		"env.test|Bearer env-key|env-org|env-project|env-token": {},
		"env.test|Bearer mine|env-org|env-project|env-token":    {APIKey: "mine"},
		"local.test||||":            local,
		"local.test|Bearer mine|||": {BaseURL: local.BaseURL, APIKey: "mine\n"},
	} {
		var s server
		s.ask(t, config)
		got := s.request.URL.Host
		for _, name := range []string{"Authorization", "OpenAI-Organization", "OpenAI-Project", "X-Token"} {
			got += "|" + s.request.Header.Get(name)
		}
		equal(t, "host and headers", got, want)
	}
}

func TestUnusableConfigFailsWithoutARequest(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "")
	t.Setenv("OPENAI_API_KEY", "")
	for _, c := range []struct {
		base string
		kind model.ErrorKind
		hint string
	}{
		{"", model.Auth, "set OPENAI_API_KEY"},
		{defaultBaseURL, model.Auth, "set the model's API key"},
		{"local.test:8080/v1", model.NotFound, "base URL"},
		{"http://[", model.NotFound, "base URL"},
	} {
		var s server
		got := s.ask(t, Config{BaseURL: c.base})
		equal(t, "kind", got.kind(), c.kind)
		equal(t, "request", s.sent, "")
		contains(t, fmt.Sprint(got.err), c.hint)
	}
}

func TestFailedCallIsNotRetried(t *testing.T) {
	var requests atomic.Int32
	s := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		requests.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer s.Close()
	equal(t, "kind", next(t.Context(), New(Config{BaseURL: s.URL}).Open(model.Prompt{}), hello).kind(), model.Unavailable)
	equal(t, "requests", requests.Load(), 1)
}

// Every task is in flight at once in each round, and the end of each response
// is sent only after its [DONE]. The last request outgrows the write buffer.
func TestEveryTaskKeepsItsConnection(t *testing.T) {
	const tasks, rounds = 150, 3
	var arrived [rounds]sync.WaitGroup
	for i := range arrived {
		arrived[i].Add(tasks)
	}
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req request
		if err := json.UnmarshalRead(r.Body, &req); err != nil {
			t.Error(err)
			return
		}
		round := &arrived[len(req.Messages)-1]
		round.Done()
		round.Wait()
		_, _ = io.WriteString(w, fine)
		_ = http.NewResponseController(w).Flush()
		_, _ = io.WriteString(w, strings.Repeat(":\n", 4096))
	}))
	var connections atomic.Int32
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	s.Start()
	defer s.Close()

	chat := New(Config{BaseURL: s.URL})
	var conversations [tasks]model.Conversation
	for i := range conversations {
		conversations[i] = chat.Open(model.Prompt{})
	}
	var history []model.Message
	for range rounds {
		history = append(history, model.Message{Role: model.User, Text: strings.Repeat("x", 15<<10)})
		var round sync.WaitGroup
		for _, c := range conversations {
			round.Go(func() { equal(t, "text", next(t.Context(), c, history...).Message.Text, "fine") })
		}
		round.Wait()
	}
	equal(t, "connections", connections.Load(), tasks)
}
