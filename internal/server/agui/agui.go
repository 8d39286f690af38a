// Package agui serves agents and workflows to front ends that speak AG-UI.
//
// It keeps nothing between requests. Each says which messages its client has, and the ids of ours
// come from the journal, so every stream reads a run from its start and sends what the client lacks.
package agui

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
)

// New returns the handler of the routes under /agui/.
func New(c api.Client) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(*thread, context.Context, http.ResponseWriter) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			t, err := read(c, w, r)
			if err == nil {
				err = serve(t, r.Context(), w)
			}
			if err != nil {
				e, status := failure(err)
				web.Advise(w, status)
				web.JSON(w, status, e)
			}
		})
	}
	handle("POST /agui/{name}", (*thread).run)
	handle("POST /agui/{name}/cancel", (*thread).cancel)
	return mux
}

// A thread is what one request says of a conversation, and what is on record.
type thread struct {
	input
	client api.Client
	offer  agentos.Offer
	// turns are its latest runs, newest first.
	turns []agentos.Status
}

func read(c api.Client, w http.ResponseWriter, r *http.Request) (*thread, error) {
	ctx, t, name := r.Context(), &thread{client: c}, r.PathValue("name")
	offer, err := c.Offer(ctx, name)
	if err != nil {
		return nil, err
	}
	body, err := web.Body(w, r, api.Start.Limit)
	if err != nil {
		return nil, err
	} else if err := json.Unmarshal(body, &t.input, lenient); err != nil {
		return nil, api.Malformed(err)
	} else if t.Thread == "" {
		return nil, api.Invalid("the field threadId is missing: it names the conversation")
	}
	page, err := api.Runs.Call(ctx, c, api.Search{Name: name, Topic: t.Thread, Tenant: tenant(ctx)})
	t.offer, t.turns = offer, page.Runs
	return t, err
}

// tenant returns where the actor's runs start, so that an admin of all tenants meets no other's thread of the same name.
func tenant(ctx context.Context) string {
	return cmp.Or(agentos.ActorOf(ctx).Tenant, agentos.DefaultTenant)
}

func (t *thread) unknown() error {
	return api.NotFound("%s has no thread %.100q: a message from the user, as the last, begins one", t.offer.Name, t.Thread)
}

// run starts a turn or answers one, if the request says anything new, and then streams it.
func (t *thread) run(ctx context.Context, w http.ResponseWriter) error {
	if t.Run == "" {
		return api.Invalid("the field runId is missing: it makes the request safe to repeat")
	} else if i := slices.IndexFunc(t.Messages, func(m message) bool { return m.ID == "" || m.Role == "" }); i >= 0 {
		return api.Invalid("messages/%d needs an id and a role", i)
	}
	decisions, err := t.decisions()
	if err != nil {
		return err
	}
	turns, started, err := t.attach(ctx)
	if err != nil {
		return err
	}
	last := &telling{thread: t, settled: turns[0].Pos}
	if !started {
		last.past = turns[0].Pos
	}
	if _, err := last.decide(ctx, append(decisions, t.results(turns[0].Requests)...)); err != nil {
		return err
	}

	stream := web.NewStream(w)
	defer stream.Close()
	out := newTranscript(stream, t.Messages)
	out.send(event{Type: "RUN_STARTED", Thread: t.Thread, Run: t.Run, Version: version})
	for _, turn := range slices.Backward(turns[1:]) {
		if err == nil {
			err = (&telling{thread: t, earlier: true}).follow(ctx, out, turn.ID)
		}
	}
	if err == nil {
		err = last.follow(ctx, out, turns[0].ID)
	}
	if err != nil {
		e, _ := failure(cmp.Or(context.Cause(ctx), err))
		out.send(e)
	}
	return nil
}

// cancel stops the thread's latest run, unless that has ended.
func (t *thread) cancel(ctx context.Context, w http.ResponseWriter) error {
	err := api.Cancel.Needs.Check(ctx, api.Cancel.Summary)
	if err != nil {
		return err
	} else if len(t.turns) == 0 {
		return t.unknown()
	}
	run := t.turns[0]
	if !run.State.Ended() {
		if run, err = api.Cancel.Call(ctx, t.client, api.ID{ID: run.ID}); err != nil {
			return err
		}
	}
	web.JSON(w, http.StatusOK, run)
	return nil
}
