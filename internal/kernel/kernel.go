// Package kernel is one agent's loop, as a pure machine. [Kernel.Apply] folds an
// event into its state and [Kernel.Next] says what should happen now. It does no
// I/O, and time and chance reach it only in events.
//
// A step has four phases, each in its own file: assemble, infer, act and commit.
package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// maxClaims is how often a task is claimed without progress before it
// escalates, so that one which kills its worker cannot do so for ever.
const maxClaims = 5

// A Kernel is the state of one task. The zero Kernel has seen no event. Its
// fields are exported for checkpoints; only Apply changes them.
//
// Outside events only add to Inbox, set a flag or settle a request that is
// already on disk. So they commute with the owner's events, and the engine can
// apply those before they are stored.
type Kernel struct {
	// These pass from a task to its follow-up.
	History   []model.Message
	Inbox     []model.Message // messages that the model has not heard yet
	CallIDs   int             // how many ids have been given out
	Loaded    []string        // the tools that the model has asked to see
	Outputs   []string        // the blobs of the latest results that it has seen only in part
	Untrusted bool            // it has read other people's text

	Task, Tenant string
	Goal         string // its input
	Vars         map[string]string
	Model        string // replaces the agent's models

	Edition int // how often the request has changed other than at its end
	Phase   int // of the agent's phases
	Stage   stage
	Step    int      // replies so far
	Granted int      // the step from which the step limit counts
	Notes   []string // our own advice, which the model hears at its next step
	Asking  *asking  // the model call in flight
	Calls   []call   // the latest reply's calls, until all have results
	Answer  *answer  // the latest reply, if it had no calls
	Partial string   // the parts of an answer that the output limit has cut so far

	Failures int             // failed attempts since the last reply
	Repairs  int             // replies in a row that did not pass a gate
	Claims   int             // claims since the last progress
	Problem  string          // the latest failure, or the latest reason for a repair
	Fatal    model.ErrorKind // of the latest failure, if that is not worth another attempt
	Since    time.Time       // of the first failed attempt since the last reply
	Sleep    time.Time       // nothing starts before this
	Delay    string          // why

	Requests journal.Requests
	Asked    int // requests so far
	Paused   bool
	Stop     *stop
	Unsure   []string // the tools of calls that ended with nobody knowing their outcome
}

// Gates are the rules in force now. Unlike a task's definition they may change
// between any two decisions.
type Gates struct {
	Policy *control.Policy
	// Draining is set when the worker is shutting down.
	Draining bool
}

// Next says what should happen now. It changes nothing.
func (k *Kernel) Next(p *Program, g Gates) Command {
	if lost := k.lost(); lost != nil {
		return Record{lost}
	}
	switch {
	case k.Stage.Landing:
		return k.land(p)
	case k.Stop != nil:
		return k.stop(p)
	case (k.Paused || g.Draining) && k.busy():
		return Wait{}
	case k.Paused:
		return Park{State: journal.Blocked, Reason: "paused"}
	case g.Draining:
		return Park{State: journal.Ready, Reason: "interrupted"}
	case slices.ContainsFunc(k.Requests, isStuck):
		return k.await()
	case k.Claims >= maxClaims:
		return k.escalate("claimed %d times with no progress: it may be what kills its worker", k.Claims)
	case k.Stage.Trouble != "" && k.busy():
		return Wait{}
	case k.Stage.Trouble != "":
		return k.escalate("%s", k.Stage.Trouble)
	case k.Stage.Undoes != "":
		return k.land(p)
	case k.Asking != nil:
		return Wait{}
	case len(k.Calls) > 0:
		return k.act(p, g)
	case k.Answer != nil:
		return k.commit(p)
	default:
		return k.assemble(p)
	}
}

// Apply folds in the task's next event. An error means that the journal is not
// one that this machine could have produced.
func (k *Kernel) Apply(e journal.Event) error {
	k.Stage.Apply(e.Data)
	switch p := e.Data.(type) {
	case journal.TaskCreated:
		input := model.Message{Role: model.User, Text: cmp.Or(p.Input, "Begin."), Files: p.Files}
		*k = Kernel{
			History: k.History, Inbox: append(k.Inbox, input), CallIDs: k.CallIDs, Loaded: k.Loaded, Outputs: k.Outputs, Untrusted: k.Untrusted,
			Task: e.Task, Goal: input.Text, Tenant: p.Tenant, Vars: p.Vars, Model: p.Model,
			Stage: stage{Changes: journal.Changes{Snapshot: p.Stage}, Branch: p.Branch, Undoes: p.Undoes},
		}
	case journal.TaskClaimed:
		k.Claims++
		k.lose()
	case journal.TaskParked:
		k.Claims = 0
	case journal.TaskDelayed:
		k.Sleep, k.Delay = p.Until, p.Reason
	case journal.TimerFired:
		k.Sleep = time.Time{}
	case journal.TaskEnded:
	case journal.PauseRequested:
		k.Paused = true
	case journal.ResumeRequested:
		k.Paused = false
	case journal.CancelRequested:
		k.cancel(p)
	case journal.MessageReceived:
		k.hear(p.Text)
	case journal.ApprovalRequested:
		return k.requested(p.Request)
	case journal.ApprovalAnswered:
		return k.answered(p)
	case journal.ModelRequested:
		return k.assembled(p)
	case journal.ModelReplied:
		k.replied(p)
	case journal.ModelFailed:
		k.failed(p, e.Time)
	case journal.ModelInterrupted:
		k.Asking = nil
	case journal.AnswerReturned:
		k.returned(p)
	case journal.FilesDropped:
		k.dropFiles(p)
	case journal.ToolStarted:
		return k.update(p.Call, func(c *call) { c.start(p) })
	case journal.ToolInterrupted:
		return k.update(p.Call, func(c *call) { c.interrupt(p) })
	case journal.ToolProbing:
		return k.update(p.Call, func(c *call) { c.Phase = probing })
	case journal.ToolProbed:
		return k.update(p.Call, func(c *call) { k.probed(c, p) })
	case journal.ToolYielded:
		return k.yielded(p)
	case journal.PhaseEntered:
		k.entered(p)
	case journal.StageRefreshed:
		k.refreshed(p)
	case journal.StageFailed:
		k.Stage.Trouble, k.Stage.Conflict, k.Stage.Fresh = p.Reason, p.Conflict, false
	case journal.CommitStarted, journal.CommitFinished:
	case journal.ToolFinished:
		return k.finished(p)
	default:
		return fmt.Errorf("an agent has no use for %s", p.Type().Name)
	}
	return nil
}

// busy reports whether a model call, a tool or a probe is in flight.
func (k *Kernel) busy() bool {
	return k.Asking != nil || slices.ContainsFunc(k.Calls, call.inFlight)
}

// await is what a task does when it has nothing to start.
func (k *Kernel) await() Command {
	switch {
	case k.busy():
		return Wait{}
	case !k.Sleep.IsZero():
		return Park{State: journal.Blocked, Reason: k.Delay, Until: k.Sleep}
	default:
		state, reason := k.Requests.Waiting()
		return Park{State: state, Reason: reason}
	}
}
