package trigger

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/feed"
	"github.com/agentos/agentos/journal"
)

// A site is a config with a workflow w, which waits for a sign-off, and its state.
type site struct {
	*testing.T
	dir string
}

func newSite(t *testing.T) site { return site{t, t.TempDir()} }

func (s site) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

// open returns one more server's triggers, not yet adopted.
func (s site) open(file, yaml string) (*Service, config.Triggers) {
	path := filepath.Join(s.dir, file)
	s.must(os.WriteFile(path, []byte("workflows:\n  w: {steps: {ok: {sign_off: Go}}}\n"+yaml), 0o600))
	cfg, err := config.Loader{Home: filepath.Join(s.dir, "state")}.Service(path)
	s.must(err)
	cfg.Detached = true
	rt, err := agentos.Open(s.Context(), cfg.Config)
	s.must(err)
	service := &Service{Runtime: rt, Address: "http://here.test", Log: slog.New(slog.DiscardHandler)}
	s.Cleanup(func() { service.Close(); s.must(rt.Close()) })
	return service, cfg.Triggers
}

func (s site) runs(service *Service) []agentos.Status {
	runs, err := service.Runtime.Runs(s.Context(), journal.Filter{})
	s.must(err)
	slices.Reverse(runs)
	return runs
}

func TestSchedulesFireOnceAtTheirTimes(t *testing.T) {
	for _, c := range []struct {
		name, cron, from, want string
		step                   time.Duration
		steps                  int
	}{
		{"skipped", "30 2 * * *", "2027-03-14T05:00:00Z", "14 07:00", 30 * time.Minute, 12},
		{"repeated", "30 1 * * *", "2027-11-07T04:00:00Z", "07 05:30", 30 * time.Minute, 12},
		{"day or weekday", "0 7 5 * 7", "2027-01-01T12:00:00Z", "03 12:00 05 12:00 10 12:00", 24 * time.Hour, 12},
		{"a starred day and a weekday", "0 7 */2 * 5-7", "2027-01-01T12:00:00Z", "03 12:00 09 12:00", 24 * time.Hour, 12},
		{"one catch-up", "0 * * * *", "2027-01-01T12:00:00Z", "09 12:00", 8 * 24 * time.Hour, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, yaml := newSite(t), fmt.Sprintf("schedules:\n  s: {cron: %q, timezone: America/New_York, run: w, tenant: acme}", c.cron)
			a, triggers := s.open("a.yaml", yaml)
			b, _ := s.open("a.yaml", yaml)
			now, _ := time.Parse(time.RFC3339, c.from)
			var fired []string
			for range c.steps {
				var wg sync.WaitGroup
				for _, server := range []*Service{a, b, a} {
					wg.Go(func() {
						if err := server.fire(t.Context(), triggers, triggers.Schedules[0], now); err != nil && !errors.Is(err, journal.ErrConflict) {
							t.Error(err)
						}
					})
				}
				wg.Wait()
				for _, run := range s.runs(a)[len(fired):] {
					if fired = append(fired, now.Format("02 15:04")); run.Caller != "schedule:s" || run.Tenant != "acme" {
						t.Errorf("%s started it for %s", run.Caller, run.Tenant)
					}
				}
				now = now.Add(c.step)
			}
			if got := strings.Join(fired, " "); got != c.want {
				t.Errorf("fired at %s, want %s", got, c.want)
			}
		})
	}
}

func TestAScheduleRepeatsNothingAfterACrashOrAnEdit(t *testing.T) {
	s := newSite(t)
	a, triggers := s.open("a.yaml", "retention: 1h\nschedules:\n  s: {cron: '@daily', run: w}")
	midnight := time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)
	fire := func(after time.Duration, want int) {
		t.Helper()
		if s.must(a.fire(t.Context(), triggers, triggers.Schedules[0], midnight.Add(after))); len(s.runs(a)) != want {
			t.Fatalf("%d runs after %s", len(s.runs(a)), after)
		}
	}
	crash := func() { // as if it had died just after starting the run
		c := feed.NewCell[turn](a.Runtime.Store(), scheduleKind, recordName(triggers.Origin, triggers.Schedules[0].ID))
		s.must(cmp.Or(c.Load(t.Context(), nil), c.Swap(t.Context(), turn{midnight, midnight})))
	}
	fire(-time.Minute, 0)
	fire(0, 1)
	crash()
	fire(time.Minute, 1)
	run, err := a.Runtime.Cancel(t.Context(), s.runs(a)[0].ID)
	s.must(err)
	_, err = run.Wait(t.Context())
	s.must(cmp.Or(err, a.Runtime.Store().Forget(t.Context(), []string{run.ID}, "", midnight)))
	crash()
	fire(2*time.Hour, 0)
	a, triggers = s.open("a.yaml", "schedules:\n  s: {cron: '@daily', run: w, prompt: edited}")
	fire(50*time.Hour, 0)
	fire(72*time.Hour, 1)
}

// The signatures are the examples that GitHub and Standard Webhooks publish.
func TestSignatures(t *testing.T) {
	sent := time.Unix(1614265330, 0)
	standard := http.Header{
		"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
		"Webhook-Signature": {"v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
	}
	for _, c := range []struct {
		secret, body  string
		header        http.Header
		signed, dated bool
	}{
		{"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`, standard, true, true},
		{"It's a Secret to Everybody", "Hello, World!", http.Header{"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}}, true, false},
		{"a token", "{}", http.Header{"X-Gitlab-Token": {"a token"}}, false, false},
	} {
		passes := func(secret, body string, h http.Header, off time.Duration) bool {
			_, ok := verify(secret, h, []byte(body), sent.Add(off))
			return ok
		}
		got := []bool{
			passes(c.secret, c.body, c.header, 0), passes(c.secret+"AAAB", c.body, c.header, 0), passes(c.secret, c.body, nil, 0),
			passes(c.secret, c.body+" ", c.header, 0), passes(c.secret, c.body, c.header, 6*time.Minute), passes(c.secret, c.body, c.header, -6*time.Minute),
		}
		if want := []bool{true, false, false, !c.signed, !c.dated, !c.dated}; !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", c.header, got, want)
		}
	}
}

func TestWebhooksStartEachDeliveryOnce(t *testing.T) {
	const secret = "0123456789abcdef"
	s := newSite(t)
	a, triggers := s.open("a.yaml", `webhooks:
  h: {secret: `+secret+`, run: w, when: 'headers["x-github-event"] == "issues"', prompt: "Fix {{ body.title }}", vars: {n: "{{ body.n }}"}}`)
	a.Adopt(t.Context(), triggers)
	const issue = `{"title":"{{ 1 }} ` + secret + `","n":7}`
	for i, c := range []struct {
		hook, key, event, body string
		status, runs           int
	}{
		{"h", "another secret", "issues", issue, 401, 0},
		{"h", "another secret", "issues", "{", 401, 0},
		{"other", secret, "issues", issue, 404, 0},
		{"h", secret, "ping", "{}", 200, 0},
		{"h", secret, "issues", "{}", 400, 0},
		{"h", secret, "issues", "a=b", 400, 0},
		{"h", secret, "issues", strings.Repeat(" ", maxDelivery) + issue, 413, 0},
		{"h", secret, "issues", issue, 200, 1},
		{"h", secret, "issues", issue, 200, 1},
		{"h", secret, "issues", `{"title":"more","n":8}`, 200, 2},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(c.body))
		r.SetPathValue("name", c.hook)
		r.Header = http.Header{"X-Github-Event": {c.event}, "X-Github-Delivery": {fmt.Sprint(i)}, "X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(sign([]byte(c.key), "", []byte(c.body)))}}
		if a.ServeHTTP(w, r); w.Code != c.status || len(s.runs(a)) != c.runs {
			t.Fatalf("delivery %d: %d runs, and %d %s", i, len(s.runs(a)), w.Code, w.Body)
		}
	}
	events, err := a.Runtime.Store().Events(t.Context(), journal.Query{Task: s.runs(a)[0].ID})
	s.must(err)
	if c := events[0].Data.(journal.TaskCreated); !c.Untrusted || c.Caller != "webhook:h" || c.Vars["n"] != "7" || !strings.HasPrefix(c.Input, "Fix {{ 1 }} ") || strings.Contains(c.Input, secret) {
		t.Errorf("it started %+v", c)
	}
}

func TestOnlyARequestForAPersonIsNews(t *testing.T) {
	for kind, want := range map[journal.RequestKind]bool{journal.Permission: true, journal.Question: true, journal.Callback: false, journal.Result: false} {
		if _, news := noticeOf(journal.Event{Data: journal.ApprovalRequested{Request: journal.Request{Kind: kind}}}); news != want {
			t.Errorf("%s: got %v", kind, news)
		}
	}
}

// A chat stands in for every host that notices go to.
type chat struct {
	sync.Mutex
	down     string
	attempts int
	got      map[string][]notice
}

func (c *chat) RoundTrip(r *http.Request) (*http.Response, error) {
	c.Lock()
	defer c.Unlock()
	if r.Host == c.down {
		c.attempts++
		return &http.Response{StatusCode: http.StatusBadGateway, Body: http.NoBody}, nil
	}
	var n notice
	err := json.UnmarshalRead(r.Body, &n)
	c.got[r.Host] = append(c.got[r.Host], n)
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, err
}

func TestNoticesOutlastADeadTargetAndADeadServer(t *testing.T) {
	hosts := &chat{down: "slow.test", got: map[string][]notice{}}
	poster.Transport = hosts
	defer func() { poster.Transport = nil }()
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		const yaml = "notify:\n- {url: 'http://slow.test'}\n- {on: [waiting], url: 'http://quick.test'}\n"
		a, triggers := s.open("a.yaml", yaml)
		b, _ := s.open("a.yaml", yaml)
		stranger, _ := s.open("other.yaml", "")
		play := func(on *Service) string {
			run, err := on.Runtime.Start(t.Context(), "w", "")
			for _, d := range []agentos.Decision{{Verdict: agentos.Escalate}, {Verdict: agentos.Reject, Message: "<!channel> @here [a](https://x.test) `www.x.test"}} {
				s.must(err)
				_, err = run.Wait(t.Context())
				s.must(err)
				_, err = on.Runtime.Decide(t.Context(), run.ID, d)
			}
			s.must(err)
			_, err = run.Wait(t.Context())
			s.must(err)
			return run.ID
		}
		play(a) // history
		a.Adopt(t.Context(), triggers)
		synctest.Wait()
		b.Adopt(t.Context(), triggers)
		play(stranger)
		id := play(b)
		time.Sleep(2 * time.Minute)
		hosts.Lock()
		quick := hosts.got["quick.test"]
		if len(quick) != 2 || quick[0].Link != "http://here.test/runs/"+id+"#"+quick[0].Request || quick[1].Role != "admin" || hosts.attempts != 7 {
			t.Errorf("%d attempts at one, and the other got %+v", hosts.attempts, quick)
		}
		hosts.Unlock()
		a.stop(0)
		a.stop = nil
		s.must(a.Runtime.Close())
		hosts.Lock()
		hosts.down = ""
		hosts.Unlock()
		time.Sleep(time.Second)
		b.Close()
		slow := hosts.got["slow.test"]
		if len(slow) != 3 || slow[0].ID != quick[0].ID || slow[2].State != journal.Failed || len(hosts.got["quick.test"]) != 2 {
			t.Fatalf("they got %+v", hosts.got)
		}
		text, _, _ := strings.Cut(slow[2].Text, "\n")
		if !strings.Contains(text, "channel") || strings.ContainsAny(text, "<>@./") || strings.Count(text, "`") != 4 {
			t.Errorf("the text is %s", text)
		}
	})
}
