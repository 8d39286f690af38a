package journal

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Plan is the one form of every workflow. Its texts may hold {{ CEL }} over
// input, vars, steps.NAME.output, round, item and index.
type Plan struct {
	Steps []Step `json:"steps"`
	// Output is the workflow's. The default is that of its last step that ran.
	Output string `json:"output,omitzero"`
}

// A Step is one of an agent, a tool, a person's sign-off and a callback. Each time
// that it runs, it does so as a child task.
type Step struct {
	Name  string   `json:"name"`
	Needs []string `json:"needs,omitempty"`
	// When skips the step unless it is true. A step is also skipped if all that it needs were.
	When string `json:"when,omitzero"`
	// Each runs it for every item of a list, Parallel at a time. Its output is then a list.
	Each     string  `json:"each,omitzero"`
	Parallel int     `json:"parallel,omitzero"`
	Repeat   *Repeat `json:"repeat,omitzero"`

	Agent  string `json:"agent,omitzero"`
	Prompt string `json:"prompt,omitzero"`
	// Output replaces the agent's output schema.
	Output jsontext.Value `json:"output,omitzero"`
	// Plans makes the agent write subtasks for these agents, which then run. The
	// output is theirs, by name. With Review, a person approves them first.
	Plans  []string `json:"plans,omitempty"`
	Review bool     `json:"review,omitzero"`

	Tool string         `json:"tool,omitzero"`
	Args jsontext.Value `json:"args,omitzero"`
	// Undo is a tool that is called with the same arguments if the workflow fails later.
	Undo string `json:"undo,omitzero"`

	SignOff string `json:"sign_off,omitzero"`
	// Callback says what the step waits for: a result that an outside system posts to
	// its [Address], which the steps before it read as steps.NAME.address.
	Callback string `json:"callback,omitzero"`

	// Timeout fails an attempt, and Retries is how many more it gets after a failure.
	Timeout  time.Duration `json:"timeout_ns,omitzero"`
	Retries  int           `json:"retries,omitzero"`
	Priority Priority      `json:"priority,omitzero"`
}

// Repeat goes back to an earlier step, which hears this one's output, until a condition
// over output holds or there have been Max rounds. If it never holds, a person decides.
type Repeat struct {
	From  string `json:"from,omitzero"`
	Until string `json:"until,omitzero"`
	Max   int    `json:"max"`
}

// A Subtask is a step that a planning agent wrote. Its prompt is plain text.
type Subtask struct {
	Name   string   `json:"name"`
	Agent  string   `json:"agent"`
	Prompt string   `json:"prompt"`
	Needs  []string `json:"needs,omitempty"`
	// Writes narrows the files that its agent may change.
	Writes []string `json:"writes,omitempty"`
	// Done says what must be true when it has finished.
	Done string `json:"done,omitzero"`
}

// A Priority is how soon a task gets what tasks share.
type Priority string

// The priorities. The default is Interactive.
const (
	Interactive  Priority = "interactive"
	Batch        Priority = "batch"
	Housekeeping Priority = "housekeeping"
)

// Priorities lists them from the highest.
var Priorities = []Priority{Interactive, Batch, Housekeeping}

// A Tier is one of an agent's models, from the cheapest up.
type Tier struct {
	Model string `json:"model"`
	// When is CEL over input, vars, tenant and difficulty, from 0 to 1.
	When string `json:"when,omitzero"`
}
