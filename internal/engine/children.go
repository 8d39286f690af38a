package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/internal/workspace"
	"github.com/agentos/agentos/journal"
)

// Whoever drives a workflow drives its children. A child tells its workflow of
// each turn in its life in the same commit as its own event.

// spawn creates children together with the events that start them.
func (w *worker) spawn(c kernel.Spawn) error {
	k := w.kernel
	var started []journal.Payload
	var children []journal.Append
	for _, s := range c.Children {
		created := s.Task
		created.Definition = cmp.Or(w.program.Members[s.Member], w.task.Definition)
		created.Tenant, created.Vars, created.Origin, created.Stage = k.Tenant, k.Vars, w.task.Origin, k.Stage.Snapshot
		created.Priority, created.Deadline, created.Child.Untrusted = cmp.Or(created.Priority, w.task.Priority), w.task.Deadline, k.Untrusted
		created.Caller, created.Policy, created.Depth, created.Expires = k.Caller, k.Policy.Policy, k.Depth, k.Expires
		created.Rehearsal, created.Child.Redoing = k.Rehearsal, created.Child.Redoing || k.Forked
		created.Child.Workflow, created.Child.Rights, created.Child.Evidence = w.program.Name, w.controls.Rights(w.program.Name, w.program.Rights), k.Known()
		member, err := w.Program(context.Background(), created.Definition)
		if err != nil {
			return err
		}
		created.Place = journal.Place{Host: w.task.Place.Host, Pinned: w.task.Place.Pinned && member.Stage != nil, Label: member.Label}
		started = append(started, s.StepStarted)
		children = append(children, journal.Append{Task: s.Child, Events: []journal.Event{{Run: w.run, Time: now(), Data: created}}})
	}
	ok, err := w.commitWith(journal.Append{}, children, started...)
	for i := 0; i < len(children) && ok; i++ {
		w.Drive(children[i].Task)
	}
	return err
}

// merge takes a child's edits into the run's. If they overlap another's, the child does its work again.
func (w *worker) merge(c kernel.Merge) error {
	run, err1 := w.edits()
	base, err2 := Edits(c.Base, w.blob)
	own, err3 := Edits(c.Stage, w.blob)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	edits, made, err := workspace.Combine(run, journal.Since(base, own), w.blob)
	if conflict, ok := errors.AsType[*workspace.Conflict](err); ok {
		w.note(w.last(), journal.StepSettled{Child: c.Child, Overlap: true, Again: "Another step changed the same lines of " +
			paging.Ends(strings.Join(conflict.Paths, ", "), maxReason, "") + ", so all your changes were discarded. Read the files as they are now, and make them again."})
		return nil
	}
	name, list, nameErr := Snapshot(edits)
	if err := errors.Join(err, nameErr); err != nil {
		return err
	}
	w.blobs, w.stage = slices.Concat(w.blobs, made, list), nil
	w.note(w.last(), journal.StepSettled{Child: c.Child, Stage: &name})
	return nil
}

// maxSignalled is how many children are told something in one commit.
const maxSignalled = 4096

// signalChildren tells children something, and then records that. After a crash in between they hear it twice, which does no harm.
// They are told together, or one that had yet to hear of a cancel would start a call in the slot that another gave up.
func (w *worker) signalChildren(c kernel.Signal) error {
	event := map[journal.Signal]journal.Payload{
		journal.Pause: journal.PauseRequested{By: "its workflow"}, journal.Resume: journal.ResumeRequested{By: "its workflow"},
		journal.Cancel: journal.CancelRequested{By: "its workflow"}, journal.Deliver: c.Delivery,
		journal.Withdraw: journal.CancelRequested{By: "its workflow", Gently: true},
	}[c.Signal.Signal]
	for children := range slices.Chunk(c.Children, maxSignalled) {
		var appends []journal.Append
		for _, id := range children {
			told := Telling(journal.Task{ID: id, Run: w.run}, event)
			told[0].Spare = true
			appends = append(appends, told...)
		}
		if err := w.store.Append(context.Background(), appends...); overtaken(err) {
			return err
		} else if err != nil {
			return errors.Join(err, errStore)
		}
		for _, id := range children {
			w.Drive(id)
		}
	}
	w.note(w.last(), c.StepsSignalled)
	return nil
}

// Tell appends outside events to a task.
func (e *Engine) Tell(ctx context.Context, t journal.Task, payloads ...journal.Payload) error {
	return e.store.Append(ctx, Telling(t, payloads...)...)
}

// Telling returns the appends for outside events. If they wake a child, its workflow hears that too.
func Telling(t journal.Task, payloads ...journal.Payload) []journal.Append {
	appends := []journal.Append{{Task: t.ID, After: journal.Anywhere, Events: stamp(0, payloads)}}
	wakes := slices.ContainsFunc(payloads, func(p journal.Payload) bool {
		switch p := p.(type) {
		case journal.ApprovalAnswered:
			return p.Role == ""
		case journal.ResumeRequested, journal.CancelRequested, journal.MessageDelivered:
			return true
		}
		return false
	})
	if wakes && t.Run != t.ID {
		appends = append(appends, toRoot(t.Run, journal.StepResumed{Child: t.ID})...)
	}
	return appends
}

// toRoot returns the append that makes a report, if there is one.
func toRoot(run string, report journal.Payload) []journal.Append {
	if report == nil {
		return nil
	}
	return []journal.Append{{Task: run, After: journal.Anywhere, Events: stamp(0, []journal.Payload{report})}}
}

// appendReporting stores a task's append with others, and with what its last event means for its workflow.
func (e *Engine) appendReporting(ctx context.Context, k *kernel.Kernel, p *kernel.Program, run string, appends ...journal.Append) error {
	var reports []journal.Append
	if own := appends[0]; own.Task != run {
		reports = toRoot(run, k.Report(p, own.Events[len(own.Events)-1].Data))
	}
	err := e.store.Append(ctx, append(appends, reports...)...)
	switch {
	case reports == nil:
	case errors.Is(err, journal.ErrEnded): // a workflow that broke down may have ended before its children
		err = e.store.Append(ctx, appends...)
	case err == nil:
		e.Drive(run)
	}
	return err
}
