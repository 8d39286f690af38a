package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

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
// a store, as closely as their clocks agree. It must be called before any other method.
// Available, Admit, Succeeded, Failed and Stop may then wait for the store.
func (s *Scheduler) Share(store Store) { s.store = store }

// patience is how long the store has to answer, conflicts included.
const patience = 4 * time.Second

// amend changes a resource's record of some kind, and returns what that then holds. It calls
// change again if another has done so meanwhile, and writes nothing if there is no difference.
func amend[T any](store Store, kind, key string, change func(context.Context, *T) error) (value T, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	name := journal.NewBlob([]byte(key)).Hash // a key may be long, or hold a secret
	for {
		old := ""
		value = *new(T)
		found, err := store.Records(ctx, kind, name)
		if err == nil && len(found) > 0 {
			old = found[0].Value
			err = json.Unmarshal([]byte(old), &value, journal.JSON)
		}
		if err == nil {
			err = change(ctx, &value)
		}
		var next []byte
		if err == nil {
			next, err = json.Marshal(value, journal.JSON, json.OmitZeroStructFields(true))
		}
		if string(next) == "{}" {
			next = nil
		}
		if err == nil && string(next) != old {
			err = store.Replace(ctx, journal.Record{Kind: kind, Name: name, Value: string(next)}, old)
		}
		if !errors.Is(err, journal.ErrConflict) {
			return value, err
		}
	}
}
