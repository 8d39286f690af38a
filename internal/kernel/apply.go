package kernel

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/workflow"
)

// Apply folds in the task's next event. An error means that the journal is not
// one that this machine could have produced.
func (k *Kernel) Apply(e journal.Event) error {
	if _, first := e.Data.(journal.TaskCreated); !first {
		k.Stage.Apply(e.Data)
	}
	k.Purse.apply(e)
	for _, fold := range folds {
		if known, err := fold(k, e); known {
			return err
		}
	}
	return fmt.Errorf("an agent has no use for %s", e.Data.Type().Name)
}

// folds divide the events among them: each applies its own, and reports whether an event was one.
// Each is in the file that decides on what it folds.
var folds = [...]func(*Kernel, journal.Event) (bool, error){
	(*Kernel).applyAct, (*Kernel).applyInfer, (*Kernel).applyAssemble, (*Kernel).applyCommit,
	(*Kernel).applyLife, (*Kernel).applyPeople, (*Kernel).applyPlan,
}

// applyLife folds in the events that begin, hand over, delay and end a task.
func (k *Kernel) applyLife(e journal.Event) (bool, error) {
	switch p := e.Data.(type) {
	case journal.TaskCreated:
		if p.Fork != nil {
			k.forked(e, p)
		} else {
			k.created(e, p)
		}
	case journal.TaskClaimed:
		k.Claims++
		k.lose()
		k.Stage.Fresh = k.Stage.Fresh && (len(k.Calls) > 0 || k.Stage.Sealed) // people may have made edits since the check
	case journal.PolicyAdopted:
		k.Policy = p
	case journal.TaskParked:
		k.Claims = 0
	case journal.TaskDelayed:
		k.Sleep, k.Delay = p.Until, p.Reason
		k.Purse.Waits++
	case journal.TimerFired:
		if !slices.ContainsFunc(k.Requests, func(r journal.Request) bool { return r.Lapsed(e.Time) }) { // else it may be only that one's time
			k.Sleep = time.Time{}
		}
	case journal.TaskExpired:
		k.Stop = cmp.Or(k.Stop, &stop{State: journal.Failed, Reason: "timed out", Now: true})
	case journal.TaskEnded:
	default:
		return false, nil
	}
	return true, nil
}

// created starts a task, with what passes on from the one before it.
func (k *Kernel) created(e journal.Event, p journal.TaskCreated) {
	var notes []string
	if p.Child == nil && (k.Stage.Snapshot != k.Stage.Base && !k.Stage.Landed || len(k.Memory.Writes) > 0) {
		notes = []string{"The last turn did not succeed, so its changes to files and to memory were discarded."}
	}
	k.Turn++
	k.Add(p.History...)
	input := model.Message{Pin: k.Turn, Role: model.User, Text: cmp.Or(p.Input, "Begin."), Files: p.Files}
	*k = Kernel{
		Context: k.Context, Room: k.Room, Memory: Memory{Notes: k.Memory.Notes, Passages: k.Memory.Passages},
		Inbox: append(k.Inbox, input), CallIDs: k.CallIDs, Loaded: k.Loaded, Outputs: k.Outputs, Mail: k.Mail, Untrusted: k.Untrusted || p.Untrusted,
		Task: e.Task, Run: e.Run, Child: p.Child, Goal: input.Text, Tenant: p.Tenant, Vars: p.Vars, Model: p.Model,
		Rehearsal: p.Rehearsal, Depth: p.Depth, Expires: p.Expires, Caller: p.Caller, Policy: journal.PolicyAdopted{Policy: p.Policy},
		Stage: stage{Changes: journal.Changes{Snapshot: p.Stage}, Base: p.Stage, Branch: p.Branch, Undoes: p.Undoes}, Notes: notes,
	}
	if p.Workflow {
		k.Plan, k.Inbox = workflow.New(e.Task, p.Input, p.Vars), nil
	}
	if c := p.Child; c != nil {
		if k.Untrusted = k.Untrusted || c.Untrusted; c.Timeout > 0 {
			k.Expires = earliest(k.Expires, e.Time.Add(c.Timeout))
		}
		if c.Call != nil {
			k.Calls, k.Inbox = []call{{Call: *c.Call, Parent: solo}}, nil
		}
	}
}
