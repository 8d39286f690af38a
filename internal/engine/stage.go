package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/internal/workspace"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// The journal holds a task's edits. The stage's folder is a cache of them, which
// a worker makes again whenever it cannot vouch for it.

// Workspace returns the workspace of a definition's stage.
func (e *Engine) Workspace(s *journal.Stage) workspace.Workspace {
	return workspace.Workspace{Dir: s.Dir, Home: e.home, Share: s.Share, Omit: s.Omit}
}

// Edits reads the edits that a snapshot names.
func Edits(s journal.Snapshot, blobs workspace.Blobs) (edits []journal.Edit, err error) {
	if s.Files == 0 {
		return nil, nil
	}
	data, err := blobs(s.Blob)
	if err == nil {
		err = json.Unmarshal(data, &edits)
	}
	return edits, err
}

// edits reads those that the task has now.
func (w *worker) edits() ([]journal.Edit, error) { return Edits(w.kernel.Stage.Snapshot, w.blob) }

// Snapshot returns the name of some edits, and the blob that it needs.
func Snapshot(edits []journal.Edit) (journal.Snapshot, []journal.Blob, error) {
	if len(edits) == 0 {
		return journal.Snapshot{}, nil, nil
	}
	data, err := json.Marshal(edits)
	blob := journal.NewBlob(data)
	return journal.Snapshot{Blob: blob.Hash, Files: len(edits)}, []journal.Blob{blob}, err
}

// staged opens the task's stage, if it should have one, as its latest snapshot
// says. If that fails it says so on the record, and reports false.
func (w *worker) staged() bool {
	if w.program.Stage == nil || w.stage != nil {
		return true
	}
	edits, err := w.edits()
	if err == nil {
		w.stage, err = w.Workspace(w.program.Stage).Open(context.Background(), w.id, w.kernel.Tenant, edits, w.blob)
	}
	if err != nil {
		w.stageFailed("its stage cannot be opened", err)
	}
	return err == nil
}

// inspect returns the task's stage, if it has one, with whatever an interrupted call did there.
func (w *worker) inspect() (*workspace.Stage, error) {
	if w.stage = nil; w.program.Stage == nil {
		return nil, nil
	}
	edits, err := w.edits()
	if err != nil {
		return nil, err
	}
	return w.Workspace(w.program.Stage).Inspect(context.Background(), w.id, w.kernel.Tenant, edits, w.blob)
}

func (w *worker) stageFailed(what string, err error) {
	failed := journal.StageFailed{Reason: strings.ToValidUTF8(what+": "+err.Error(), "\uFFFD")}
	if conflict, ok := errors.AsType[*workspace.Conflict](err); ok {
		paths := paging.Ends(strings.Join(conflict.Paths, ", "), maxReason, "")
		failed = journal.StageFailed{Conflict: true, Reason: "nothing has landed, because its changes overlap edits made meanwhile to " + paths}
	}
	w.stage = nil
	w.note(w.last(), failed)
}

// allowed reports whether a task may change a file.
func allowed(s *journal.Stage, scope []string, path string) bool {
	within := func(globs []string) bool { return len(globs) == 0 || control.Matches(globs, path) }
	return !control.Guards(s.Protected, path) && within(s.Writes) && within(s.Within) && within(scope)
}

// snapshot records in a result what its call did to a stage, and puts back what
// it had no right to do. It reports whether the stage is still as recorded.
func (w *worker) snapshot(stage *workspace.Stage, a kernel.Attempt, f *journal.ToolFinished) (blobs []journal.Blob, sound bool) {
	s, err := stage.Snapshot(context.Background(), func(path string) bool { return allowed(w.program.Stage, w.scope, path) })
	var name journal.Snapshot
	if err == nil {
		name, blobs, err = Snapshot(s.Edits)
	}
	var refusal string
	switch {
	case err != nil:
		refusal = "Its changes to files were put back, since they could not be recorded: " + err.Error()
	case len(s.Refused) > 0:
		refusal = "These changes were refused and put back: " + strings.Join(s.Refused, ", ")
	}
	if refusal != "" {
		f.Output = w.reason(refusal) + "\nThe call itself said:\n" + f.Output
		if a.Contract.Effect != tool.Critical { // that one has still happened
			f.Outcome = journal.Errored
		}
	}
	if err != nil {
		return nil, false
	}
	f.Stage = &name
	return append(blobs, s.Blobs...), true
}

func (w *worker) refresh(c kernel.Refresh) {
	if !w.staged() {
		return
	}
	edits, err := w.edits()
	if err == nil { // a tool that claims only to read may have written
		err = w.stage.Restore(context.Background(), edits)
	}
	var s workspace.Snapshot
	if err == nil {
		s, err = w.stage.Refresh(context.Background(), c.Yield)
	}
	name, blobs, nameErr := Snapshot(s.Edits)
	if err = errors.Join(err, nameErr); err != nil {
		w.stageFailed("its stage cannot be brought up to date", err)
		return
	}
	w.blobs = slices.Concat(w.blobs, blobs, s.Blobs)
	w.note(w.last(), journal.StageRefreshed{Stage: name, Dropped: s.Refused, Check: c.Check})
	w.due = time.Time{}
}

// errOvertaken stops a landing before it starts, because an outside event came first.
var errOvertaken = errors.New("overtaken")

// errAway stops a landing that only another host can make.
var errAway = errors.New("away from its repository")

// landEdits applies the task's edits: all of them, or none.
func (w *worker) landEdits(c kernel.Land) error {
	ctx, ws := context.Background(), w.Workspace(w.program.Stage)
	var storeErr error
	start := func(edits []journal.Edit, blobs []journal.Blob) error {
		name, list, err := Snapshot(edits)
		if err != nil {
			return err
		}
		w.blobs = slices.Concat(w.blobs, blobs, list)
		var ok bool
		if ok, storeErr = w.commit(journal.CommitStarted{Stage: name}); !ok {
			return errOvertaken
		}
		return nil
	}
	var finished journal.CommitFinished
	edits, err := w.edits()
	switch {
	case err != nil:
		return err
	case c.Branch != "" && !c.Started:
		_, err = w.commit(journal.CommitStarted{Stage: w.kernel.Stage.Snapshot})
		return err
	case c.Branch != "" && w.cluster != nil && w.task.Place.Host != w.node.Host:
		return errAway
	case c.Branch != "":
		var base []journal.Edit
		if base, err = Edits(w.kernel.Stage.Base, w.blob); err == nil {
			finished.Commit, err = ws.Branch(ctx, c.Branch, w.id, w.kernel.Summary(), journal.Since(base, edits), w.blob)
		}
	case c.Started:
		err = ws.Finish(ctx, edits, w.blob)
	default:
		err = ws.Land(ctx, edits, w.blob, start)
		if theirs, ok := errors.AsType[*workspace.Conflict](err); ok && c.Yield && !w.kernel.Stage.Landing {
			err = ws.Land(ctx, slices.DeleteFunc(edits, func(e journal.Edit) bool { return slices.Contains(theirs.Paths, e.Path) }), w.blob, start)
		}
	}
	_, conflict := errors.AsType[*workspace.Conflict](err)
	switch {
	case errors.Is(err, errOvertaken):
		return storeErr
	case err == nil && !w.kernel.Stage.Landing: // the workspace had them all already
		_, err = w.commit(journal.CommitStarted{}, finished)
		return err
	case err == nil:
		w.note(w.last(), finished)
	case conflict || c.Branch != "" || !w.kernel.Stage.Landing:
		w.stageFailed("nothing has landed", err)
	default:
		w.takeBack(ws, err)
	}
	return w.flush()
}

// takeBack undoes a landing that could not be finished.
func (w *worker) takeBack(ws workspace.Workspace, cause error) {
	edits, err := w.edits()
	if err == nil {
		err = ws.Finish(context.Background(), journal.Reversed(edits), w.blob)
	}
	if err != nil {
		w.stageFailed("its changes may have landed in part", fmt.Errorf("%v; and taking them back failed too: %v", cause, err)) //nolint:errorlint // a conflict here must not read as a clean one
	} else {
		w.stageFailed("nothing has landed", cause)
	}
}

// release gives up the stage of a task that is about to end. If it does not end
// after all, the stage is made again.
func (w *worker) release() {
	if w.program.Stage != nil {
		w.stage = nil
		_ = w.Workspace(w.program.Stage).Release(w.id) // costs only disk space
	}
}
