package journal

import (
	"time"

	"github.com/agentos/agentos/model"
)

// ToolStarted starts an attempt at a call. Unless the tool only reads, this
// event is on disk before the tool runs.
type ToolStarted struct {
	Call    string `json:"call"`
	Tool    string `json:"tool"`
	Attempt int    `json:"attempt"`
	// Allowed says what let the call through: its effect, a rule or a person.
	Allowed string `json:"allowed"`
	Ruling
	// Amounts are the numbers among the arguments, for total(). Again is set if an earlier start has counted them.
	Amounts map[string]float64 `json:"amounts,omitempty"`
	Again   bool               `json:"again,omitzero"`
	// Stubbed is set if a rehearsal gives its result, and its tool does not run.
	Stubbed bool `json:"stubbed,omitzero"`
	// Polls is set if repeating the call is no loop.
	Polls bool `json:"polls,omitzero"`
	// Deadline is when the attempt's time is up.
	Deadline time.Time `json:"deadline"`
}

// ToolInterrupted ends an attempt without saying whether it took effect.
type ToolInterrupted struct {
	Call   string `json:"call"`
	Tool   string `json:"tool"`
	Reason string `json:"reason"`
	// Failed is set if the attempt itself went wrong, and not its worker.
	Failed bool `json:"failed,omitzero"`
}

// ToolProbing starts to find out whether an interrupted critical call took effect.
type ToolProbing struct {
	Call string `json:"call"`
	Tool string `json:"tool"`
}

// ToolProbed says what could be found out about an interrupted critical call.
type ToolProbed struct {
	Call    string  `json:"call"`
	Tool    string  `json:"tool"`
	Finding Finding `json:"finding"`
	// Stage is the snapshot with what the call did there, unless it is known not to have happened.
	Stage  *Snapshot `json:"stage,omitzero"`
	Detail string    `json:"detail,omitzero"`
}

// A Finding is the result of a probe.
type Finding string

// The findings of a probe.
const (
	Happened    Finding = "happened"
	NotHappened Finding = "not_happened"
	// NotYet is a "no" that does not count, since the attempt may still be running.
	NotYet  Finding = "not_yet"
	Unknown Finding = "unknown"
)

// ToolYielded ends an attempt with an inner call. The call that yielded runs
// again once that has its result.
type ToolYielded struct {
	Call  string     `json:"call"`
	Tool  string     `json:"tool"`
	Inner model.Call `json:"inner"`
}

// ToolFinished is a call's one result, whether or not its tool ran.
type ToolFinished struct {
	Call    string  `json:"call"`
	Tool    string  `json:"tool"`
	Outcome Outcome `json:"outcome"`
	// Ruling is what denied the call, if something did.
	Ruling
	// Output is what the model sees.
	Output string       `json:"output"`
	Files  []model.File `json:"files,omitempty"`
	// Blob holds the whole output, where that was too long for the model.
	Blob string `json:"blob,omitzero"`
	// Untrusted is set if the output is other people's text.
	Untrusted bool `json:"untrusted,omitzero"`
	// Sent is the message that the call published.
	Sent *Envelope `json:"sent,omitzero"`
	// Suspect holds words of untrusted output that look like an instruction.
	Suspect string  `json:"suspect,omitzero"`
	Memory  *Memory `json:"memory,omitzero"`
	// Stage is the snapshot after a call that could write the stage.
	Stage *Snapshot `json:"stage,omitzero"`
	// Loads names the tools that the model sees from now on, having asked for them.
	Loads []string `json:"loads,omitempty"`
}

// An Outcome is how a call ended.
type Outcome string

// The outcomes of a call.
const (
	OK          Outcome = "ok"
	Errored     Outcome = "error"       // the tool failed or timed out
	Missing     Outcome = "missing"     // the task has no such tool, or not in this phase
	Invalid     Outcome = "invalid"     // the arguments do not fit the tool
	Denied      Outcome = "denied"      // by the policy
	Declined    Outcome = "declined"    // by a person
	Interrupted Outcome = "interrupted" // the task stopped first
)

// Malformed reports whether the call itself was wrong, so that it never reached the policy.
func (o Outcome) Malformed() bool { return o == Missing || o == Invalid }
