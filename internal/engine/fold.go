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

// A link is a task of a thread. Fork is set if the next one goes on from its middle.
type link struct {
	id   string
	fork *journal.Fork
}

// fold brings the worker's kernel up to the end of a link. It starts from the
// latest checkpoint of that thread, or else from its first task.
func (w *worker) fold(ctx context.Context, last link) error {
	thread, err := w.thread(ctx, last, func(l link) bool { return l.fork == nil && w.restore(ctx, l.id) })
	for i := 0; i < len(thread) && err == nil; i++ {
		if i > 0 {
			w.seq, w.pos = 0, 0
		}
		err = w.read(ctx, thread[i].id, thread[i].cut(w.apply))
	}
	return err
}

// cut passes fn the link's events as the next task has them.
func (l link) cut(fn func(journal.Event) error) func(journal.Event) error {
	return func(e journal.Event) error {
		if l.fork != nil && e.Seq > l.fork.Seq {
			return nil
		} else if l.fork != nil && e.Seq == l.fork.Seq && l.fork.Result != nil {
			e.Data, _ = kernel.Replaced(e.Data, *l.fork.Result)
		}
		return fn(e)
	}
}

// thread returns the links that lead up to one, oldest first, from the latest that enough accepts.
func (e *Engine) thread(ctx context.Context, l link, enough func(link) bool) (links []link, _ error) {
	for l.id != "" {
		if links = append(links, l); enough(l) {
			break
		}
		t, err := e.store.Task(ctx, l.id)
		if l = (link{id: t.Follows}); err == nil && t.Fork != nil { // the row leaves out its result
			var first []journal.Event
			if first, err = e.store.Events(ctx, journal.Query{Task: t.ID, Limit: 1}); len(first) > 0 {
				l.fork = first[0].Data.(journal.TaskCreated).Fork
			}
		}
		if err != nil {
			return nil, fmt.Errorf("read an earlier turn: %w", err)
		}
	}
	slices.Reverse(links)
	return links, nil
}

// scan passes the events that a query selects to fn.
func (e *Engine) scan(ctx context.Context, q journal.Query, fn func(journal.Event) error) error {
	for q.Limit = page; ; {
		events, err := e.store.Events(ctx, q)
		for i := 0; i < len(events) && err == nil; i++ {
			q.After, err = events[i].Pos, fn(events[i])
		}
		if err != nil || len(events) < page {
			return err
		}
	}
}

// read is scan from the worker's position, which it moves on.
func (w *worker) read(ctx context.Context, id string, fn func(journal.Event) error) error {
	return w.scan(ctx, journal.Query{Task: id, After: w.pos}, func(e journal.Event) error {
		w.seq, w.pos = e.Seq, e.Pos
		return fn(e)
	})
}

func (w *worker) apply(e journal.Event) error {
	w.untilCheckpoint--
	if err := w.kernel.Apply(e); err != nil {
		return fmt.Errorf("%w: %s: %w", journal.ErrIllegal, e.Data.Type().Name, err)
	}
	return nil
}

// restore starts from a task's checkpoint, if it has one that can be read.
func (w *worker) restore(ctx context.Context, id string) bool {
	saved, err := w.store.Checkpoint(ctx, id)
	if err != nil {
		return false
	}
	var c checkpoint
	err = json.UnmarshalRead(flate.NewReader(bytes.NewReader(saved.State)), &c, journal.JSON, json.RejectUnknownMembers(true))
	if err != nil || c.Version != checkpointVersion || c.Kernel == nil {
		return false
	}
	w.kernel, w.seq, w.pos = c.Kernel, saved.Seq, saved.Pos
	return true
}

// checkpoint returns the kernel's state, and how many events to leave until the next.
func (w *worker) checkpoint() ([]byte, int, error) {
	state, err := json.Marshal(checkpoint{checkpointVersion, w.kernel}, journal.JSON)
	if err != nil {
		return nil, 0, err
	}
	var packed bytes.Buffer
	z, _ := flate.NewWriter(&packed, flate.BestSpeed) // fails only on a wrong level
	_, err = z.Write(state)
	err = errors.Join(err, z.Close())
	return packed.Bytes(), max(checkpointEvents, len(state)/checkpointBytes), err
}
