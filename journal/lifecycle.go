package journal

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
)

// TaskCreated is the first event of every task.
type TaskCreated struct {
	Name string `json:"name"`
	// Definition is the hash of the blob that holds the task's [Definition].
	Definition string       `json:"definition"`
	Input      string       `json:"input"`
	Files      []model.File `json:"files,omitempty"`
	Tenant     string       `json:"tenant"`
	// Caller is who started the run, and Policy the snapshot of the controls then in force.
	Caller string            `json:"caller,omitzero"`
	Policy string            `json:"policy,omitzero"`
	Key    string            `json:"key,omitzero"`
	Vars   map[string]string `json:"vars,omitempty"`
	// Model replaces the agent's own models.
	Model string `json:"model,omitzero"`
	// Origin is the config file that the agent came from, if it did.
	Origin string `json:"origin,omitzero"`
	// Place is where in a cluster it may run.
	Place Place `json:"place,omitzero"`
	// Follows is the ended task whose history this one continues.
	Follows   string     `json:"follows,omitzero"`
	Fork      *Fork      `json:"fork,omitzero"`
	Rehearsal *Rehearsal `json:"rehearsal,omitzero"`
	// Branch is the git branch that the task's edits go to, in place of the workspace.
	Branch string `json:"branch,omitzero"`
	// Undoes makes this a task with no model, which only lands Stage: the edits
	// that take back those of the task with this id.
	Undoes string `json:"undoes,omitzero"`
	// Stage also holds, on a branch, the edits that earlier turns have committed there.
	Stage    Snapshot `json:"stage,omitzero"`
	Priority Priority `json:"priority,omitzero"`
	// Deadline is when its result is wanted, which only orders it among others.
	Deadline time.Time `json:"deadline,omitzero"`
	// Hop is how it was reached, if another agent started it. It is Untrusted if its input may be other people's text.
	model.Hop
	// Topic is the caller's name for its thread.
	Topic string `json:"topic,omitzero"`
	// History holds what was said before its input, where the caller keeps the thread.
	History []model.Message `json:"history,omitempty"`
	// Workflow is set if the definition is a plan.
	Workflow bool `json:"workflow,omitzero"`
	// Child is set if the task is a step of a workflow.
	Child *Child `json:"child,omitzero"`
	// Warnings say what the task has to do without, such as a server that did not start.
	Warnings []string `json:"warnings,omitempty"`
}

// A Child is what a workflow gives one of its tasks, beside its input and its stage.
type Child struct {
	Step string `json:"step"`
	// Workflow is the name of its run. Rights are that workflow's, for when the controls no longer have it.
	Workflow string `json:"workflow,omitzero"`
	Rights   Rights `json:"rights,omitzero"`
	// Evidence is the run's so far, for rules about confidence.
	Evidence Evidence `json:"evidence,omitzero"`
	// Call makes it a task with no model, which only makes that call.
	Call *model.Call `json:"call,omitzero"`
	// Address makes that call a wait for the result that is posted there.
	Address string `json:"address,omitzero"`
	// Key begins that call's idempotency key, which every attempt at the step shares.
	Key string `json:"key,omitzero"`
	// Undoing lets that call go ahead with no approval, as a compensation, unless a rule or untrusted text says otherwise.
	Undoing bool `json:"undoing,omitzero"`
	// Redoing makes each of its critical calls ask, since an earlier child or run may have made it.
	Redoing bool `json:"redoing,omitzero"`
	// Writes narrows the files that it may change.
	Writes []string `json:"writes,omitempty"`
	// Timeout fails it, counting from its creation.
	Timeout time.Duration `json:"timeout_ns,omitzero"`
	// Ahead is how many steps wait on it, one after another.
	Ahead int `json:"ahead,omitzero"`
	// Critical is set if it is on the longest chain of its workflow's steps.
	Critical  bool `json:"critical,omitzero"`
	Untrusted bool `json:"untrusted,omitzero"`
}

// TaskClaimed gives the task to a worker and raises its epoch. Whatever an
// earlier worker had in flight is lost.
type TaskClaimed struct {
	Worker string `json:"worker"`
}

// TaskParked releases the task, which has nothing in flight.
type TaskParked struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// Until is when the task goes on by itself, if it does.
	Until time.Time `json:"until,omitzero"`
	// Person is set if it waits for one, even if only until then.
	Person bool `json:"person,omitzero"`
}

// TaskDelayed says that a model or a tool which tasks share cannot be used yet.
type TaskDelayed struct {
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

// TimerFired says that the time named by [TaskParked] has come.
type TimerFired struct{}

// TaskEnded is the last event of a task.
type TaskEnded struct {
	State  State  `json:"state"`
	Reason string `json:"reason"`
	// Output is a JSON string, or a value that fits the agent's output schema.
	Output jsontext.Value `json:"output,omitzero"`
}

// PauseRequested stops the task once its calls in flight have ended.
type PauseRequested struct {
	By string `json:"by,omitzero"`
}

// ResumeRequested ends a pause.
type ResumeRequested struct {
	By string `json:"by,omitzero"`
}

// CancelRequested stops the task now, and for good.
type CancelRequested struct {
	By string `json:"by,omitzero"`
	// Gently lets a critical call that is in flight end first.
	Gently bool `json:"gently,omitzero"`
}

// MessageReceived is text that the model hears at its next step.
type MessageReceived struct {
	Text string `json:"text"`
	By   string `json:"by,omitzero"`
}

// TaskExpired says that a task's time is up.
type TaskExpired struct{}
