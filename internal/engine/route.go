package engine

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

const (
	// The wait before a retry doubles from firstBackoff up to maxBackoff, less up to half as jitter.
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// maxOutage is how long a step's failures are put down to an outage. After
	// that they use up retries, so even requests that cause one come to an end.
	maxOutage = time.Hour
)

var errQueued = errors.New("waits for a slot")

// seize picks the first model of the chain that may be asked now, and holds its slot
// for the next flight. If there is none, it queues or delays the task and returns nil.
func (w *worker) seize(name string) (*partner, error) {
	t := &w.talk
	if t.chain == nil || t.name != name {
		models, err := w.binding.Models(name)
		if err != nil {
			return nil, err
		}
		t.name, t.chain = name, nil
		for _, m := range models {
			info := m.Info()
			t.chain = append(t.chain, &partner{Model: m, resource: scheduler.Resource{Key: "model " + info.Name + " at " + info.Address, Rate: info.Rate, Slots: info.Concurrency}})
		}
	}
	choices := slices.DeleteFunc(slices.Clone(t.chain), func(p *partner) bool { return p.tried || p.hopeless })
	resources := make([]scheduler.Resource, len(choices))
	for i, p := range choices {
		resources[i] = p.resource
	}
	// A call counts against a rate only once it has its slot.
	others := false
	if i := slices.IndexFunc(resources, w.scheduler.Available); i >= 0 {
		var ok bool
		if w.held, ok = w.slot(resources[i]); !ok {
			return nil, errQueued
		}
		resources, choices, others = resources[i:i+1], choices[i:i+1], len(choices) > 1
	}
	i, until := w.scheduler.Admit(w.id, resources...)
	if i >= 0 && (w.held != nil || resources[i].Slots == 0) {
		return choices[i], nil
	}
	w.held.Release()
	if w.held = nil; i >= 0 { // it has just come back, so ask again for its slot
		return nil, nil
	} else if others { // another task or node took its last call, and the rest of the chain may have room
		w.scheduler.Release(w.id)
		return nil, nil
	}
	var names []string
	for _, p := range choices {
		names = append(names, p.Info().Name)
	}
	t.newRound()
	w.delay(until, "waits for "+strings.Join(names, " or ")+" to be available again")
	return nil, nil
}

// idle is what a worker does when seize has given it no model.
func (w *worker) idle(err error) error {
	if errors.Is(err, errQueued) {
		return w.wait(false)
	}
	w.leaveQueue()
	return nil
}

func (t *talk) newRound() {
	for _, p := range t.chain {
		p.tried, p.back = false, time.Time{}
	}
}

func (w *worker) answered(p *partner) {
	w.scheduler.Succeeded(p.resource)
	w.talk.newRound()
}

// recourse decides what follows a failed call, and after how long. A round over
// the whole chain counts as one attempt.
func (w *worker) recourse(c kernel.Infer, p *partner, failure *model.Error) (journal.Recourse, time.Duration) {
	t, outage := &w.talk, false
	switch failure.Kind {
	case model.BadToolCall, model.EmptyReply:
		w.answered(p)
		return journal.Retry, 0
	case model.Refusal: // another model is not asked to do what this one declined
		w.answered(p)
		return journal.GiveUp, 0
	case model.Unavailable, model.RateLimit:
		outage = w.scheduler.Failed(w.id, p.resource, failure.RetryAfter)
		p.tried, p.back = true, time.Now().Add(failure.RetryAfter)
	default:
		w.scheduler.Succeeded(p.resource) // it is up, at least
		p.hopeless = true
	}
	hopeful := slices.DeleteFunc(slices.Clone(t.chain), func(p *partner) bool { return p.hopeless })
	if len(hopeful) == 0 {
		t.chain = nil
		return journal.GiveUp, 0
	}
	if slices.ContainsFunc(hopeful, func(p *partner) bool { return !p.tried && w.scheduler.Available(p.resource) }) {
		return journal.FallBack, 0
	}
	soonest := slices.MinFunc(hopeful, func(a, b *partner) int { return a.back.Compare(b.back) }).back
	t.newRound()
	backoff := min(maxBackoff, firstBackoff<<min(c.Failures, 16))
	backoff = max(time.Until(soonest), backoff-rand.N(backoff/2)).Round(time.Millisecond)
	if outage && (c.Since.IsZero() || time.Since(c.Since) < maxOutage) {
		return journal.Outlast, backoff
	}
	return journal.Retry, backoff
}
