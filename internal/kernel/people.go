package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// This file is where people come in: requests, their answers, and stopping.

func (k *Kernel) draft(kind journal.RequestKind, reason string) journal.Request {
	return journal.Request{ID: k.Task + "-" + strconv.Itoa(k.Asked+1), Kind: kind, Reason: reason}
}

// request asks anyone about the task as a whole.
func (k *Kernel) request(kind journal.RequestKind, reason string) Command {
	return Record{journal.ApprovalRequested{Request: k.draft(kind, reason)}}
}

// ask puts a call, or else the finished work, to whoever a decision names.
func (k *Kernel) ask(p *Program, kind journal.RequestKind, c *call, d control.Decision, now time.Time) Command {
	r := k.draft(kind, d.Reason)
	if r.Ruling, r.Role = d.Ruling, d.Role; d.Expires > 0 {
		r.Expires = now.Add(d.Expires)
	}
	if c != nil {
		r.Call, r.Tool, r.Args = c.ID, c.Name, k.arguments(p, c)
	}
	if confidence := k.Confidence(); c == nil || confidence.Score != nil {
		r.Confidence = &confidence
	}
	return Record{journal.ApprovalRequested{Request: r}}
}

// escalate stops the task where it is until a person decides.
func (k *Kernel) escalate(format string, args ...any) Command {
	return k.request(journal.Stuck, fmt.Sprintf(format, args...))
}

// isStuck reports whether r holds up the whole task, and not one call.
func isStuck(r journal.Request) bool { return r.Call == "" }

// applyPeople folds in what people are asked, and what they say.
func (k *Kernel) applyPeople(e journal.Event) (bool, error) {
	switch p := e.Data.(type) {
	case journal.ApprovalRequested:
		return true, k.requested(p.Request)
	case journal.ApprovalExpired:
		return true, k.expired(p)
	case journal.ApprovalAnswered:
		return true, k.answered(p)
	case journal.MessageReceived:
		k.hear(p.Text)
	case journal.PauseRequested:
		k.Paused = true
	case journal.ResumeRequested:
		k.Paused = false
	case journal.CancelRequested:
		k.cancel(p)
	default:
		return false, nil
	}
	return true, nil
}

func (k *Kernel) requested(r journal.Request) error {
	k.Requests = append(slices.Clip(k.Requests), r)
	k.Asked++
	if isStuck(r) {
		k.Sleep, k.Halted, k.Purse.Exhausted = time.Time{}, "", nil
		return nil
	}
	return k.update(r.Call, func(c *call) { c.Phase, c.Role = asked, r.Role })
}

func (k *Kernel) expired(e journal.ApprovalExpired) error {
	i := slices.IndexFunc(k.Requests, func(r journal.Request) bool { return r.ID == e.Request })
	if i < 0 {
		return fmt.Errorf("request %s is not open", e.Request)
	}
	r := k.Requests[i]
	if k.Requests = k.Requests.Without(r.ID); isStuck(r) {
		k.fail("nobody approved its work in time")
		return nil
	}
	return k.update(r.Call, func(c *call) {
		c.settle(journal.Declined, "This call did not run, since nobody answered its request in time.")
	})
}

// fail ends the task with a verdict. A workflow has steps to take back first.
func (k *Kernel) fail(reason string) {
	if k.Plan == nil {
		k.Stop = cmp.Or(k.Stop, &stop{State: journal.Failed, Reason: reason, Final: true})
		return
	}
	k.Plan.Fail(reason)
	k.Calls, k.Answer, k.Claims, k.Stage.Trouble = nil, nil, 0, ""
}

// unstick lets a task try again, now that a person has decided.
func (k *Kernel) unstick(r journal.Request, a journal.ApprovalAnswered) {
	switch {
	case r.Kind == journal.Unsure && a.Message == "":
		k.Answer, k.Notes = nil, append(k.Notes, "The answer above cites no evidence. Look for some, and answer again.")
	case (r.Kind == journal.Commit || r.Kind == journal.Review) && a.Message == "":
		k.Answer, k.Notes = nil, append(k.Notes, "The work above was not accepted as it is. Go over it, and answer again.")
	case r.Kind == journal.Limit:
		k.grant(r, a)
	}
	k.Room, k.Failures, k.Repairs, k.Claims, k.Fatal, k.Since = 0, 0, 0, 0, "", time.Time{}
	k.Stage.Trouble, k.Stage.Failed, k.Stage.Yield = "", 0, k.Stage.Conflict && a.Verdict == journal.Revise
	if k.Stage.Yielded = k.Stage.Yielded || k.Stage.Yield; k.Stage.Yield && k.Plan != nil {
		k.Plan.Discard()
	}
	if r.Step != "" && a.Verdict == journal.Approve {
		k.Plan.Accept(r.Step)
	}
	if a.Message != "" && a.Verdict != journal.Approve && k.Plan == nil {
		k.hear(a.Message)
	}
}

func (k *Kernel) answered(a journal.ApprovalAnswered) error {
	r, open, err := k.Requests.Answer(a)
	if err != nil {
		return err
	}
	k.Requests, k.Model = open, cmp.Or(a.Model, k.Model)
	switch {
	case a.Role != "":
		return nil
	case a.Verdict == journal.Reject:
		k.fail(because("rejected"+by(a.By), a.Message))
		return nil
	case (r.Kind == journal.Unsure || r.Kind == journal.Review) && a.Verdict == journal.Approve:
		k.Answer.Accepted = true
		return nil
	case r.Kind == journal.Commit && a.Verdict == journal.Approve:
		if k.Answer != nil { // unless a step has been reopened since
			k.Answer.Cleared = k.Answer.Judged
		}
		return nil
	case isStuck(r):
		k.unstick(r, a)
		return nil
	}
	return k.update(r.Call, func(c *call) {
		if a.Verdict == journal.Revise || r.Kind == journal.Question {
			c.Pin = k.Turn
		}
		switch {
		case a.Model != "":
			c.settle(journal.Declined, because("This call did not run. A person has handed the task to you, to decide afresh", a.Message))
		case c.Parent == solo && c.Name == tool.SignOff().Name && a.Verdict == journal.Approve:
			c.settle(journal.OK, because("approved"+by(a.By), a.Message))
		case r.Kind == journal.Result && a.Verdict == journal.Revise:
			c.Pin = 0
			c.settle(journal.Errored, a.Message)
		case r.Kind == journal.Question || r.Kind == journal.Result:
			c.settle(journal.OK, a.Message)
		case a.Verdict == journal.Revise && r.Kind == journal.InDoubt:
			c.settle(journal.Interrupted, because("This call was interrupted, and may have taken effect. A person says", a.Message))
		case a.Verdict == journal.Revise:
			c.settle(journal.Declined, because("This call did not run. A person declined it, and says", a.Message))
		case a.Finding == journal.Happened:
			c.settle(journal.OK, because("The call took effect, as a person confirms, but its output was lost", a.Message))
		default:
			c.Phase, c.Doubt, c.Approved = due, "", "approved"+by(a.By)
		}
	})
}

// A stop is a decision to end the task without an answer.
type stop struct {
	State  journal.State
	Reason string
	Now    bool // what is in flight is interrupted
	Gently bool // though not while that is a critical call
	Final  bool // a workflow does not try again
}

func (k *Kernel) cancel(c journal.CancelRequested) {
	if k.Child != nil && k.Answer != nil && k.Answer.Value != nil { // its call has happened, so it counts
		k.Paused = false
		return
	}
	k.Stop = &stop{State: journal.Cancelled, Reason: "cancelled" + by(c.By), Now: true, Gently: c.Gently, Final: true}
}

// stop gives every open call a result, so that a follow-up has a valid history,
// and ends the task.
func (k *Kernel) stop(p *Program) Command {
	switch {
	case k.Stop.Gently && slices.ContainsFunc(k.Calls, func(c call) bool { return c.inFlight() && p.critical(c.Name) }):
		return Wait{}
	case k.busy() && k.Stop.Now:
		return Interrupt{}
	case k.busy():
		return Wait{}
	}
	for i := range k.Calls {
		switch c := &k.Calls[i]; {
		case c.Phase == done || c.Phase == yielded:
		case c.Phase == settled:
			return c.finish(c.Outcome, c.Output)
		case c.Doubt != "" || len(c.Trail) > 0:
			return c.finish(journal.Interrupted, "This call was interrupted, and may have taken effect. The task was "+k.Stop.Reason)
		default:
			return c.finish(journal.Interrupted, "This call was interrupted before it ran. The task was "+k.Stop.Reason)
		}
	}
	reasons := []string{k.Stop.Reason}
	if k.Plan != nil {
		reasons[0] += k.Plan.Doubts
	}
	for _, name := range k.Unsure {
		if p.critical(name) {
			reasons = append(reasons, name+" was interrupted and may have taken effect")
		}
	}
	return End{State: k.Stop.State, Reason: strings.Join(reasons, "; ")}
}

func by(who string) string {
	if who == "" {
		return ""
	}
	return " by " + who
}

func because(text, message string) string {
	if message == "" {
		return text
	}
	return text + ": " + message
}
