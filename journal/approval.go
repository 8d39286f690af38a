package journal

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Request is something that a task needs a person to decide.
type Request struct {
	// ID is the task's id, a dash and a number.
	ID   string      `json:"id"`
	Kind RequestKind `json:"kind"`
	// Call, Tool and Args bind the request to one call, where it is about one.
	Call   string         `json:"call,omitzero"`
	Tool   string         `json:"tool,omitzero"`
	Args   jsontext.Value `json:"args,omitzero"`
	Reason string         `json:"reason"`
	// Step is the step of a workflow that it is about.
	Step string `json:"step,omitzero"`
	// Address is where the result of a [Callback] is posted.
	Address string `json:"address,omitzero"`
	// Role is who may answer, with those above it. Escalated is set once a person has passed it on.
	Role      string `json:"role,omitzero"`
	Escalated bool   `json:"escalated,omitzero"`
	// Expires is when it counts as declined.
	Expires time.Time `json:"expires,omitzero"`
	// Ruling is what made a call or a commit ask.
	Ruling
	Confidence *Confidence `json:"confidence,omitzero"`
	// Budget is the one that has run out, if this is a [Limit] on tokens or money.
	Budget *BudgetExhausted `json:"budget,omitzero"`
}

// RequestKind is what a [Request] asks.
type RequestKind string

// The kinds of request.
const (
	Permission RequestKind = "permission" // may this call go ahead?
	Question   RequestKind = "question"   // the model asks the user
	InDoubt    RequestKind = "in_doubt"   // did this critical call take effect?
	Stuck      RequestKind = "stuck"      // the task cannot go on by itself
	Unsure     RequestKind = "unsure"     // may this answer stand?
	Review     RequestKind = "review"     // may these subtasks start?
	Commit     RequestKind = "commit"     // may this work land?
	Limit      RequestKind = "limit"      // may the task have more steps, time, tokens or money?
	Result     RequestKind = "result"     // what did the client's own tool return?
	Callback   RequestKind = "callback"   // what is an outside system's result? A person can only reject or revise it.
)

// A Verdict is one of the four answers to a request.
type Verdict string

// The four answers.
const (
	// Approve lets the call go ahead, or a stuck task try again.
	Approve Verdict = "approve"
	// Reject fails the task.
	Reject Verdict = "reject"
	// Revise declines the call and gives the message to the model.
	Revise Verdict = "revise"
	// Escalate passes the request to a role, or the task to another model.
	Escalate Verdict = "escalate"
)

// ApprovalRequested opens a request.
type ApprovalRequested struct {
	Request
}

// ApprovalAnswered answers a request, and closes it unless it names a role.
type ApprovalAnswered struct {
	Request string  `json:"request"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message,omitzero"`
	By      string  `json:"by,omitzero"`
	// Finding is [Happened] or [NotHappened] where a call in doubt is approved.
	Finding Finding `json:"finding,omitzero"`
	// An escalation names either Role or Model.
	Role  string `json:"role,omitzero"`
	Model string `json:"model,omitzero"`
	// More is by how much an approval raises a budget. The default is as much again.
	More Amount `json:"more,omitzero"`
}

// ApprovalExpired closes a request that nobody answered in time.
type ApprovalExpired struct {
	Request string `json:"request"`
}

// Requests are a task's open requests, oldest first.
type Requests []Request

// Answer returns the request that a answers, and the requests that stay open.
// It refuses an answer that does not settle its request.
func (rs Requests) Answer(a ApprovalAnswered) (Request, Requests, error) {
	i := slices.IndexFunc(rs, func(r Request) bool { return r.ID == a.Request })
	if i < 0 {
		return Request{}, rs, fmt.Errorf("request %s is not open: %w", a.Request, ErrAnswer)
	}
	r := rs[i]
	if problem := r.refuses(a); problem != "" {
		return r, rs, fmt.Errorf("request %s: %s: %w", r.ID, problem, ErrAnswer)
	}
	open := slices.Clone(rs)
	if a.Role != "" {
		open[i].Role, open[i].Escalated = a.Role, true
		return r, open, nil
	}
	return r, slices.Delete(open, i, i+1), nil
}

func (r Request) refuses(a ApprovalAnswered) string {
	settlesDoubt := r.Kind == InDoubt && a.Verdict == Approve
	switch {
	case !slices.Contains([]Verdict{Approve, Reject, Revise, Escalate}, a.Verdict):
		return fmt.Sprintf("%q is not approve, reject, revise or escalate", a.Verdict)
	case r.Kind == Callback && (a.Verdict == Approve || a.Verdict == Escalate):
		return "it waits for a callback, so post a result to " + r.Address + ", or else reject or revise it"
	case settlesDoubt && a.Finding != Happened && a.Finding != NotHappened:
		return r.Tool + " may already have happened, so say whether it did (--happened) or should run again (--retry)"
	case !settlesDoubt && a.Finding != "":
		return "only the approval of a call in doubt takes --happened or --retry"
	case a.Verdict == Revise && a.Message == "":
		return "revise needs a message for the model (-m)"
	case a.Verdict == Approve && r.Kind == Question && a.Message == "":
		return "a question needs an answer (-m)"
	case a.Verdict == Escalate && (a.Role == "") == (a.Model == ""):
		return "escalate takes either a role or a model"
	case a.Verdict != Escalate && a.Role+a.Model != "":
		return "only escalate takes a role or a model"
	case a.More != Amount{} && (a.Verdict != Approve || r.Budget == nil):
		return "only the approval of a spent budget takes --tokens or --usd"
	case a.More.Tokens < 0 || !(a.More.USD >= 0) || math.IsInf(a.More.USD, 0):
		return "a grant must be a positive amount"
	case a.More.Tokens > 0 && r.Budget.Limit.Tokens == 0 || a.More.USD > 0 && r.Budget.Limit.USD == 0:
		return "the budget is " + r.Budget.Limit.String() + ", so grant more of that"
	case a.Model != "" && r.Kind == InDoubt:
		return "a model cannot settle a call in doubt"
	}
	return ""
}

// Waiting returns the state and reason of a task that waits for rs, which must not be empty.
func (rs Requests) Waiting() (State, string) {
	state, first := Blocked, rs[0]
	if i := slices.IndexFunc(rs, Request.escalated); i >= 0 {
		state, first = Escalated, rs[i]
	}
	var reason string
	switch first.Kind {
	case Permission:
		reason = "waits for approval of " + first.Tool
	case Question:
		reason = "waits for an answer: " + first.Reason
	case InDoubt:
		reason = first.Tool + " is in doubt: " + first.Reason
	case Unsure, Review, Commit:
		reason, _, _ = strings.Cut(first.Reason, "\n")
	case Result:
		reason = "waits for its client to run " + first.Tool
	case Callback:
		reason = "waits for a callback at " + first.Address + ": " + first.Reason
	case Stuck, Limit:
		reason = first.Reason
	}
	if first.Escalated {
		reason += " (escalated to " + first.Role + ")"
	} else if first.Role != "" {
		reason += " (for " + first.Role + ")"
	}
	if len(rs) > 1 {
		reason += fmt.Sprintf(", and %d more", len(rs)-1)
	}
	return state, reason
}

func (r Request) escalated() bool {
	return r.Kind == InDoubt || r.Kind == Stuck || r.Kind == Limit || r.Escalated
}

// Without returns the requests other than one.
func (rs Requests) Without(id string) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return r.ID == id })
}

// Lapsed reports whether the time for an answer has passed.
func (r Request) Lapsed(now time.Time) bool { return !r.Expires.IsZero() && !now.Before(r.Expires) }
