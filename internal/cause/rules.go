package cause

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// maxClues is how many of a fault's latest events are kept.
const maxClues = 5

// A fault is something that went wrong in one task, and that no later event has put right.
// One of class [Unknown] is none of the nine, and keeps an unrelated one from being blamed.
type fault struct {
	class Class
	// about names what would put it right: a tool, a request or one of the constants below.
	about, reason string
	clues         []Clue
	// first and last are the model's steps in which it was seen.
	first, last int
	// final is set on what a person said as they rejected the run.
	final bool
}

const (
	aboutAnswer = "the answer"
	aboutModel  = "the model"
	aboutTools  = "the tools"
	aboutStage  = "the stage"
	aboutLoop   = "a loop"
	aboutPerson = "a person"
)

// A record is what the rules keep of one task.
type record struct {
	journal.Task
	faults   []*fault
	requests map[string]journal.Request
	// replaced is set if its workflow has gone on to another attempt at its step.
	replaced bool
}

func (r *record) raise(e journal.Event, class Class, about, reason string) *fault {
	i := slices.IndexFunc(r.faults, func(f *fault) bool { return f.class == class && f.about == about })
	if i < 0 {
		i, r.faults = len(r.faults), append(r.faults, &fault{class: class, about: about, first: r.Step})
	}
	f := r.faults[i]
	f.reason, f.last, f.clues = reason, r.Step, append(f.clues[max(0, len(f.clues)-maxClues+1):], clue(e))
	return f
}

func (r *record) settle(about string) {
	r.faults = slices.DeleteFunc(r.faults, func(f *fault) bool { return f.about == about })
}

func (r *record) apply(e journal.Event) {
	_ = r.Apply(e) // the store has admitted it
	switch p := e.Data.(type) {
	case journal.ToolFinished:
		r.finished(e, p)
	case journal.ToolInterrupted:
		if p.Failed {
			r.raise(e, ToolFailure, p.Tool, p.Tool+" broke off")
		}
	case journal.ModelFailed:
		switch p.Kind {
		case model.BadToolCall, model.EmptyReply:
			r.raise(e, BadFormat, aboutModel, "the model's reply could not be used")
		case model.Overflow:
			r.raise(e, MissingContext, aboutModel, "what it needed did not fit the model's window")
		default:
			r.raise(e, Unknown, aboutModel, "a call to its model failed")
		}
	case journal.ModelReplied:
		r.settle(aboutModel)
	case journal.AnswerReturned:
		if p.Evidence.Grounding.Of > 0 {
			r.raise(e, Ungrounded, aboutAnswer, "its citations did not hold")
		} else {
			r.raise(e, BadFormat, aboutAnswer, "its answer did not have the form that was asked for")
		}
	case journal.AnswerPassed:
		r.settle(aboutAnswer)
	case journal.BreakerTripped:
		if p.Stop {
			r.raise(e, BadPlan, aboutLoop, "it kept on with calls that got it nowhere")
		}
	case journal.StageFailed:
		r.raise(e, Unknown, aboutStage, "its changes could not land")
	case journal.StageRefreshed:
		r.settle(aboutStage)
	case journal.TaskExpired:
		r.raise(e, BudgetSpent, "", "its time ran out")
	case journal.ApprovalRequested:
		r.requested(e, p.Request)
	case journal.ApprovalAnswered:
		r.answered(e, p)
	case journal.ApprovalExpired:
		r.unanswered(e, r.requests[p.Request])
	case journal.StepReopened:
		r.heard(e, p.Feedback, false)
	case journal.TaskEnded:
		if p.State == journal.Completed {
			r.settle(aboutAnswer)
		}
	}
}

func (r *record) finished(e journal.Event, p journal.ToolFinished) {
	switch {
	case p.Memory != nil && p.Memory.Missed:
		r.raise(e, MissingContext, p.Tool, "memory had nothing on what it looked for")
	case p.Outcome == journal.OK:
		r.settle(p.Tool)
		// It has found another tool, as after a slip in a name.
		r.faults = slices.DeleteFunc(r.faults, func(f *fault) bool { return f.about == aboutTools && f.last < r.Step })
	case p.Outcome == journal.Errored && p.Tool == journal.CheckTool:
		r.raise(e, Unverified, p.Tool, "it said that it was done, and the check failed")
	case p.Outcome == journal.Errored:
		r.raise(e, ToolFailure, p.Tool, p.Tool+" failed, and did not work afterwards")
	case p.Outcome == journal.Missing:
		r.raise(e, MissingTool, aboutTools, fmt.Sprintf("it called %.100s, which it was not offered", p.Tool))
	case p.Outcome == journal.Invalid:
		r.raise(e, BadFormat, p.Tool, "its arguments did not fit "+p.Tool)
	case p.Outcome == journal.Denied:
		r.raise(e, Unknown, p.Tool, "the policy denied "+p.Tool)
	}
}

func (r *record) requested(e journal.Event, q journal.Request) {
	switch r.requests[q.ID] = q; {
	case q.Kind == journal.Limit:
		r.raise(e, BudgetSpent, q.ID, q.Reason)
	case q.Kind == journal.Unsure:
		r.raise(e, Ungrounded, q.ID, "its answer cited no evidence")
	case q.Kind == journal.InDoubt:
		r.raise(e, ToolFailure, q.ID, "nothing could tell whether "+q.Tool+" took effect")
	case q.Kind == journal.Stuck && q.Step != "":
		r.raise(e, BadPlan, q.ID, "step "+q.Step+" went round without getting done")
	}
}

func (r *record) answered(e journal.Event, a journal.ApprovalAnswered) {
	q, rejected := r.requests[a.Request], a.Verdict == journal.Reject
	said := (rejected || a.Verdict == journal.Revise) && q.Kind != journal.Result && r.heard(e, a.Message, rejected)
	switch {
	case rejected && !said:
		r.unanswered(e, q)
	case !rejected && a.Role == "":
		r.settle(q.ID)
		r.settle(aboutLoop)
	}
}

// unanswered is for a request that was turned down with no class named. One that a fault opened adds nothing to that.
func (r *record) unanswered(e journal.Event, q journal.Request) {
	switch q.Kind {
	case journal.Question:
		r.raise(e, MissingContext, q.ID, "its question got no answer")
	case journal.Permission, journal.Review, journal.Commit, journal.Callback, journal.Result:
		r.raise(e, Unknown, q.ID, "it was not let go on, and no class was named")
	default:
	}
}

// heard reports whether a person's words name a class.
func (r *record) heard(e journal.Event, words string, final bool) bool {
	classes := named(words)
	for _, class := range classes {
		r.raise(e, class, aboutPerson, fmt.Sprintf("a person said: %.300s", words)).final = final
	}
	return len(classes) > 0
}

// ledTo reports whether the journal shows that f brought about g, a fault of the same task.
func (f *fault) ledTo(g *fault) bool {
	switch g.class {
	case BudgetSpent, BadPlan: // it was still repeating f when it was stopped
		return g.about != aboutPerson && f.class != g.class && f.first < f.last && f.last == g.last
	case Ungrounded:
		return g.about != aboutPerson && f.about == tool.Recall().Name && f.first <= g.first
	default:
		return false
	}
}

// roots returns the task's faults that no other explains, each with the evidence of those that it does.
func (r *record) roots() (roots []fault) {
	for _, f := range r.faults {
		if slices.ContainsFunc(r.faults, func(other *fault) bool { return other.ledTo(f) }) {
			continue
		}
		root := *f
		for _, g := range r.faults {
			if f.ledTo(g) {
				root.clues = slices.Concat(root.clues, g.clues)
			}
		}
		roots = append(roots, root)
	}
	return roots
}

// Judge applies the rules to all the stored events of a run.
func Judge(events []journal.Event) Cause {
	var tasks []*record
	byID := map[string]*record{}
	for _, e := range events {
		if byID[e.Task] == nil {
			byID[e.Task] = &record{requests: map[string]journal.Request{}}
			tasks = append(tasks, byID[e.Task])
		}
		byID[e.Task].apply(e)
		if p, ok := e.Data.(journal.StepSettled); ok && p.Again != "" && byID[p.Child] != nil {
			byID[p.Child].replaced = true
		}
	}
	if len(tasks) == 0 {
		return weigh(nil)
	}
	root, faults := tasks[0], []fault(nil)
	for _, t := range tasks {
		// A step that got done, or was called off, is not what stopped its run.
		aside := t != root && (t.replaced || t.State == journal.Cancelled && root.State != journal.Cancelled || t.State == journal.Completed && root.State != journal.Completed)
		if !aside {
			faults = append(faults, t.roots()...)
		}
	}
	c := weigh(faults)
	c.Run, c.Agent, c.State, c.Time = root.ID, root.Name, root.State, root.Updated
	return c
}

// weigh gives a class only if all the faults agree. Whoever rejected the run came last, and overrules the others.
func weigh(faults []fault) Cause {
	if final := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.final }); len(final) > 0 {
		faults = final
	}
	c := Cause{Class: Unknown, Reason: "no rule fits its journal"}
	var classes []Class
	var reasons []string
	for _, f := range faults {
		if !slices.Contains(classes, f.class) {
			classes, reasons = append(classes, f.class), append(reasons, f.reason)
		} else if len(c.Evidence) >= 4*maxClues {
			continue
		}
		for _, clue := range f.clues {
			if !slices.Contains(c.Evidence, clue) {
				c.Evidence = append(c.Evidence, clue)
			}
		}
	}
	if len(classes) == 1 {
		c.Class, c.Reason = classes[0], reasons[0]
	} else if len(classes) > 1 {
		c.Reason = "nothing in the journal orders these: " + strings.Join(slices.Compact(reasons), "; ")
	}
	return c
}

func clue(e journal.Event) Clue {
	var text string
	switch p := e.Data.(type) {
	case journal.ToolFinished:
		text = p.Tool + ": " + p.Output
	case journal.ModelFailed:
		text = p.Error
	case journal.AnswerReturned:
		text = p.Problem
	case journal.BreakerTripped:
		text = p.Reason
	case journal.ApprovalRequested:
		text = p.Reason
	case journal.ApprovalAnswered:
		text = strings.TrimSuffix(string(p.Verdict)+": "+p.Message, ": ")
	case journal.TaskCreated:
		text = p.Input
	case journal.ModelReplied:
		text = p.Message.Text
		for _, c := range p.Message.Calls {
			text += " " + c.Name + string(c.Args)
		}
	default:
		data, _ := journal.Encode(p) // it was decoded from JSON
		text = string(data)
	}
	return Clue{e.Task, e.Seq, e.Data.Type().Name, fmt.Sprintf("%.500s", strings.TrimSpace(text))}
}
