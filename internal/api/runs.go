package api

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/improve"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// An ID names a run, or one of its tasks or requests. A unique part is enough.
type ID struct {
	ID string `json:"id"`
}

// NewRun is what starts a run.
type NewRun struct {
	Name      string             `json:"name"`
	Input     string             `json:"input,omitzero"`
	Key       string             `json:"key,omitzero" jsonschema:"The same key returns the same run, within a tenant. The header Idempotency-Key sets it too."`
	Priority  journal.Priority   `json:"priority,omitzero" jsonschema:"interactive, batch or housekeeping"`
	Vars      map[string]string  `json:"vars,omitempty"`
	Tenant    string             `json:"tenant,omitzero"`
	Model     string             `json:"model,omitzero"`
	Branch    string             `json:"branch,omitzero"`
	Deadline  time.Time          `json:"deadline,omitzero"`
	After     string             `json:"after,omitzero" jsonschema:"The ended run whose thread this one continues."`
	Topic     string             `json:"topic,omitzero" jsonschema:"Your own name for a thread. The run continues the latest of this agent and name."`
	History   []Said             `json:"history,omitempty" jsonschema:"What was said before the input, if the run continues no other."`
	Tools     []ClientTool       `json:"tools,omitempty" jsonschema:"Tools that you carry out. A call opens a request of kind result, which you approve with the result as its message."`
	Rehearsal *journal.Rehearsal `json:"rehearsal,omitzero" jsonschema:"Change nothing: calls with effects get these stubs, and nothing lands."`
	Untrusted bool               `json:"untrusted,omitzero" jsonschema:"The input is text from other people."`
	Files     []File             `json:"files,omitempty"`
}

// Said is one message of a user or an assistant.
type Said struct {
	Role model.Role `json:"role"`
	Text string     `json:"text"`
}

// A ClientTool is one that the caller carries out.
type ClientTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Input       jsontext.Value `json:"input,omitzero"`
}

// A File is an image or a PDF.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// mayUse keeps the server's keys and files to the models that its config names.
func mayUse(ctx context.Context, model string) error {
	if strings.Contains(model, "/") {
		return Own.Check(ctx, "use a model that the config does not name")
	}
	return nil
}

// Start records a run, which then goes on in the background.
var Start = op("POST /v1/runs", "start a run", Operate, filesLimit, func(ctx context.Context, rt *agentos.Runtime, in NewRun) (agentos.Status, error) {
	options := []agentos.Option{
		agentos.WithKey(in.Key), agentos.WithPriority(in.Priority), agentos.WithVars(in.Vars), agentos.WithTenant(in.Tenant),
		agentos.WithModel(in.Model), agentos.WithBranch(in.Branch), agentos.WithDeadline(in.Deadline), agentos.After(in.After), agentos.Untrusted(in.Untrusted),
	}
	for _, f := range in.Files {
		options = append(options, agentos.WithFile(f.Name, f.Data))
	}
	history, tools := make([]model.Message, len(in.History)), make([]tool.Contract, len(in.Tools))
	for i, said := range in.History {
		history[i] = model.Message{Role: said.Role, Text: said.Text}
	}
	for i, t := range in.Tools {
		tools[i] = tool.Contract{Name: t.Name, Description: t.Description, Input: t.Input}
	}
	options = append(options, agentos.Rehearsed(in.Rehearsal), agentos.InThread(in.Topic), agentos.WithHistory(history...), agentos.WithClientTools(tools...))
	if in.Name == "" {
		return agentos.Status{}, Invalid("the field name is missing: it says which agent or workflow to run")
	} else if err := mayUse(ctx, in.Model); err != nil {
		return agentos.Status{}, err
	}
	run, err := rt.Start(ctx, in.Name, in.Input, options...)
	return status(ctx, run, err)
})

func status(ctx context.Context, run *agentos.Run, err error) (agentos.Status, error) {
	if err != nil {
		return agentos.Status{}, err
	}
	return run.Status(ctx)
}

// MaxPage is the most items in a page, and usualPage the default.
const MaxPage, usualPage = 10_000, 100

// A Search selects runs.
type Search struct {
	States []journal.State `json:"state,omitempty"`
	Name   string          `json:"name,omitzero"`
	Tenant string          `json:"tenant,omitzero"`
	Origin string          `json:"origin,omitzero" jsonschema:"The path of the config file."`
	Text   string          `json:"q,omitzero" jsonschema:"Text in the id, name, key, reason or the start of the input."`
	Thread string          `json:"thread,omitzero" jsonschema:"The whole id of a run, for all the turns of its thread."`
	Topic  string          `json:"topic,omitzero"`
	Key    string          `json:"key,omitzero"`
	Cursor string          `json:"cursor,omitzero" jsonschema:"The next of the page before."`
	Limit  int             `json:"limit,omitzero"`
	Brief  bool            `json:"brief,omitzero" jsonschema:"Leaves each output null."`
	Count  bool            `json:"count,omitzero" jsonschema:"Asks a list of runs for its total."`
}

func (s Search) filter() (journal.Filter, error) {
	f := journal.Filter{States: s.States, Name: s.Name, Tenant: s.Tenant, Origin: s.Origin, Text: s.Text, Thread: s.Thread, Topic: s.Topic, Key: s.Key, Before: s.Cursor, Brief: s.Brief, Limit: cmp.Or(s.Limit, usualPage) + 1}
	if s.Limit < 0 || s.Limit > MaxPage {
		return f, Invalid("the field limit is from 1 to %d", MaxPage)
	}
	for _, state := range s.States {
		if !state.Ended() && !slices.Contains(journal.Unfinished, state) {
			return f, Invalid("the field state is ready, running, blocked, escalated, completed, failed or cancelled, not %.40q", state)
		}
	}
	return f, nil
}

// A Page is some runs, newest first.
type Page struct {
	Runs  []agentos.Status `json:"runs"`
	Next  string           `json:"next,omitzero" jsonschema:"The cursor of the next page, if there is one."`
	Total int              `json:"total,omitzero" jsonschema:"With count: how many match on all pages, up to 10,000."`
}

// Runs lists runs.
var Runs = op("GET /v1/runs", "list runs", View, 0, func(ctx context.Context, rt *agentos.Runtime, in Search) (page Page, _ error) {
	f, err := in.filter()
	if err == nil {
		page.Runs, err = rt.Runs(ctx, f)
	}
	if n := f.Limit - 1; err == nil && len(page.Runs) > n {
		page = Page{Runs: page.Runs[:n], Next: page.Runs[n-1].ID}
	}
	if err == nil && in.Count {
		f.Before, f.Limit = "", MaxPage
		page.Total, err = rt.Count(ctx, f)
	}
	return page, err
})

// Waiting is a page of the tasks that have open requests, children included.
type Waiting struct {
	Tasks []journal.Task `json:"tasks"`
	Next  string         `json:"next,omitzero"`
}

// Inbox lists them.
var Inbox = op("GET /v1/requests", "list the tasks that have open requests", View, 0, func(ctx context.Context, rt *agentos.Runtime, in Search) (page Waiting, _ error) {
	f, err := in.filter()
	if err == nil {
		page.Tasks, err = rt.Asking(ctx, f)
	}
	if n := f.Limit - 1; err == nil && len(page.Tasks) > n {
		page = Waiting{page.Tasks[:n], page.Tasks[n-1].ID}
	}
	return page, err
})

// Until says how long to go on waiting for a run.
type Until string

// The ends of a wait.
const (
	Now   Until = "now"   // at once
	Rest  Until = "rest"  // once it has ended, needs a person, or sleeps past the horizon
	Ended Until = "ended" // once it has ended
)

// patience is how far off the horizon is at least.
const patience = 3 * time.Minute

// A Watch is a wait for a run.
type Watch struct {
	ID      string    `json:"id"`
	Until   Until     `json:"until,omitzero" jsonschema:"now; rest: once it has ended, needs a person or sleeps past the horizon; or ended."`
	Horizon time.Time `json:"horizon,omitzero" jsonschema:"At least three minutes away."`
}

// Enough reports whether the wait is over.
func (w Watch) Enough(s agentos.Status) bool {
	return w.Until == Now || s.State.Ended() || w.Until == Rest && (s.NeedsPerson() || time.Until(s.Until) > patience && s.Until.After(w.Horizon))
}

func (w Watch) find(ctx context.Context, rt *agentos.Runtime) (*agentos.Run, error) {
	if w.Until != Now && w.Until != Rest && w.Until != Ended {
		return nil, Invalid("the field until is now, rest or ended, not %.40q", w.Until)
	}
	return rt.Find(ctx, w.ID)
}

// Run returns a run, by default as it is now. To wait for it is to drive it, if nobody does.
var Run = op("GET /v1/runs/{id}", "read a run", View, 0, func(ctx context.Context, rt *agentos.Runtime, in Watch) (agentos.Status, error) {
	in.Until = cmp.Or(in.Until, Now)
	run, err := in.find(ctx, rt)
	if err == nil && in.Until != Now {
		return run.WaitUntil(ctx, in.Enough)
	}
	return status(ctx, run, err)
})

// A Tail is a run's events from some point on.
type Tail struct {
	Watch
	After  int64 `json:"after,omitzero" jsonschema:"The pos of an event. A reply that is streaming then is sent from its start."`
	Resume int64 `json:"resume,omitzero" jsonschema:"The same after a cut, so no text of that reply is sent again. The header Last-Event-ID sets it too."`
}

// Events yields a run's events, by default until it has ended. Only a wait for it to rest drives it.
var Events = stream("GET /v1/runs/{id}/events", "follow a run's events", View, 0, func(ctx context.Context, rt *agentos.Runtime, in Tail) (iter.Seq2[journal.Event, error], error) {
	in.Until = cmp.Or(in.Until, Ended)
	run, err := in.find(ctx, rt)
	if err != nil {
		return nil, err
	}
	events := run.Follow(ctx, cmp.Or(in.Resume, in.After), func(ctx context.Context) error {
		s, err := run.Status(ctx)
		switch {
		case err != nil || in.Enough(s) && in.Until != Rest:
		case in.Until == Rest:
			_, err = run.WaitUntil(ctx, in.Enough)
		default:
			<-ctx.Done()
			err = ctx.Err()
		}
		return err
	})
	return func(yield func(journal.Event, error) bool) {
		begun := map[string]bool{}
		for e, err := range events {
			if _, requested := e.Data.(journal.ModelRequested); requested {
				begun[e.Task] = true
			}
			if (err != nil || e.Pos != 0 || in.Resume == 0 || begun[e.Task]) && !yield(e, err) {
				return
			}
		}
	}, nil
})

// A Verdict answers what a run waits on.
type Verdict struct {
	ID       string `json:"id"`
	Approval string `json:"approval,omitzero" jsonschema:"The id of the request, if the run has several."`
	agentos.Decision
}

// Decide answers a request.
var Decide = op("POST /v1/runs/{id}/decision", "answer a request", Answer, textLimit, func(ctx context.Context, rt *agentos.Runtime, in Verdict) (agentos.Status, error) {
	run, err := rt.Find(ctx, in.ID)
	if err = cmp.Or(err, mayUse(ctx, in.Model)); err == nil && in.Approval != "" {
		if asker, _ := rt.Find(ctx, in.Approval); asker == nil || asker.ID != run.ID || !strings.Contains(in.Approval, "-") {
			err = Invalid("the field approval names no request of run %s", run.ID)
		}
	}
	if err == nil {
		run, err = rt.Decide(ctx, cmp.Or(in.Approval, in.ID), in.Decision)
	}
	if errors.Is(err, journal.ErrEnded) {
		err = &Error{"conflict", err.Error()}
	}
	return status(ctx, run, err)
})

// A Message is text for a run.
type Message struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// Sent is the run that hears a message.
type Sent struct {
	Run      agentos.Status   `json:"run"`
	Delivery agentos.Delivery `json:"delivery"`
}

// Send gives a run a message, or an ended one a follow-up.
var Send = op("POST /v1/runs/{id}/messages", "send a message", Operate, textLimit, func(ctx context.Context, rt *agentos.Runtime, in Message) (Sent, error) {
	run, delivery, err := rt.Send(ctx, in.ID, in.Text)
	s, err := status(ctx, run, err)
	return Sent{s, delivery}, err
})

func steer(verb string, do func(*agentos.Runtime, context.Context, string) (*agentos.Run, error)) Op[ID, agentos.Status] {
	return op("POST /v1/runs/{id}/"+verb, verb+" a run", Operate, usualLimit, func(ctx context.Context, rt *agentos.Runtime, in ID) (agentos.Status, error) {
		run, err := do(rt, ctx, in.ID)
		return status(ctx, run, err)
	})
}

// These steer a run. Undo returns the one that takes its changes back.
var (
	Pause  = steer("pause", (*agentos.Runtime).Pause)
	Resume = steer("resume", (*agentos.Runtime).Resume)
	Cancel = steer("cancel", (*agentos.Runtime).Cancel)
	Undo   = steer("undo", undo)
)

// undo keeps a proposal, which people had to approve, from being taken back or restored by just any operator.
func undo(rt *agentos.Runtime, ctx context.Context, id string) (*agentos.Run, error) { //nolint:revive // in the order of a method expression
	run, err := rt.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	proposals, err := rt.Store().Tasks(ctx, journal.Filter{Thread: run.ID, Name: improve.Name, Limit: 1})
	if err == nil && len(proposals) > 0 {
		err = Administer.Check(ctx, "undo a proposal")
	}
	if err != nil {
		return nil, err
	}
	return rt.Undo(ctx, id)
}

// Changes are a run's edits as a unified diff.
type Changes struct {
	ID   string `json:"id"`
	Diff string `json:"diff"`
}

// Diff returns what a run has landed, or staged so far.
var Diff = op("GET /v1/runs/{id}/diff", "read a run's changes", View, 0, onRun(func(ctx context.Context, run *agentos.Run, _ ID) (Changes, error) {
	diff, err := run.Diff(ctx)
	return Changes{run.ID, diff}, err
}))

// Plan returns a workflow's plan, or nil.
var Plan = op("GET /v1/runs/{id}/plan", "read a workflow's plan", View, 0, onRun(func(ctx context.Context, run *agentos.Run, _ ID) (*journal.Plan, error) {
	return run.Plan(ctx)
}))

// A Hash names a blob.
type Hash struct {
	Hash string `json:"hash"`
}

// Blob returns a large payload that an event names.
var Blob = op("GET /v1/blobs/{hash}", "read a blob", View, 0, func(ctx context.Context, rt *agentos.Runtime, in Hash) (File, error) {
	data, err := rt.Blob(ctx, in.Hash)
	return File{in.Hash, data}, err
})

// Nothing is the input or the result of an operation that has none.
type Nothing struct{}

// Offers lists what can be started.
var Offers = op("GET /v1/agents", "list agents and workflows", View, 0, func(_ context.Context, rt *agentos.Runtime, _ Nothing) ([]agentos.Offer, error) {
	return rt.Offers(), nil
})

// Offer returns the one of [Offers] that has a name.
func (c Client) Offer(ctx context.Context, name string) (agentos.Offer, error) {
	offers, err := Offers.Call(ctx, c, Nothing{})
	if i := slices.IndexFunc(offers, func(o agentos.Offer) bool { return o.Name == name }); i >= 0 {
		return offers[i], nil
	}
	return agentos.Offer{}, cmp.Or(err, NotFound("there is no agent or workflow named %.100q: see /v1/agents", name))
}
