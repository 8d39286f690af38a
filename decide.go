package agentos

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agentos/agentos/journal"
)

// The four answers to a request.
const (
	Approve  = journal.Approve
	Reject   = journal.Reject
	Revise   = journal.Revise
	Escalate = journal.Escalate
)

// A Decision answers what a run waits on.
type Decision struct {
	Verdict journal.Verdict
	// Message is the reason for a rejection, the feedback of a revision, or the
	// answer to a question.
	Message string
	// All answers every open request except calls in doubt, and approves no question.
	All bool
	// To approve a call in doubt, say that it Happened, or that it did not and may Retry.
	Happened, Retry bool
	// An escalation passes the request to a Role, by default "admin", or declines
	// it and has the task go on with another Model.
	Role, Model string
}

type actorKey struct{}

// As returns a context whose decisions, messages and stops are recorded under a name.
func As(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, actorKey{}, strings.ToValidUTF8(name, "\uFFFD"))
}

func actor(ctx context.Context) string {
	name, _ := ctx.Value(actorKey{}).(string)
	return name
}

// Decide answers a request and lets the run go on. The id is the request's, or
// the run's if it has only one open. A request is answered once: of two people
// who answer at the same time, one gets an error.
func (rt *Runtime) Decide(ctx context.Context, id string, d Decision) (*Run, error) {
	t, err := rt.find(ctx, id)
	if err != nil {
		return nil, err
	}
	requests, err := choose(t, id, d)
	if err != nil {
		return nil, err
	}
	answer := journal.ApprovalAnswered{Verdict: d.Verdict, By: actor(ctx), Role: d.Role, Model: d.Model}
	if answer.Message, err = rt.admit(ctx, t.Definition, d.Message); err != nil {
		return nil, err
	}
	switch {
	case d.Happened && d.Retry:
		return nil, invalid("a call either happened or should run again, not both")
	case d.Happened:
		answer.Finding = journal.Happened
	case d.Retry:
		answer.Finding = journal.NotHappened
	case d.Verdict == Escalate && d.Model == "":
		answer.Role = cmp.Or(d.Role, "admin")
	}
	if err := rt.checkModel(ctx, t.Definition, d.Model); err != nil {
		return nil, err
	}
	var events []journal.Payload
	for _, r := range requests {
		answer.Request = r.ID
		events = append(events, answer)
	}
	if t.Paused && answer.Role == "" {
		events = append(events, journal.ResumeRequested{By: answer.By})
	}
	return rt.drive(t.ID, rt.tell(ctx, t.ID, events...))
}

// choose returns the requests that a decision is about.
func choose(t journal.Task, id string, d Decision) (journal.Requests, error) {
	open := slices.Clone(t.Requests)
	if len(open) == 0 {
		return nil, invalid("run %s has no open request: it is %s (%s)", t.ID, t.State, t.Reason)
	}
	var names []string
	for _, r := range open {
		names = append(names, r.ID+" ("+cmp.Or(r.Tool, string(r.Kind))+")")
	}
	listed := strings.Join(names, ", ")
	_, number, named := strings.Cut(strings.TrimSpace(id), "-")
	switch {
	case named:
		if open = slices.DeleteFunc(open, func(r journal.Request) bool { return r.ID != t.ID+"-"+number }); len(open) == 0 {
			return nil, invalid("request %s is not open: run %s waits on %s", id, t.ID, listed)
		}
	case d.All:
		open = slices.DeleteFunc(open, func(r journal.Request) bool {
			return r.Kind == journal.InDoubt || r.Kind == journal.Question && d.Verdict == Approve
		})
		if len(open) == 0 {
			return nil, invalid("--all covers neither a call in doubt nor a question: answer %s by itself", listed)
		}
	case len(open) > 1:
		return nil, invalid("run %s has %d open requests: name one of %s, or pass --all", t.ID, len(open), listed)
	}
	return open, nil
}

// tell appends outside events, and blames the caller if the task refuses them.
func (rt *Runtime) tell(ctx context.Context, task string, events ...journal.Payload) error {
	err := rt.engine.Tell(ctx, task, events...)
	if errors.Is(err, journal.ErrAnswer) || errors.Is(err, journal.ErrEnded) {
		return invalidError{err}
	}
	return err
}
