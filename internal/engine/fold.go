package engine

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
)

const (
	// checkpointVersion changes whenever the meaning of the kernel's state does.
	// A checkpoint of another version is ignored.
	checkpointVersion = 1
	// A checkpoint is written after checkpointEvents events, or after one for each
	// checkpointBytes of the last one, if that is more: the cost per event is flat.
	checkpointEvents = 1024
	checkpointBytes  = 256
	// page is how many events are read at a time.
	page = 1024
)

type checkpoint struct {
	Version int
	Kernel  *kernel.Kernel
}

// Compile reads a definition as it is stored, so that a task's requests are the
// same bytes in every process.
func Compile(definition journal.Blob) (*kernel.Program, error) {
	var def journal.Definition
	if err := json.Unmarshal(definition.Data, &def, journal.JSON); err != nil {
		return nil, fmt.Errorf("read definition %s: %w", definition.Hash, err)
	}
	return kernel.Compile(def)
}

func (e *Engine) compiled(hash string) *kernel.Program {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.programs[hash]
}

// Program returns the definition that has a hash, compiled.
func (e *Engine) Program(ctx context.Context, hash string) (*kernel.Program, error) {
	if p := e.compiled(hash); p != nil {
		return p, nil
	}
	data, err := e.store.Blob(ctx, hash)
	if err != nil {
		return nil, fmt.Errorf("read definition: %w", err)
	}
	return e.Define(journal.Blob{Hash: hash, Data: data})
}

// fold brings the worker's kernel up to the end of a task's journal. It starts
// from the task's checkpoint, or else from the first task of its thread.
func (w *worker) fold(ctx context.Context, t journal.Task) error {
	if ok, err := w.restore(ctx); err != nil {
		return err
	} else if ok {
		return w.read(ctx, t.ID, w.apply)
	}
	thread := []string{t.ID}
	for t.Follows != "" {
		var err error
		if t, err = w.store.Task(ctx, t.Follows); err != nil {
			return fmt.Errorf("read an earlier turn: %w", err)
		}
		thread = append(thread, t.ID)
	}
	for _, id := range slices.Backward(thread) {
		w.seq, w.pos = 0, 0
		if err := w.read(ctx, id, w.apply); err != nil {
			return err
		}
	}
	return nil
}

// read passes a task's events after the worker's position to fn, and moves it past them.
func (w *worker) read(ctx context.Context, id string, fn func(journal.Event) error) error {
	for {
		events, err := w.store.Events(ctx, journal.Query{Task: id, After: w.pos, Limit: page})
		if err != nil {
			return err
		}
		for _, e := range events {
			if err := fn(e); err != nil {
				return err
			}
			w.seq, w.pos = e.Seq, e.Pos
		}
		if len(events) < page {
			return nil
		}
	}
}

func (w *worker) apply(e journal.Event) error {
	w.untilCheckpoint--
	if err := w.kernel.Apply(e); err != nil {
		return fmt.Errorf("%w: %s: %w", journal.ErrIllegal, e.Data.Type().Name, err)
	}
	return nil
}

// restore starts from the task's checkpoint, if it has one that can be read.
func (w *worker) restore(ctx context.Context) (bool, error) {
	saved, err := w.store.Checkpoint(ctx, w.id)
	if errors.Is(err, journal.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var c checkpoint
	err = json.UnmarshalRead(flate.NewReader(bytes.NewReader(saved.State)), &c, json.RejectUnknownMembers(true))
	if err != nil || c.Version != checkpointVersion || c.Kernel == nil {
		return false, nil
	}
	w.kernel, w.seq, w.pos = c.Kernel, saved.Seq, saved.Pos
	return true, nil
}

// checkpoint returns the kernel's state, and how many events to leave until the next.
func (w *worker) checkpoint() ([]byte, int, error) {
	state, err := json.Marshal(checkpoint{checkpointVersion, w.kernel})
	if err != nil {
		return nil, 0, err
	}
	var packed bytes.Buffer
	z, _ := flate.NewWriter(&packed, flate.BestSpeed) // fails only on a wrong level
	_, err = z.Write(state)
	err = errors.Join(err, z.Close())
	return packed.Bytes(), max(checkpointEvents, len(state)/checkpointBytes), err
}
