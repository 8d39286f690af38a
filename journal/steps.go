package journal

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// These events are a workflow's. The outside ones are appended together with the
// event of the child that they report, so the two journals always agree.

// StepOpened gives a step its work: its items, or one null; or later, its subtasks.
type StepOpened struct {
	Step     string           `json:"step"`
	Items    []jsontext.Value `json:"items,omitempty"`
	Subtasks []Subtask        `json:"subtasks,omitempty"`
	// Listed is set if the items come from a list, however long.
	Listed bool `json:"listed,omitzero"`
}

// StepStarted is appended together with the first event of its child.
type StepStarted struct {
	Step  string `json:"step"`
	Unit  int    `json:"unit,omitzero"`
	Child string `json:"child"`
	// Key is derived from a subtask's request, targets and agent.
	Key string `json:"key,omitzero"`
	// Undo is the call that takes this one back, and Undoing is set if this is such a call.
	Undo    *Undo `json:"undo,omitzero"`
	Undoing bool  `json:"undoing,omitzero"`
}

// An Undo is a call that compensates for a step.
type Undo struct {
	Step string         `json:"step"`
	Tool string         `json:"tool"`
	Args jsontext.Value `json:"args"`
}

// StepReused gives a subtask the output of an earlier one with the same key.
type StepReused struct {
	Step string `json:"step"`
	Unit int    `json:"unit"`
	Key  string `json:"key"`
}

// StepWaiting says that a child waits for a person.
type StepWaiting struct {
	Child  string `json:"child"`
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// Until is when it goes on without an answer, if it does.
	Until time.Time `json:"until,omitzero"`
}

// StepResumed says that it no longer does.
type StepResumed struct {
	Child string `json:"child"`
}

// StepEnded holds how a child ended.
type StepEnded struct {
	Child string `json:"child"`
	TaskEnded
	// Base and Stage are the edits that it began and ended with.
	Base      Snapshot `json:"base,omitzero"`
	Stage     Snapshot `json:"stage,omitzero"`
	Untrusted bool     `json:"untrusted,omitzero"`
	Evidence  Evidence `json:"evidence,omitzero"`
	// Yielded is set if it dropped edits, perhaps other steps' too, in favour of a person's.
	Yielded bool `json:"yielded,omitzero"`
	// Unsure is set if a critical call of its may or may not have taken effect.
	Unsure bool `json:"unsure,omitzero"`
	// Final is set if a person ended it, so that it is not tried again.
	Final bool `json:"final,omitzero"`
}

// StepSettled says what the workflow made of that. With neither Again nor
// Failure, the child's output counts and Stage has its edits.
type StepSettled struct {
	Child string    `json:"child"`
	Stage *Snapshot `json:"stage,omitzero"`
	// Again is what the next attempt is told.
	Again   string `json:"again,omitzero"`
	Overlap bool   `json:"overlap,omitzero"`
	Failure string `json:"failure,omitzero"`
}

// StepClosed says that a step has its output, or was skipped.
type StepClosed struct {
	Step    string `json:"step"`
	Skipped bool   `json:"skipped,omitzero"`
	// Review is the verdict of a step that judges another agent's work.
	Review Tally `json:"review,omitzero"`
}

// StepReopened is a person's wish to have a step done again: the one named, or
// else the one that led to Child.
type StepReopened struct {
	Step     string `json:"step,omitzero"`
	Child    string `json:"child,omitzero"`
	Feedback string `json:"feedback"`
}

// StepsReset begins another round of some steps, of which those that are Told hear the feedback.
type StepsReset struct {
	Steps    []string `json:"steps"`
	Told     []string `json:"told"`
	Feedback string   `json:"feedback"`
	// Loop is the step whose repeat this is, and Asked is set if it is a person's wish instead.
	Loop  string `json:"loop,omitzero"`
	Asked bool   `json:"asked,omitzero"`
}

// StepsSignalled says that some children have been told something.
type StepsSignalled struct {
	Children []string `json:"children"`
	Signal   Signal   `json:"signal"`
}

// A Signal is what a workflow tells a child.
type Signal string

// The signals. Withdraw is a gentle Cancel, and Deliver is a [MessageDelivered].
const (
	Pause    Signal = "pause"
	Resume   Signal = "resume"
	Cancel   Signal = "cancel"
	Withdraw Signal = "withdraw"
	Deliver  Signal = "deliver"
)

// PlanFinished holds a workflow's output, which then passes the gates of an answer.
type PlanFinished struct {
	Output jsontext.Value `json:"output"`
}

// An Envelope carries a message between the tasks of a run.
type Envelope struct {
	Channel string `json:"channel"`
	// Sender is a step, and Cause the task and call that sent it.
	Sender string `json:"sender"`
	Cause  string `json:"cause"`
	Trace  string `json:"trace"`
	// Depth counts the messages that led to this one, itself included.
	Depth     int       `json:"depth"`
	Expires   time.Time `json:"expires"`
	Text      string    `json:"text"`
	Untrusted bool      `json:"untrusted,omitzero"`
}

// MessagePublished puts a message on one of a run's channels.
type MessagePublished struct {
	Envelope
}

// A Listening is a call's wait for a message.
type Listening struct {
	Child   string `json:"child"`
	Call    string `json:"call"`
	Channel string `json:"channel"`
	// From is the step whose message it waits for, if not any other task's.
	From string `json:"from,omitzero"`
	// After is how many of the channel's messages the task is past.
	After int       `json:"after,omitzero"`
	Until time.Time `json:"until"`
}

// ToolListening begins a wait for a message, and StepListening reports it to the workflow.
type ToolListening struct{ Listening }

// StepListening is described with [ToolListening].
type StepListening struct{ Listening }

// MessageDelivered ends a wait, with a message and its number on the channel, or with why none can come.
type MessageDelivered struct {
	Call string `json:"call"`
	// Result is set in place of those for a callback.
	Result   *string   `json:"result,omitzero"`
	Envelope *Envelope `json:"envelope,omitzero"`
	Number   int       `json:"number,omitzero"`
	Problem  string    `json:"problem,omitzero"`
}
