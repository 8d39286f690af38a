package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentos/agentos/journal"
)

// ErrStopped means that a task's agent or tenant has been stopped.
var ErrStopped = errors.New("has been stopped")

// Stopped returns [ErrStopped] if there is a stop on an agent or a tenant.
func (e *Engine) Stopped(ctx context.Context, agent, tenant string) error {
	stops, err := e.store.Records(ctx, journal.Stops, "")
	for _, s := range stops {
		if s.Name == "agent "+agent || s.Name == "tenant "+tenant {
			return fmt.Errorf("%s %w %s", s.Name, ErrStopped, s.Value)
		}
	}
	return err
}

// heedStops cancels a task that began too late for a stop to have found it.
func (w *worker) heedStops() error {
	if w.task.Stopping || w.kernel.Step > 0 || w.kernel.Stage.Undoes != "" || w.kernel.Child != nil && w.kernel.Child.Undoing {
		return nil
	}
	err := w.Stopped(context.Background(), w.program.Name, w.kernel.Tenant)
	if !errors.Is(err, ErrStopped) {
		return err
	}
	if err := w.Tell(context.Background(), journal.Task{ID: w.id, Run: w.run}, journal.CancelRequested{By: "a stop: " + err.Error()}); err != nil {
		return err
	}
	return w.catchUp()
}
