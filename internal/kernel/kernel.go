// Package kernel is one agent's loop, as a pure machine. [Kernel.Apply] folds an
// event into its state and [Kernel.Next] says what should happen now. It does no
// I/O, and time and chance reach it only in events.
//
// A step has four phases, each in its own file with the events that it folds: assemble,
// infer, act and commit. To read the loop, start at Next and go on to those four.
package kernel

import (
	"slices"
	"time"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/workflow"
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
	paging.Context
	Inbox     []model.Message // messages that the model has not heard yet
	CallIDs   int             // how many ids have been given out
	Loaded    []string        // the tools that the model has asked to see
	Outputs   []string        // the blobs of the latest results that it has seen only in part
	Room      int             // the most tokens to send, if a provider has refused more
	Memory    Memory          // only its notes and passages pass on
	Untrusted bool            // it has read other people's text

	Task, Run, Tenant string
	Caller            string
	Goal              string // its input
	Vars              map[string]string
	Model             string // replaces the agent's models

	Forked    bool // it goes on from the middle of another task
	Rehearsal *journal.Rehearsal

	Plan    *workflow.Machine // in place of a model, for a workflow
	Child   *journal.Child    // if it is a step of one
	Expires time.Time
	Depth   int // how many agents have called one another on the way to it
	Mail    Mail
	Tier    int

	Edition int // how often the request has changed other than at its end
	Phase   int // of the agent's phases
	Stage   stage
	Step    int      // replies so far
	Granted int      // the step from which the step limit counts
	Notes   []string // our own advice, which the model hears at its next step
	Swapped bool     // room has been made for the next request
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

	Policy   journal.PolicyAdopted // the snapshot of the controls that it decides by
	Purse    purse
	Totals   control.Totals // of its own calls
	Breakers control.Breakers
	Halted   string // why a breaker has stopped it
	Evidence journal.Evidence
	Counted  counted
	Author   string // the model of its latest reply

	Requests journal.Requests
	Asked    int // requests so far
	Paused   bool
	Stop     *stop
	Unsure   []string // the tools of calls that ended with nobody knowing their outcome
}

// Gates are the rules in force now. Unlike a task's definition they may change
// between any two decisions.
type Gates struct {
	Controls *control.Snapshot
	// Totals are those of a child's whole run, where a rule needs them.
	Totals control.Totals
	Now    time.Time
	// Draining is set when the worker is shutting down, or must give way.
	Draining bool
}

// Next says what should happen now. It changes nothing.
func (k *Kernel) Next(p *Program, g Gates) Command {
	cmd := k.next(p, g)
	park, ok := cmd.(Park)
	if !ok || !park.State.Parked() {
		return cmd
	}
	park.Person = park.Until.IsZero()
	if k.Answer == nil {
		park.Until = earliest(park.Until, k.Expires)
	}
	for _, r := range k.Requests {
		park.Until = earliest(park.Until, r.Expires)
	}
	if k.Plan != nil && !k.Paused {
		if due := k.Plan.Due(); !due.IsZero() && !due.After(g.Now) {
			return Wait{} // for that child to say what has become of it
		}
		park.Until = earliest(park.Until, k.Plan.Due())
	}
	return park
}

// earliest ignores a time that is zero.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (k *Kernel) next(p *Program, g Gates) Command {
	if lost := k.lost(); lost != nil {
		return Record{lost}
	}
	if cmd := k.restrain(g); cmd != nil {
		return cmd
	}
	lapsed := slices.IndexFunc(k.Requests, func(r journal.Request) bool { return r.Lapsed(g.Now) })
	switch {
	case k.Stage.Sealed:
		return k.land(p)
	case k.Stop != nil:
		return k.stop(p)
	case !k.Expires.IsZero() && !g.Now.Before(k.Expires) && k.Answer == nil:
		return Announce{journal.TaskExpired{}}
	case lapsed >= 0:
		return Announce{journal.ApprovalExpired{Request: k.Requests[lapsed].ID}}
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
	case k.Stage.Trouble != "" && !k.busy():
		return k.escalate("%s", k.Stage.Trouble)
	case k.Stage.Trouble != "" || k.Asking != nil:
		return Wait{}
	case k.Halted != "":
		return k.escalate("%s", k.Halted)
	case k.Purse.Exhausted != nil:
		return k.economise(p, g)
	case k.Stage.Undoes != "":
		return k.land(p)
	case len(k.Calls) > 0 && k.Child != nil && k.Child.Address != "":
		return k.awaitCallback()
	case len(k.Calls) > 0:
		return k.act(p, g)
	case k.Plan != nil && (k.Answer == nil || len(k.Plan.Reopened) > 0 || k.Stage.Yield):
		return k.conduct(p, g)
	case k.Answer != nil:
		return k.commit(p, g)
	default:
		return k.assemble(p, g)
	}
}

// busy reports whether a model call, a tool or a probe is in flight.
func (k *Kernel) busy() bool {
	return k.Asking != nil || slices.ContainsFunc(k.Calls, call.inFlight)
}

// await is what a task does when it has nothing to start.
func (k *Kernel) await() Command {
	switch {
	case k.busy() || k.Plan != nil && k.Plan.Busy():
		return Wait{}
	case k.Plan != nil && len(k.Requests) == 0 && k.Sleep.IsZero():
		state, reason := k.Plan.Waiting()
		return Park{State: state, Reason: reason}
	case !k.Sleep.IsZero():
		return Park{State: journal.Blocked, Reason: k.Delay, Until: k.Sleep}
	default:
		state, reason := k.Requests.Waiting()
		return Park{State: state, Reason: reason}
	}
}
