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
	Starts []start // of the latest calls, oldest first
	Calls  int     // in Starts
}

// A start is some calls that began no later than a time.
type start struct {
	By    time.Time
	Calls int
}

// opens returns when a call could start, if so many others are to go before it.
func (w *window) opens(ahead int, now time.Time) time.Time {
	if w.rate.Calls == 0 {
		return time.Time{}
	}
	at, excess := now, w.Calls+ahead%w.rate.Calls-w.rate.Calls
	for i := 0; excess >= 0 && i < len(w.Starts); i++ {
		at, excess = w.Starts[i].By.Add(w.rate.Per), excess-w.Starts[i].Calls
	}
	return later(at, now).Add(time.Duration(ahead/w.rate.Calls) * w.rate.Per)
}

// admit counts a call. A coarse window counts it as up to Per/coarseStarts later
// than it was, and so keeps about that many starts however high its rate is.
func (w *window) admit(now time.Time, coarse bool) {
	if w.rate.Calls == 0 {
		return
	}
	w.expire(now)
	w.Calls++
	if last := len(w.Starts) - 1; last >= 0 && !w.Starts[last].By.Before(now) {
		w.Starts[last].Calls++
		return
	}
	if coarse && w.rate.Calls > coarseStarts {
		now = now.Add(w.rate.Per / coarseStarts)
	}
	w.Starts = append(w.Starts, start{now, 1})
}

const coarseStarts = 50

// room returns how many calls could start now.
func (w *window) room(now time.Time) int {
	if w.rate.Calls == 0 {
		return math.MaxInt
	}
	w.expire(now)
	return w.rate.Calls - w.Calls
}

func (w *window) expire(now time.Time) {
	for len(w.Starts) > 0 && !w.Starts[0].By.Add(w.rate.Per).After(now) {
		w.Calls, w.Starts = w.Calls-w.Starts[0].Calls, w.Starts[1:]
	}
}
