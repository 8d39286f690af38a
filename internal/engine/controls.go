package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
)

// gates returns the rules for the worker's next decision, and puts a change of them on the record.
func (w *worker) gates() (g kernel.Gates, err error) {
	var newest *control.Snapshot
	var adopted journal.PolicyAdopted
	if w.binding.Controls == nil { // it only has to stop
		adopted = w.kernel.Policy
	} else if newest, err = w.binding.Controls(); err != nil {
		adopted.Problem = w.reason(err.Error())
	}
	if newest != nil {
		w.controls = newest
	} else if w.controls == nil {
		if w.controls, err = w.controlsAt(context.Background(), w.kernel.Policy.Policy); err != nil {
			return g, err
		}
	}
	if adopted.Policy = w.controls.Blob.Hash; adopted != w.kernel.Policy {
		w.blobs = append(w.blobs, w.controls.Blob)
		w.note(w.last(), adopted)
	}
	g = kernel.Gates{Controls: w.controls, Now: now(), Draining: w.closed.Load() || w.yielding}
	if w.controls.Totals && w.kernel.Child != nil && len(w.kernel.Calls) > 0 {
		g.Totals, w.tallied, err = w.tallyOf(w.run).read(w.store, w.run)
		return g, err
	}
	return g, nil
}

// controlsAt returns the controls that have a version.
func (e *Engine) controlsAt(ctx context.Context, version string) (*control.Snapshot, error) {
	if version == "" {
		return new(control.Snapshot), nil
	}
	data, err := e.store.Blob(ctx, version)
	if err != nil {
		return nil, fmt.Errorf("read policy: %w", err)
	}
	return control.Read(journal.Blob{Hash: version, Data: data})
}

// Controls returns the newest snapshot for a task that this process can read, or else the task's own.
func (e *Engine) Controls(ctx context.Context, t journal.Task) (*control.Snapshot, error) {
	if b, err := e.Bind(ctx, t.Definition); err == nil {
		if newest, _ := b.Controls(); newest != nil {
			return newest, nil
		}
	}
	return e.controlsAt(ctx, t.Policy)
}

// A tally is a cache of the totals of one workflow's run, which its children share.
type tally struct {
	mu     sync.Mutex
	pos    int64
	totals control.Totals
}

func (e *Engine) tallyOf(run string) *tally {
	e.mu.Lock()
	defer e.mu.Unlock()
	if root := e.sessions[run]; root != nil {
		return &root.tally
	}
	return new(tally)
}

// read returns the totals as they are stored, and the Pos through which they count.
func (t *tally) read(store journal.Store, run string) (control.Totals, int64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	events, err := store.Events(context.Background(), journal.Query{Run: run, Type: journal.ToolStarted{}.Type().Name, After: t.pos})
	if len(events) > 0 {
		t.totals = t.totals.Clone() // others still read the old ones
	}
	for _, e := range events {
		t.totals.Add(e.Data.(journal.ToolStarted))
		t.pos = e.Pos
	}
	return t.totals, t.pos, err
}
