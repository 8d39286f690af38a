package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
	"github.com/agentos/agentos/journal"
)

// retryWindow is how long after a request an SDK may still retry it: twice, with ten minutes for each try.
const retryWindow = 30 * time.Minute

// A turn is one request, and the run that answers it.
type turn struct {
	handler
	request
	key   string // from the client
	retry string // how often an SDK of OpenAI's has sent it before, if it is from one

	run agentos.Status // its position and usage are those before this turn
}

func (h handler) complete(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	t := turn{handler: h, key: strings.Trim(r.Header.Get("Idempotency-Key"), `"`), retry: r.Header.Get("X-Stainless-Retry-Count")}
	err := t.begin(w, r)
	if err == nil {
		w.Header().Set("AgentOS-Run", t.run.ID)
		if t.Stream {
			t.stream(ctx, w)
			return
		}
		var c completion
		if c, err = t.finish(ctx); err == nil {
			web.JSON(w, http.StatusOK, c)
			return
		}
	}
	p := t.problem(ctx, err)
	w.Header().Set("X-Should-Retry", strconv.FormatBool(t.mayRetry(p.Status)))
	Fail(w, p)
}

func (t *turn) problem(ctx context.Context, err error) *problem {
	p := problemOf(cmp.Or(context.Cause(ctx), err))
	p.Run = t.run.ID
	return p
}

// mayRetry reports whether the same request, sent again, would reach the right run. One
// that counts its retries finds its run, and if it has none might find a twin's. Any other starts one.
func (t *turn) mayRetry(status int) bool {
	passing := status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
	return passing && (t.key != "" || (t.retry != "") == (t.run.ID != ""))
}

// begin starts the run, or finds it.
func (t *turn) begin(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	if err := api.Start.Needs.Check(ctx, api.Start.Summary); err != nil { // before its body is read
		return err
	}
	body, err := web.Body(w, r, api.Start.Limit)
	if err != nil {
		return err
	} else if err := json.Unmarshal(body, &t.request, jsontext.AllowInvalidUTF8(true)); err != nil {
		return api.Malformed(err)
	}
	offer, err := t.offer(ctx, t.Model)
	if err = cmp.Or(err, t.check(offer)); err != nil {
		return err
	} else if results := t.results(); len(results) > 0 {
		return t.deliver(ctx, results)
	}
	run, err := t.newRun(offer)
	if err == nil {
		run.Key, err = t.keyFor(ctx, body)
	}
	if err != nil {
		return err
	}
	started, err := api.Start.Call(ctx, t.client, run)
	t.run, t.run.Pos, t.run.Usage = started, 0, journal.Totals{}
	return err
}

// keyFor keeps a retry from starting a second run. OpenAI's SDKs retry when a connection
// is lost, and send no key, so their retry goes to the latest run of the same caller and body.
func (t *turn) keyFor(ctx context.Context, body []byte) (string, error) {
	if t.key != "" || t.retry == "" {
		return t.key, nil
	}
	who := agentos.ActorOf(ctx)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%s", who.Name, who.Tenant, body))
	stem := fmt.Sprintf("chat:%x:", sum[:16])
	if t.retry != "0" {
		page, err := api.Runs.Call(ctx, t.client, api.Search{Name: t.Model, Text: stem, Limit: 1, Brief: true})
		if err != nil {
			return "", err
		} else if len(page.Runs) > 0 && strings.HasPrefix(page.Runs[0].Key, stem) && time.Since(page.Runs[0].Created) < retryWindow {
			return page.Runs[0].Key, nil
		}
	}
	return stem + rand.Text(), nil
}

// deliver gives a run the results of its client's tools. A call's id is that of
// its request, and a request of any other kind is never answered here.
func (t *turn) deliver(ctx context.Context, results []message) error {
	run, err := api.Run.Call(ctx, t.client, api.Watch{ID: results[0].CallID})
	if err != nil {
		return fmt.Errorf("tool_call_id names no call: %w", err)
	}
	var verdicts []api.Verdict
	for _, m := range results {
		i := slices.IndexFunc(run.Requests, func(r journal.Request) bool { return r.ID == m.CallID })
		if run.Name != t.Model || !strings.HasPrefix(m.CallID, run.ID+"-") || i >= 0 && run.Requests[i].Kind != journal.Result {
			return api.Invalid("%.100q is not a call of one of your tools by %s", m.CallID, t.Model)
		} else if i >= 0 { // else this is a retry
			verdicts = append(verdicts, api.Verdict{ID: run.ID, Approval: m.CallID, Decision: agentos.Decision{Verdict: agentos.Approve, Message: m.Content.text}})
		}
	}
	t.run = run
	for _, v := range verdicts {
		if _, err := api.Decide.Call(ctx, t.client, v); err != nil {
			return err
		}
	}
	return nil
}
