package engine

import (
	"context"

	"github.com/agentos/agentos/journal"
)

// Hold pauses a run that no process drives. A workflow's children are paused in the
// same commit, since they would otherwise take a step before it came to tell them.
func (e *Engine) Hold(ctx context.Context, run, by string) error {
	tasks, err := e.store.Tasks(ctx, journal.Filter{Run: run, States: journal.Unfinished})
	if err != nil {
		return err
	}
	var root journal.Task
	var appends []journal.Append
	told := journal.StepsSignalled{Signal: journal.Pause}
	for _, t := range tasks {
		if t.ID == run {
			root = t
		} else if !t.Paused {
			told.Children, appends = append(told.Children, t.ID), append(appends, Telling(t, journal.PauseRequested{By: by})...)
		}
	}
	payloads := []journal.Payload{journal.PauseRequested{By: by}}
	if len(told.Children) > 0 { // the workflow resumes only those that it knows to be paused
		payloads = append(append(payloads, claiming(by, root.State.Parked())...), told, journal.TaskParked{State: journal.Ready, Reason: "paused"})
	}
	return e.store.Append(ctx, append(appends, journal.Append{Task: run, After: root.Seq, Epoch: root.Epoch, Events: stamp(root.Seq, payloads)})...)
}
