package kernel

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// An answer is a reply without calls, which ends the task if it passes.
type answer struct {
	Text     string
	Value    jsontext.Value `json:",omitzero"` // the output itself, where no model wrote it
	Cut      bool           // by the output limit
	Accepted bool           // by a person, although it has no evidence

	Passed   bool             // its own gates
	Evidence journal.Evidence // from those and from votes
	Votes    int
	// Judged is the policy's latest decision on it, and Cleared one whose question a person has approved.
	Judged, Cleared *journal.CommitJudged
}

// finished records a result. Once a step has them all they join the history, in
// the order of their calls.
func (k *Kernel) finished(f journal.ToolFinished) error {
	var ended call
	err := k.update(f.Call, func(c *call) {
		if f.Outcome == journal.Interrupted && c.Doubt != "" {
			k.Unsure = append(k.Unsure, c.Name)
		}
		c.Phase, c.Outcome, c.Output, c.Files = done, f.Outcome, f.Output, f.Files
		if c.Untrusted = c.Untrusted || f.Untrusted; c.Untrusted && c.Parent == "" {
			c.Output = paging.Quarantine(c.Name, c.Output)
		}
		ended = *c
	})
	k.Claims, k.Untrusted = 0, k.Untrusted || f.Untrusted
	if k.loaded(f.Loads); f.Memory != nil {
		k.remember(*f.Memory)
	}
	switch {
	case ended.Parent == checking:
		k.checked(f)
		return nil
	case ended.Parent == solo:
		k.soloed(f)
		return nil
	case ended.Parent != "":
		return k.resume(ended, f)
	}
	k.cut(f.Blob)
	if err != nil || slices.ContainsFunc(k.Calls, func(c call) bool { return c.Phase != done }) {
		return err
	}
	for _, c := range k.Calls {
		k.Add(model.Message{Role: model.ToolResult, CallID: c.ID, Text: c.Output, Files: c.Files, Failed: c.Outcome != journal.OK, Pin: c.Pin})
	}
	if slices.ContainsFunc(k.Calls, func(c call) bool { return !c.Outcome.Malformed() }) {
		k.Repairs = 0
	} else {
		k.Repairs++
		k.Problem = "the model keeps making invalid calls. " + f.Output
	}
	k.observe()
	k.Calls = nil
	return nil
}

// commit is the gate before a task completes.
func (k *Kernel) commit(p *Program, g Gates) Command {
	if k.Plan != nil {
		return k.conclude(p, g, journal.Evidence{})
	} else if k.Answer.Value != nil {
		return k.land(p)
	}
	if k.Answer.Cut {
		return Record{journal.AnswerReturned{
			Problem: "the model's output limit keeps cutting its answer off",
			Advice:  "The output limit cut your answer off. Continue from exactly where it stopped, and repeat nothing.",
		}}
	}
	if len(k.Inbox) > 0 && !k.Stage.Yield || len(k.Notes) > 0 {
		return k.assemble(p, g)
	}
	if k.Stage.Yield {
		return Refresh{Yield: true}
	}
	if k.Phase < len(p.Phases)-1 {
		next := p.Phases[k.Phase+1]
		return Record{journal.PhaseEntered{Name: next.Name, Instructions: introduce(next)}}
	}
	output, err := p.parse(k.Answer.Text)
	if err != nil {
		return Record{journal.AnswerReturned{
			Problem:  "the answer does not fit the output schema: " + err.Error(),
			Advice:   "Your answer does not fit the schema: " + err.Error() + ". Reply with only the corrected JSON.",
			Evidence: journal.Evidence{Schema: journal.Tally{Of: 1}},
		}}
	}
	if cmd := k.delegated(p, output); cmd != nil {
		return cmd
	}
	var passed journal.Evidence
	if cmd := k.ground(p, &passed.Grounding); cmd != nil {
		return cmd
	}
	if p.output != nil {
		passed.Schema.Count(true)
	}
	return k.conclude(p, g, passed)
}

// conclude takes an answer that has passed its own gates through the check and the policy.
func (k *Kernel) conclude(p *Program, g Gates, passed journal.Evidence) Command {
	if cmd := k.verify(p); cmd != nil {
		return cmd
	}
	if cmd := k.judge(p, g, passed); cmd != nil {
		return cmd
	}
	return k.land(p)
}

// land commits the task's writes and edits, if it has any, and then completes it.
func (k *Kernel) land(p *Program) Command {
	switch {
	case k.Rehearsal != nil:
	case (len(k.Memory.Writes) > 0 || p.Episodes) && !k.Memory.Committed && k.Stage.Undoes == "":
		return Memorise{Started: k.Stage.Sealed}
	case k.Stage.Files > 0 && !k.Stage.Landed && k.Child == nil: // a child's edits go to its workflow
		return Land{Branch: k.Stage.Branch, Yield: k.Stage.Yield && k.Stage.Undoes != "", Started: k.Stage.Landing}
	case k.Stage.Undoes != "":
		output, _ := jsontext.AppendQuote(nil, "Took back the changes of "+k.Stage.Undoes+".") // an id is plain text
		return End{State: journal.Completed, Reason: "undone", Output: output}
	}
	output := k.Answer.Value
	if output == nil {
		output, _ = p.parse(k.Answer.Text) // it has passed commit
	}
	return End{State: journal.Completed, Reason: "answered", Output: output}
}

// parse turns an answer into the task's output.
func (p *Program) parse(text string) (jsontext.Value, error) {
	if p.output == nil {
		return jsontext.AppendQuote(nil, text)
	}
	text = strings.TrimSpace(text)
	if fenced, ok := strings.CutPrefix(text, "```"); ok {
		text = strings.TrimSuffix(strings.TrimPrefix(fenced, "json"), "```")
	}
	output := jsontext.Value(text)
	if err := p.output.Check(output); err != nil {
		return nil, err
	}
	err := output.Format()
	return output, err
}

// applyCommit folds in an answer's way through its gates, and to the workspace.
func (k *Kernel) applyCommit(e journal.Event) (bool, error) {
	switch p := e.Data.(type) {
	case journal.AnswerReturned:
		k.returned(p)
	case journal.PhaseEntered:
		k.entered(p)
	case journal.StageRefreshed:
		k.refreshed(p)
	case journal.StageFailed:
		k.Stage.Trouble, k.Stage.Conflict, k.Stage.Fresh = p.Reason, p.Conflict, false
	case journal.AnswerPassed:
		k.Answer.Evidence, k.Answer.Passed = p.Evidence, true
	case journal.ModelVoted:
		k.voted(p)
	case journal.CommitJudged:
		k.judged(p)
	case journal.MemoryCommitted:
		k.committed(p)
	case journal.MemoryCommitting, journal.CommitStarted, journal.CommitFinished: // the stage has applied them
	default:
		return false, nil
	}
	return true, nil
}

func (k *Kernel) returned(r journal.AnswerReturned) {
	if k.Answer != nil && k.Answer.Cut {
		k.Partial = k.Answer.Text
	}
	k.Answer, k.Problem, k.Evidence = nil, r.Problem, k.Evidence.Plus(r.Evidence)
	k.Repairs++
	k.Notes = append(k.Notes, r.Advice)
}
