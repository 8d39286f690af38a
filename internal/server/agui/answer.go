package agui

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

const (
	answerSchema   = `{"type":"string","minLength":1}`
	approvalSchema = `{"type":"object","required":["approved"],"properties":{"approved":{"type":"boolean"},"message":{"type":"string"}}}`
	doubtSchema    = `{"type":"object","required":["approved"],"properties":{"approved":{"type":"boolean"},"message":{"type":"string"},` +
		`"happened":{"type":"boolean"},"retry":{"type":"boolean"}}}`
)

func interruptOf(r journal.Request) interrupt {
	i := interrupt{ID: r.ID, Reason: r.Kind, Message: r.Reason, Schema: jsontext.Value(approvalSchema), Expires: r.Expires, Metadata: r}
	switch text, signOff := view.SignOff(r); {
	case signOff:
		i.Message = text
	case r.Kind == journal.Permission:
		i.Message = "Allow " + r.Tool + "? " + r.Reason
	case r.Kind == journal.Question:
		i.Schema = jsontext.Value(answerSchema)
	case r.Kind == journal.InDoubt:
		i.Schema = jsontext.Value(doubtSchema)
	}
	return i
}

func verdict(r journal.Request, d agentos.Decision) api.Verdict {
	return api.Verdict{ID: view.TaskOf(r.ID), Approval: r.ID, Decision: d}
}

// decisions returns what the entries of resume decide. One for a request that has closed
// decides nothing, so that the client can repeat itself, or come too late.
func (t *thread) decisions() (all []api.Verdict, _ error) {
	seen := map[string]bool{}
	for _, entry := range t.Resume {
		asked := func(s agentos.Status) bool { return s.ID == view.TaskOf(entry.Interrupt) }
		turn := slices.IndexFunc(t.turns, func(s agentos.Status) bool { return asked(s) || slices.ContainsFunc(s.Children, asked) })
		switch {
		case turn < 0:
			return nil, api.Invalid("this thread has no interrupt %.100q", entry.Interrupt)
		case seen[entry.Interrupt]:
			return nil, api.Invalid("resume answers %.100q twice", entry.Interrupt)
		case entry.Status != "resolved" && entry.Status != "cancelled":
			return nil, api.Invalid("the status of an entry of resume is resolved or cancelled, not %.40q", entry.Status)
		}
		seen[entry.Interrupt] = true
		for _, r := range t.turns[turn].Requests {
			if r.ID == entry.Interrupt && !r.Lapsed(time.Now()) {
				d, err := entry.decision(r, t.offer.Workflow)
				if err != nil {
					return nil, err
				}
				all = append(all, verdict(r, d))
			}
		}
	}
	return all, nil
}

func (e resumption) decision(r journal.Request, workflow bool) (agentos.Decision, error) {
	var answer struct {
		Approved *bool `json:"approved"`
		agentos.Decision
	}
	switch {
	case e.Status == "cancelled":
		answer.Approved = new(false)
	case r.Kind == journal.Question && json.Unmarshal(e.Payload, &answer.Message, lenient) == nil:
		answer.Approved = new(true)
	// An unknown member may be a condition, such as edited arguments, without which the person would not approve.
	case json.Unmarshal(e.Payload, &answer, lenient, json.RejectUnknownMembers(true)) != nil, (answer.Approved == nil) == (answer.Verdict == ""), answer.All:
		return answer.Decision, api.Invalid("the payload for %s must fit %s, or be a decision with a verdict", r.ID, interruptOf(r).Schema)
	}
	switch {
	case answer.Approved == nil:
	case *answer.Approved:
		answer.Verdict = agentos.Approve
	case answer.Message == "" && (r.Call == "" || workflow && r.Kind != journal.Question): // to revise these is to have work done again
		answer.Verdict = agentos.Reject
	default:
		answer.Verdict, answer.Message = agentos.Revise, cmp.Or(answer.Message, "Declined, with no reason given.")
	}
	return answer.Decision, nil
}

// results returns the answers that the client's tool messages give. They answer only calls of its own tools.
func (t *thread) results(open journal.Requests) (all []api.Verdict) {
	for _, r := range open {
		call := idOf(view.TaskOf(r.ID), r.Call)
		i := slices.IndexFunc(t.Messages, func(m message) bool { return m.Role == result && m.Call == call })
		if i < 0 || r.Kind != journal.Result || r.Lapsed(time.Now()) {
			continue
		}
		d := agentos.Decision{Verdict: agentos.Approve, Message: t.Messages[i].Content.String()}
		if problem := t.Messages[i].Error; problem != "" {
			d = agentos.Decision{Verdict: agentos.Revise, Message: problem}
		}
		all = append(all, verdict(r, d))
	}
	return all
}
