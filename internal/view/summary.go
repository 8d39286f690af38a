package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentos/agentos/journal"
)

// Summary says what an event means, in words that may span lines and are not yet plain.
func Summary(e journal.Event) string {
	return cmp.Or(taskSummary(e), modelSummary(e), toolSummary(e), memorySummary(e), stageSummary(e), controlSummary(e), stepSummary(e))
}

func taskSummary(e journal.Event) string {
	switch d := e.Data.(type) {
	case journal.TaskCreated:
		return d.Name + ": " + d.Input
	case journal.TaskClaimed:
		return "by " + d.Worker
	case journal.TaskParked:
		return string(d.State) + ": " + d.Reason
	case journal.PhaseEntered:
		return "phase " + d.Name
	case journal.TaskDelayed:
		return d.Reason
	case journal.TaskEnded:
		return string(d.State) + ": " + d.Reason
	case journal.PauseRequested:
		return "asked to pause" + by(d.By)
	case journal.ResumeRequested:
		return "asked to resume" + by(d.By)
	case journal.CancelRequested:
		return "asked to stop" + by(d.By)
	case journal.MessageReceived:
		return "message" + by(d.By) + ": " + d.Text
	}
	return ""
}

func modelSummary(e journal.Event) string {
	switch d := e.Data.(type) {
	case journal.ModelRouted:
		return "uses " + d.Model + ": " + d.Why
	case journal.FilesDropped:
		return "goes on without a tool's files"
	case journal.ModelRequested:
		return fmt.Sprintf("step %d, %s", d.Step, d.Model)
	case journal.ModelReplied:
		parts := []string{d.Message.Text}
		for _, c := range d.Message.Calls {
			parts = append(parts, "→ "+c.Name+" "+string(c.Args))
		}
		return strings.Join(parts, " ")
	case journal.ModelFailed:
		return fmt.Sprintf("%s failed (%s, so %s): %s", d.Model, d.Kind, strings.ReplaceAll(string(d.Then), "_", " "), d.Error)
	case journal.ModelInterrupted:
		return "a call of " + d.Spend.Model + " was interrupted"
	case journal.AnswerReturned:
		return "answer sent back: " + d.Problem
	}
	return ""
}

func toolSummary(e journal.Event) string {
	switch d := e.Data.(type) {
	case journal.ToolYielded:
		return fmt.Sprintf("%s → %s %s", d.Tool, d.Inner.Name, d.Inner.Args)
	case journal.ToolStarted:
		return fmt.Sprintf("%s, attempt %d (%s)", d.Tool, d.Attempt, d.Allowed)
	case journal.ToolInterrupted:
		return d.Tool + " was interrupted: " + d.Reason
	case journal.ToolProbing:
		return d.Tool
	case journal.ToolProbed:
		return strings.TrimSuffix(fmt.Sprintf("outcome of %s: %s, %s", d.Tool, strings.ReplaceAll(string(d.Finding), "_", " "), d.Detail), ", ")
	case journal.ToolFinished:
		if d.Suspect != "" {
			return fmt.Sprintf("%s %s, and looks like an instruction (%q): %s", d.Tool, d.Outcome, d.Suspect, d.Output)
		}
		if d.Blob != "" {
			return fmt.Sprintf("%s %s, whole in blob %s: %s", d.Tool, d.Outcome, d.Blob, d.Output)
		}
		return fmt.Sprintf("%s %s: %s", d.Tool, d.Outcome, d.Output)
	}
	return ""
}

func memorySummary(e journal.Event) string {
	switch d := e.Data.(type) {
	case journal.ContextSwapped:
		text := fmt.Sprintf("made room, from about %s to %s: %s left", Amount(int64(d.Before)), Count(int64(d.After), "token"), Count(int64(d.Left), "message"))
		if d.Error != "" {
			text += ", with no summary: " + d.Error
		}
		return text
	case journal.MemoryRecalled:
		return strings.TrimSpace("recalled " + Count(int64(len(d.Memory.Passages)), "passage") + " " + d.Error)
	case journal.MemoryCommitted:
		if len(d.Stale) > 0 {
			return "conflict on " + d.Stale[0].Name
		}
	}
	return ""
}

func stageSummary(e journal.Event) string {
	switch d := e.Data.(type) {
	case journal.StageRefreshed:
		return Count(int64(d.Stage.Files), "file") + " changed"
	case journal.StageFailed:
		return d.Reason
	case journal.CommitStarted:
		return Count(int64(d.Stage.Files), "file")
	case journal.CommitFinished:
		return d.Commit
	}
	return ""
}

func controlSummary(e journal.Event) string {
	switch d := e.Data.(type) {
	case journal.ApprovalRequested:
		return fmt.Sprintf("%s %s: %s %s %s", d.ID, d.Kind, d.Reason, d.Tool, d.Args)
	case journal.ApprovalAnswered:
		return fmt.Sprintf("%s %s%s %s%s%s %s", d.Request, d.Verdict, by(d.By), d.Finding, d.Role, d.Model, d.Message)
	case journal.PolicyAdopted:
		if d.Problem != "" {
			return fmt.Sprintf("keeps policy %.8s, since the config cannot be read: %s", d.Policy, d.Problem)
		}
		return fmt.Sprintf("now follows policy %.8s", d.Policy)
	case journal.BudgetExhausted:
		return fmt.Sprintf("the %s budget of %s has run out", d.Scope, d.Raised)
	case journal.BreakerTripped:
		if d.Stop {
			return "stopped: " + d.Reason
		}
		return "warned the model: " + d.Reason
	case journal.ApprovalExpired:
		return "request " + d.Request + " has expired"
	case journal.ModelVoted:
		return "vote of " + d.Model + ": " + d.Reason
	case journal.CommitJudged:
		return fmt.Sprintf("%s the commit, at confidence %s: %s", d.Action, Share(d.Confidence.Score), d.Reason)
	}
	return ""
}

func stepSummary(e journal.Event) string {
	switch d := e.Data.(type) {
	case journal.StepOpened:
		return d.Step
	case journal.StepStarted:
		return d.Step + " as " + d.Child
	case journal.StepReused:
		return "a subtask of " + d.Step + " has been done already"
	case journal.StepWaiting:
		return d.Child + " " + d.Reason
	case journal.StepEnded:
		return d.Child + " " + string(d.State)
	case journal.StepSettled:
		if d.Again != "" {
			why, _, _ := strings.Cut(d.Again, ". ")
			return d.Child + " is tried again: " + why
		}
		return d.Child + " " + d.Failure
	case journal.StepClosed:
		if d.Skipped {
			return "skips " + d.Step
		}
		return d.Step
	case journal.StepReopened:
		return d.Step + " " + d.Feedback
	case journal.StepsReset:
		return "another round of " + strings.Join(d.Steps, ", ")
	case journal.StepsSignalled:
		return string(d.Signal) + " " + strings.Join(d.Children, ", ")
	case journal.MessagePublished:
		return d.Sender + " on " + d.Channel + ": " + d.Text
	case journal.ToolListening:
		return "on " + d.Channel
	case journal.MessageDelivered:
		return d.Problem
	}
	return ""
}

func by(who string) string {
	if who == "" {
		return ""
	}
	return " by " + who
}
