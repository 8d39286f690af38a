package trigger

import (
	"context"
	"sync"

	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/feed"
	"github.com/agentos/agentos/journal"
)

// NotifyOwn is notify for a process that is no server: it serves the targets of each config
// whose runs the process drives, unless another process does. Flush takes a moment at most.
func NotifyOwn(ctx context.Context, store journal.Store, loader config.Loader, warn func(error)) (flush func(), _ error) {
	var read, served sync.Map // definitions, and origins
	return feed.Own(ctx, store, func(t journal.Task, since int64) feed.Flush {
		if _, known := read.LoadOrStore(t.Definition, true); known {
			return nil
		}
		triggers, err := targetsOf(ctx, store, loader, t)
		if err != nil {
			warn(err)
		}
		if _, known := served.LoadOrStore(triggers.Origin, true); known {
			return nil
		}
		return notify(ctx, store, triggers, since, warn)
	})
}

func targetsOf(ctx context.Context, store journal.Store, loader config.Loader, t journal.Task) (config.Triggers, error) {
	def, err := journal.ReadDefinition(ctx, store, t.Definition)
	if err != nil {
		return config.Triggers{}, err
	}
	return loader.Notifying(def.Source)
}
