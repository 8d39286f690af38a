package journal

import (
	"time"

	"github.com/agentos/agentos/model"
)

// ModelRequested starts an attempt at a step's model call.
type ModelRequested struct {
	Step  int    `json:"step"`
	Model string `json:"model"`
	// Heard is how many waiting messages joined the history for this request.
	Heard int    `json:"heard,omitzero"`
	Seed  *int64 `json:"seed,omitzero"`
	// Aside is set if the call is no step: it ends in [ContextSwapped] or [ModelVoted], and the blob Sent holds its request.
	Aside bool   `json:"aside,omitzero"`
	Sent  string `json:"sent,omitzero"`
	// Reserve is the most that it can cost, where it has a budget, and MaxOutput the limit that makes that so.
	Reserve   Amount `json:"reserve,omitzero"`
	MaxOutput int    `json:"max_output_tokens,omitzero"`
}

// ModelDelta is a piece of a reply in progress. If the attempt fails, its
// pieces count for nothing.
type ModelDelta struct {
	Text      string `json:"text"`
	Reasoning bool   `json:"reasoning,omitzero"`
}

// ModelReplied holds a complete reply.
type ModelReplied struct {
	Message model.Message `json:"message"`
	Stop    model.Stop    `json:"stop,omitzero"`
	Spend   Spend         `json:"spend"`
	// Warnings are the driver's, for the user.
	Warnings []string `json:"warnings,omitempty"`
}

// ModelFailed ends an attempt that gave no usable reply.
type ModelFailed struct {
	Model string          `json:"model"`
	Kind  model.ErrorKind `json:"kind"`
	Error string          `json:"error"`
	Then  Recourse        `json:"then"`
	// Room is how many tokens to stay within from now on, after MakeRoom.
	Room int `json:"room,omitzero"`
	// Backoff is how long to wait before another attempt, jitter included.
	Backoff time.Duration `json:"backoff_ns,omitzero"`
	// Spend is nil if the provider never began a reply.
	Spend *Spend `json:"spend,omitzero"`
}

// A Recourse is what a task does about a failed model call.
type Recourse string

// The recourses. Only Retry and MakeRoom use up one of the agent's retries.
const (
	Retry    Recourse = "retry"
	FallBack Recourse = "fall_back" // to the next model of its chain
	Outlast  Recourse = "outlast"   // an outage that other tasks share
	MakeRoom Recourse = "make_room" // in the window, which is smaller than it seemed
	GiveUp   Recourse = "give_up"   // and escalate
)

// FilesDropped takes the files out of the latest results, which the model has refused.
type FilesDropped struct {
	Reason string `json:"reason"`
}

// ModelInterrupted ends an attempt that a crash or a stop cut short.
type ModelInterrupted struct {
	Spend Spend `json:"spend"`
}

// AnswerReturned sends an answer that did not pass a gate back to the model.
type AnswerReturned struct {
	Problem string `json:"problem"`
	Advice  string `json:"advice"`
	// Evidence counts the gate that it failed.
	Evidence Evidence `json:"evidence,omitzero"`
}

// AnswerPassed counts the gates that an answer has passed.
type AnswerPassed struct {
	Evidence Evidence `json:"evidence"`
}

// ModelRouted moves a task to one of its agent's tiers or, if Frugal, to the model on which it finishes.
type ModelRouted struct {
	Tier   int    `json:"tier"`
	Model  string `json:"model"`
	Why    string `json:"why"`
	Frugal bool   `json:"frugal,omitzero"`
}
