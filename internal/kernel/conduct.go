package kernel

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/workflow"
)

// A workflow's task has a plan in place of a model. All else, from requests to
// the check and the landing, is as for an agent.

// conduct returns the plan's next move.
func (k *Kernel) conduct(p *Program, g Gates) Command {
	if k.Stage.Yield {
		return Refresh{Yield: true}
	}
	move := k.Plan.Next(p.plan, g.Now)
	switch {
	case move.Stuck != nil:
		r := k.draft(journal.Stuck, move.Stuck.Reason)
		r.Step = move.Stuck.Step
		return Record{journal.ApprovalRequested{Request: r}}
	case move.Fail != "":
		return End{State: journal.Failed, Reason: move.Fail}
	case move.Start != nil && k.unchecked(p, move.Start[0].Task.Child):
		return Refresh{Check: true}
	}
	return k.carryOut(move)
}

// unchecked reports whether a child would make a critical call on edits that have not passed the check.
func (k *Kernel) unchecked(p *Program, c *journal.Child) bool {
	return c.Call != nil && !c.Undoing && p.critical(c.Call.Name) && p.Stage != nil && p.Stage.Check != nil && !k.Stage.Fresh
}

func (k *Kernel) carryOut(move workflow.Move) Command {
	switch {
	case move.Record != nil:
		return Record{move.Record}
	case move.Start != nil:
		return Spawn{move.Start}
	case move.Merge != nil:
		return Merge{*move.Merge}
	case move.Signal != nil:
		return Signal{*move.Signal}
	}
	return k.await()
}

// restrain passes a stop or a pause on to a workflow's children, and waits for them to heed it.
func (k *Kernel) restrain(g Gates) Command {
	var move workflow.Move
	var going bool
	switch {
	case k.Plan == nil || k.Stage.Sealed:
	case k.Stop != nil:
		move, going = k.Plan.Halt()
	case k.Paused:
		move, going = k.Plan.Hold()
	}
	switch {
	case !going:
		return nil
	case move.Signal != nil:
		return Signal{*move.Signal}
	case g.Draining && !k.busy():
		return Park{State: journal.Ready, Reason: "interrupted"}
	}
	return Wait{}
}

// applyPlan folds in a workflow's own events, and its children's reports.
func (k *Kernel) applyPlan(e journal.Event) (bool, error) {
	if k.Plan == nil {
		return false, nil
	}
	switch p := e.Data.(type) {
	case journal.PlanFinished:
		k.Answer = &answer{Text: string(p.Output), Value: p.Output}
		if text, err := jsontext.AppendUnquote(nil, p.Output); err == nil { // people read it, as in a commit's message
			k.Answer.Text = string(text)
		}
		return true, nil
	case journal.StepsReset:
		k.Answer = nil
	case journal.StepEnded:
		k.Untrusted, k.Evidence = k.Untrusted || p.Untrusted, k.Evidence.Plus(p.Evidence)
	case journal.StepSettled:
		k.Stage.Fresh, k.Claims = k.Stage.Fresh && p.Stage == nil, 0
	}
	return k.Plan.Apply(e.Data)
}

// solo is the Parent of the call that is all of a child's work.
const solo = "step"

// soloed ends such a child with its call.
func (k *Kernel) soloed(f journal.ToolFinished) {
	k.Calls = nil
	if k.Stop != nil && f.Outcome == journal.OK { // it has happened, so it counts
		k.Stop, k.Paused = nil, false
	}
	switch {
	case k.Stop != nil:
	case f.Outcome != journal.OK:
		k.Stop = &stop{State: journal.Failed, Reason: tail(f.Output), Final: f.Outcome != journal.Errored}
	default:
		k.Answer = &answer{Value: valueOf(f.Output)}
	}
}

// valueOf returns a tool's output as a step's: JSON if it is that, and else text. A bare number stays text, as 1.10 must.
func valueOf(output string) jsontext.Value {
	value := jsontext.Value(strings.TrimSpace(output))
	if value.Format() != nil || value.Kind() == '0' {
		value, _ = jsontext.AppendQuote(nil, strings.TrimSuffix(output, "\n")) // it has been cleaned
	}
	return value
}

func tail(text string) string { return strings.ToValidUTF8(text[max(0, len(text)-1000):], "") }

// Report returns what a child's event means for its workflow, or nil.
func (k *Kernel) Report(program *Program, p journal.Payload) journal.Payload {
	switch p := p.(type) {
	case journal.TaskEnded:
		unsure := slices.ContainsFunc(k.Unsure, program.critical)
		evidence := k.Evidence
		if k.Answer != nil {
			evidence = evidence.Plus(k.Answer.Evidence)
		}
		return journal.StepEnded{
			Evidence: evidence, Child: k.Task, TaskEnded: p, Base: k.Stage.Base, Stage: k.Stage.Snapshot, Untrusted: k.Untrusted, Yielded: k.Stage.Yielded,
			Final: k.Stop == nil || k.Stop.Final || unsure, Unsure: unsure, // what may have happened is never done again blindly
		}
	case journal.TaskParked:
		if p.Person {
			return journal.StepWaiting{Child: k.Task, State: p.State, Reason: p.Reason, Until: p.Until}
		}
	case journal.ApprovalExpired, journal.TaskExpired:
		return journal.StepResumed{Child: k.Task}
	case journal.ToolListening:
		return journal.StepListening(p)
	case journal.ToolFinished:
		if p.Sent != nil {
			return journal.MessagePublished{Envelope: *p.Sent}
		}
	}
	return nil
}

// delegated is the gate on the answer of an agent that plans for others.
func (k *Kernel) delegated(p *Program, output jsontext.Value) Command {
	if p.Plans == nil {
		return nil
	}
	if _, err := workflow.Subtasks(output); err != nil {
		return Record{journal.AnswerReturned{Problem: "the plan is not valid: " + err.Error(), Advice: "Your plan is not valid: " + err.Error() + ". Reply with a corrected one."}}
	}
	if p.Review && !k.Answer.Accepted && k.Rehearsal == nil {
		_ = output.Indent(jsontext.WithIndent("  ")) // it is valid
		return k.request(journal.Review, "waits for approval of its plan\n"+string(output))
	}
	return nil
}
