package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentos/agentos/journal"
)

// The durability rule: no effect starts, and nothing is reported, before the
// events that justify it are on disk. So a worker records in two ways:
//
//   - It notes a fact: the kernel has it at once, and it is stored with the next commit.
//   - It commits a decision, such as to start an effect or to park: that holds
//     only if it is stored with no outside event before it that the kernel has not seen.
//
// So a step with an instant model waits for one sync, the one before its effects.

// linger is how long after a commit noted events wait for the next one. Later
// than that they are stored at once, beside whatever is in flight. It bounds the
// finished work that a crash can make a task repeat.
const linger = 10 * time.Millisecond

// errStore marks a failure of the store, after which the worker knows neither
// what is on disk nor whether it still has the task.
var errStore = errors.New("the run has stopped, and can be resumed once the journal can be written")

// last is the Seq of the latest event that the kernel has seen.
func (w *worker) last() int64 { return w.seq + int64(len(w.noted)) }

func (w *worker) note(cause int64, p journal.Payload) {
	e := journal.Event{Task: w.id, Run: w.run, Time: now(), Cause: cause, Data: p}
	if err := w.apply(e); err != nil {
		panic(err)
	}
	w.noted = append(w.noted, e)
}

// commit stores the noted events and a decision. If outside events came first
// it applies those instead, and reports false: the kernel must decide again.
func (w *worker) commit(decision ...journal.Payload) (bool, error) {
	return w.commitWith(journal.Append{}, nil, decision...)
}

// commitWith is commit under the conditions that an append sets, together with appends to other tasks.
func (w *worker) commitWith(conditions journal.Append, others []journal.Append, decision ...journal.Payload) (bool, error) {
	err := w.append(context.Background(), conditions, stamp(w.last(), decision), others...)
	if errors.Is(err, journal.ErrConflict) {
		return false, w.catchUp()
	}
	return err == nil, err
}

// flush stores the noted events.
func (w *worker) flush() error {
	for len(w.noted) > 0 {
		if _, err := w.commit(); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) append(ctx context.Context, a journal.Append, decision []journal.Event, others ...journal.Append) (err error) {
	a.Task, a.After, a.Epoch, a.Events, a.Blobs = w.id, w.seq, w.epoch, slices.Concat(w.noted, decision), w.blobs
	until := w.untilCheckpoint
	if until <= 0 && len(decision) == 0 {
		if a.Checkpoint, until, err = w.checkpoint(); err != nil {
			return fmt.Errorf("%w: checkpoint: %w", journal.ErrIllegal, err)
		}
	}
	err = w.appendReporting(ctx, w.kernel, w.program, w.run, append([]journal.Append{a}, others...)...)
	switch _, over := errors.AsType[*journal.Over](err); {
	case over || overtaken(err) || errors.Is(err, journal.ErrDuplicate) || errors.Is(err, journal.ErrIllegal):
		return err
	case err != nil && w.seq == 0:
		return err
	case err != nil:
		return fmt.Errorf("%w; %w", err, errStore)
	}
	decided, end := a.Events[len(w.noted):], a.Events[len(a.Events)-1]
	w.seq, w.pos, w.noted, w.blobs = end.Seq, end.Pos, w.noted[:0], nil
	w.due, w.untilCheckpoint = time.Now().Add(linger), until
	for _, e := range decided {
		if err := w.apply(e); err != nil {
			return err
		}
	}
	return nil
}

// catchUp applies the outside events that have been stored since the worker's
// own. The noted events will follow them, so the causes that name those shift.
func (w *worker) catchUp() error {
	before := w.seq
	err := w.read(context.Background(), w.id, func(e journal.Event) error {
		if !e.Data.Type().Outside {
			return journal.ErrFenced
		}
		if resumed, ok := e.Data.(journal.StepResumed); ok {
			w.Drive(resumed.Child)
		}
		return w.apply(e)
	})
	shift := func(cause *int64) {
		if *cause > before {
			*cause += w.seq - before
		}
	}
	for i := range w.noted {
		shift(&w.noted[i].Cause)
	}
	for f := range w.flights {
		shift(&f.cause)
	}
	return err
}

// blob reads a blob, which may not be stored yet.
func (w *worker) blob(hash string) ([]byte, error) { return w.readBlob(w.blobs, hash) }

func (e *Engine) readBlob(noted []journal.Blob, hash string) ([]byte, error) {
	if i := slices.IndexFunc(noted, func(b journal.Blob) bool { return b.Hash == hash }); i >= 0 {
		return noted[i].Data, nil
	}
	return e.store.Blob(context.Background(), hash)
}
