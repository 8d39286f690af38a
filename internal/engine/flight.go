package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// grace is how long a function may go on after its context has ended before the
// worker stops waiting for it.
const grace = 5 * time.Second

// A flight is a model call, a tool or a probe that runs beside the worker.
type flight struct {
	cause  int64 // the Seq of the event that started it
	cancel context.CancelCauseFunc
	// precious flights are not interrupted by a shutdown.
	precious bool
}

// An arrival is the end of a flight. Its record runs on the worker's goroutine.
type arrival struct {
	*flight
	record record
	// pilot takes the next flight to the same goroutine, which ends if it is closed. A stray has none.
	pilot chan<- func()
}

// A record turns the result of a flight into events.
type record func(cause int64) error

// launch runs fly in a goroutine of its own, until deadline if that is set. If
// fly outlasts its context, the flight ends as stray says; stray's channel
// closes when fly does return.
func (w *worker) launch(f *flight, deadline time.Time, fly func(context.Context) record, stray func(error, <-chan struct{}) record) {
	k, expire := w.kernel, func() {}
	ctx := model.WithHop(tool.Within(context.Background(), w.id), model.Hop{Depth: k.Depth + 1, Expires: k.Expires, Untrusted: k.Untrusted})
	if ctx, f.cancel = context.WithCancelCause(ctx); !deadline.IsZero() {
		ctx, expire = context.WithDeadline(ctx, deadline)
	}
	w.flights[f] = struct{}{}
	slot := w.held
	w.held = nil
	var arrived atomic.Bool
	returned := make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		select {
		case <-returned:
		case <-time.After(grace):
			if !arrived.Swap(true) {
				w.arrivals <- arrival{f, stray(ctx.Err(), returned), nil}
			}
		}
	})
	pilot := w.hire()
	pilot <- func() {
		r := fly(ctx)
		slot.Release()
		disarm()
		close(returned)
		if expire(); arrived.Swap(true) {
			close(pilot)
		} else {
			w.arrivals <- arrival{f, r, pilot}
		}
	}
}

// hire returns the goroutine of the last flight if that is idle, since its stack has already grown to fit a call.
func (w *worker) hire() chan<- func() {
	idle := w.pilot
	if w.pilot = nil; idle != nil {
		return idle
	}
	flights := make(chan func(), 1)
	go func() {
		for fly := range flights {
			fly()
		}
	}()
	return flights
}

// relieve keeps a goroutine for the next flight, or none, and ends the one that it kept before.
func (w *worker) relieve(next chan<- func()) {
	if w.pilot != nil {
		close(w.pilot)
	}
	w.pilot = next
}

func (w *worker) arrive(a arrival) error {
	a.cancel(nil)
	w.relieve(a.pilot)
	delete(w.flights, a.flight)
	return a.record(a.cause)
}

// ground ends the flights of a worker that can no longer record their results.
// A critical call is left to finish, since half of one is worse than all of it.
func (w *worker) ground() {
	w.timer.Stop()
	for f := range w.flights {
		if !f.precious {
			f.cancel(nil)
		}
	}
	for range len(w.flights) {
		a := <-w.arrivals
		a.cancel(nil)
		w.relieve(a.pilot)
	}
	w.relieve(nil)
}
