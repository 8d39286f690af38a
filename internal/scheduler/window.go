package scheduler

import (
	"math"
	"time"

	"github.com/agentos/agentos/tool"
)

// A window keeps a rate over every stretch of time, where a token bucket would
// let nearly twice as many calls into the first.
type window struct {
	rate   tool.Rate
	starts []time.Time // of the latest calls, oldest first
}

func (w *window) opens() time.Time {
	if w.rate.Calls == 0 || len(w.starts) < w.rate.Calls {
		return time.Time{}
	}
	return w.starts[len(w.starts)-w.rate.Calls].Add(w.rate.Per)
}

func (w *window) admit(now time.Time) {
	if w.rate.Calls > 0 {
		w.expire(now)
		w.starts = append(w.starts, now)
	}
}

// room returns how many calls could start now.
func (w *window) room(now time.Time) int {
	if w.rate.Calls == 0 {
		return math.MaxInt
	}
	w.expire(now)
	return w.rate.Calls - len(w.starts)
}

func (w *window) expire(now time.Time) {
	for len(w.starts) > 0 && !w.starts[0].Add(w.rate.Per).After(now) {
		w.starts = w.starts[1:]
	}
}
