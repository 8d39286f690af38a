//go:build unix

package cli_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/journal"
)

// answer returns the status and body of the reply to a request such as "GET /healthz", and its header. Headers are names and values in turn.
func (s service) answer(line, body string, headers ...string) (string, http.Header) {
	method, path, _ := strings.Cut(line, " ")
	r, err := http.NewRequestWithContext(s.Context(), method, s.URL+path, strings.NewReader(body))
	s.must(err)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	reply, err := http.DefaultTransport.RoundTrip(r)
	s.must(err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	s.must(err)
	return fmt.Sprint(reply.StatusCode, " ", string(text)), reply.Header
}

func (s service) answers(pattern, line, body string, headers ...string) http.Header {
	s.Helper()
	text, header := s.answer(line, body, headers...)
	if !regexp.MustCompile(pattern).MatchString(text) {
		s.Errorf("%s: want %s, got %.300s", line, pattern, text)
	}
	return header
}

func (s service) issue(who agentos.Actor) string {
	t, err := api.Issue.Call(s.Context(), s.Client, api.NewToken{Actor: who})
	s.must(err)
	return t.Secret
}

func TestPsShowsNodes(t *testing.T) {
	c := newCluster(t)
	c.expect(c.command("agentos", "ps", "--nodes"), 0, "No nodes.")
	c.write("before", "")
	home := t.TempDir()
	s := c.node("AGENTOS_HOME="+home, "AGENTOS_HOST=a\x1b[2J\nb", "AGENTOS_LABELS=gpu,\u202ebig")
	s.submit(c.trusted("note", 1))
	c.held()
	row := fmt.Sprintf(`HOST +PROCESS +RUNNING +SEEN +LABELS\na\\u001b\[2j b +%d@\S+ +1 of \d+ +\S+ ago +gpu,\\u202ebig\n\z`, s.process.Process.Pid)
	for args, want := range map[string]string{"ps": `\AID .*\n.* running .*\n\n` + row, "ps --nodes": `\A` + row} {
		if out, err := s.client(strings.Fields(args)...).Output(); !regexp.MustCompile(want).Match(out) {
			t.Errorf("%s: %v\n%s", args, err, out)
		}
	}
	for args, want := range map[string]string{"ps --json": "state", "ps --nodes --json": "slots"} {
		var rows []map[string]jsontext.Value
		if out, _ := c.command("agentos", strings.Fields(args)...).Output(); json.Unmarshal(out, &rows) != nil || len(rows) != 1 || rows[0][want] == nil {
			t.Errorf("%s: %s", args, out)
		}
	}
	tenant := s
	tenant.Token = s.issue(agentos.Actor{Name: "t", Tenant: "acme", Roles: []string{agentos.Admin}})
	c.expect(tenant.client("ps", "--nodes"), 0, "No nodes.")
	s.signal(syscall.SIGKILL)
	_ = s.process.Wait()
	c.expect(c.command("agentos", "ps", "--nodes", "--home", home), 0, " ago, silent ")
}

func TestRequestsMayReachAnyNode(t *testing.T) {
	const secret = "the-secret-of-the-hook"
	c := newCluster(t)
	c.write("agentos.yaml", `
server: {url: "http://agents.test", private_push: true}
workflows: {ship: {steps: {ok: {sign_off: "Go?"}}}}
webhooks: {push: {secret: `+secret+`, run: ship}}`)
	node := func() service { // its sign-in link has the balancer's address
		s := c.node()
		s.logs("give every node the same AGENTOS_TOKEN")
		s.URL = regexp.MustCompile(` at (http://\S+)\n`).FindStringSubmatch(read(filepath.Join(c.dir, "log")))[1]
		return s
	}
	a, b := node(), node()
	token := a.issue(agentos.Actor{Name: "ann", Roles: []string{agentos.Admin}})

	cookie, _, _ := strings.Cut(a.answers("^303", "POST /session", "token="+token).Get("Set-Cookie"), ";")
	b.answers(`^200 .*"ann"`, "GET /v1/me", "", "Cookie", cookie)
	b.answers("^204", "DELETE /session", "", "Cookie", cookie, "Origin", "http://agents.test")
	a.answers("^401", "GET /v1/me", "", "Cookie", cookie)

	// A delivery that comes to both starts one run, and each subscriber hears once that it has ended.
	var run string
	var heard atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "TASK_STATE_COMPLETED") {
			heard.Add(1)
			time.Sleep(500 * time.Millisecond) // a slow receiver, so that both nodes find the news undelivered
		}
	}))
	defer receiver.Close()
	for i, s := range []service{a, b} {
		receipt, _ := s.answer("POST /hooks/push", "{}", "X-Gitlab-Token", secret)
		if run = cmp.Or(run, strings.Split(receipt, `"`)[3]); !strings.Contains(receipt, run) {
			t.Fatalf("after run %s, the same delivery got %s", run, receipt)
		}
		s.answers(`"result"`, "POST /a2a/ship",
			fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"CreateTaskPushNotificationConfig","params":{"taskId":%q,"url":"%s/%d"}}`, run, receiver.URL, i),
			"Authorization", "Bearer "+token, "A2A-Version", "1.0")
	}
	c.await(run, journal.Blocked, "sign")
	b.decide(run, agentos.Decision{Verdict: journal.Approve})
	c.must(eventually(func() bool {
		dossiers, err := c.store.Records(t.Context(), "a2a", run)
		return err == nil && len(dossiers) == 0
	}))
	if heard.Load() != 2 {
		t.Errorf("two subscribers got %d notifications", heard.Load())
	}

	// A node tells the balancer that it is leaving while it still answers.
	a.answers("^200 ok", "GET /healthz", "")
	a.signal(syscall.SIGTERM)
	c.must(eventually(func() bool { text, _ := a.answer("GET /healthz", ""); return text == "503 draining\n" }))
	a.answers("^200", "GET /v1/me", "", "Authorization", "Bearer "+token)
	b.answers("^200 ok", "GET /healthz", "")
	c.database.Stop()
	b.answers("^503 the store", "GET /healthz", "")
}
