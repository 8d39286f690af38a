package scheduler

import (
	"context"

	"github.com/agentos/agentos/journal"
)

// Running is the key of the room to run, which each process has to itself.
const Running = "running"

// A Store is the part of a [journal.Store] through which schedulers share their limits.
type Store interface {
	Records(ctx context.Context, kind, name string) ([]journal.Record, error)
	Replace(ctx context.Context, r journal.Record, old string) error
	Worker(ctx context.Context) (string, error)
	Alive(ctx context.Context, worker string) (bool, error)
}

// Share makes rates, slots and breakers hold across all the schedulers that share
// a store. It must be called before any other method.
func (s *Scheduler) Share(store Store) { s.store = store }
