package engine

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/workspace"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A Frame is an event with its task as it was just before. It is good until the next one.
type Frame struct {
	journal.Event
	Kernel  *kernel.Kernel
	Program *kernel.Program
	Totals  control.Totals // of the run
	Blobs   workspace.Blobs
	// Decides is set if the event holds the policy's first word on Call or, if that is empty, on the commit.
	Decides bool
	Call    string

	engine    *Engine
	snapshots map[string]*control.Snapshot // by version
}

// ErrEnough ends a replay early, and is not returned from it.
var ErrEnough = errors.New("enough")

// Replay folds a run again, and calls fn before each event. It touches nothing.
func (e *Engine) Replay(ctx context.Context, run string, fn func(*Frame) error) error {
	f := &Frame{Blobs: func(hash string) ([]byte, error) { return e.store.Blob(ctx, hash) }, engine: e, snapshots: map[string]*control.Snapshot{}}
	tasks, decided := map[string]*worker{}, map[string]map[string]bool{}
	err := protect(func() error { // an imported journal could hold anything
		return e.scan(ctx, journal.Query{Run: run}, func(event journal.Event) (err error) {
			if created, ok := event.Data.(journal.TaskCreated); ok {
				if tasks[event.Task], err = e.before(ctx, created); err != nil {
					return err
				}
				decided[event.Task] = map[string]bool{}
			}
			w := tasks[event.Task]
			f.Event, f.Kernel, f.Program, f.Call = event, w.kernel, w.program, gated(event.Data)
			if f.Decides = f.Call != "" && !decided[event.Task][f.Call] || f.judged(); f.Decides {
				decided[event.Task][f.Call] = true
			}
			if err := fn(f); err != nil {
				return err
			}
			switch p := event.Data.(type) {
			case journal.ToolStarted:
				f.Totals.Add(p)
			case journal.TaskEnded:
				delete(tasks, event.Task)
				delete(decided, event.Task)
			}
			return w.apply(event)
		})
	})
	if errors.Is(err, ErrEnough) {
		return nil
	}
	return err
}

// before returns a worker that has folded all that leads up to a task, and can do nothing else.
func (e *Engine) before(ctx context.Context, created journal.TaskCreated) (w *worker, err error) {
	w = &worker{Engine: e, kernel: new(kernel.Kernel), program: new(kernel.Program)}
	if created.Definition != "" {
		w.program, err = e.Program(ctx, created.Definition)
	}
	if err != nil {
		return nil, err
	}
	return w, w.fold(ctx, link{created.Follows, created.Fork})
}

// gated returns the call on which an event holds the policy's word, if it does.
func gated(p journal.Payload) string {
	switch p := p.(type) {
	case journal.ToolStarted:
		return p.Call
	case journal.ApprovalRequested:
		return p.Call
	case journal.ToolFinished:
		if p.Outcome == journal.Denied {
			return p.Call
		}
	}
	return ""
}

// judged reports whether the event holds the policy's word on a commit. A question is
// its request, and a commit that nothing could have held back is the run's end.
func (f *Frame) judged() bool {
	switch p := f.Data.(type) {
	case journal.CommitJudged:
		return p.Action != string(control.Ask)
	case journal.ApprovalRequested:
		return p.Kind == journal.Commit
	case journal.TaskEnded:
		return p.State == journal.Completed && f.Task == f.Run && f.Kernel.Answer != nil && f.Kernel.Answer.Judged == nil
	}
	return false
}

// Facts returns what the policy is told where the frame decides, under a program. It
// reports false if the policy has no say, as on a call that does not fit that program.
func (f *Frame) Facts(p *kernel.Program) (control.Call, bool, error) {
	if f.Call != "" {
		facts, ok := f.Kernel.Facts(p, kernel.Gates{Totals: f.Totals}, f.Call)
		return facts, ok, nil
	}
	facts, err := commitFacts(f.Kernel, p, f.Blobs)
	facts.Total = f.Totals.Of
	return facts, err == nil, err
}

// Controls returns the snapshot that the frame's task decided by.
func (f *Frame) Controls(ctx context.Context) (_ *control.Snapshot, err error) {
	version := f.Kernel.Policy.Policy
	if f.snapshots[version] == nil {
		f.snapshots[version], err = f.engine.controlsAt(ctx, version)
	}
	return f.snapshots[version], err
}

// commitFacts returns what the policy is told of a run's finished work, less its totals.
func commitFacts(k *kernel.Kernel, p *kernel.Program, blobs workspace.Blobs) (control.Call, error) {
	facts := k.Subject(p)
	edits, err := Edits(k.Stage.Snapshot, blobs)
	for _, e := range edits {
		facts.Paths = append(facts.Paths, e.Path)
	}
	return facts, err
}

// A Sight is what a model was sent in one call.
type Sight struct {
	Step  int    `json:"step"`
	Model string `json:"model"`
	Seed  *int64 `json:"seed,omitzero"`
	model.Prompt
	History []model.Message `json:"history"`
}

// Sight returns what was sent for the frame's event, which is a request.
func (f *Frame) Sight() (s Sight, err error) {
	r := f.Data.(journal.ModelRequested)
	if !r.Aside {
		s = Sight{Prompt: f.Kernel.Prompt(f.Program), History: f.Kernel.Hearing(r.Heard)}
	} else if data, missing := f.Blobs(r.Sent); missing != nil {
		return s, missing
	} else {
		err = json.Unmarshal(data, &s)
	}
	s.Step, s.Model, s.Seed, s.MaxOutput = r.Step, r.Model, r.Seed, r.MaxOutput
	return s, err
}
