package engine

import (
	"context"
	"iter"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/stream"
)

// Follow yields a run's stored events after a Pos, with deltas in their places, those
// of a reply under way from its start. It calls during once it is listening, and ends with
// the run, or when during has returned and all that was stored by then is read.
func (e *Engine) Follow(ctx context.Context, run string, after int64, during func(context.Context) error) iter.Seq2[journal.Event, error] {
	return func(yield func(journal.Event, error) bool) {
		sub := e.bus.subscribe(run)
		defer e.bus.unsubscribe(sub)
		live := listener{store: e.store, replies: e.Stream.Follow(run), from: after, asking: map[string]asked{}}
		defer live.replies.Close()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		finished := make(chan error, 1)
		go func() { finished <- during(ctx) }()

		var failure error
		for last := false; ; {
			events, err := e.store.Events(ctx, journal.Query{Run: run, After: after, Limit: page})
			if err != nil {
				yield(journal.Event{}, err)
				return
			}
			for _, event := range events {
				_, ended := event.Data.(journal.TaskEnded)
				if !live.deltas(ctx, yield) || !yield(event, nil) || ended && event.Task == run {
					return
				}
				after = event.Pos
				live.passed(event)
			}
			switch {
			case !live.deltas(ctx, yield):
				return
			case len(events) == page:
				continue
			case last:
				if failure != nil {
					yield(journal.Event{}, failure)
				}
				return
			}
			for stored := false; !stored; {
				select {
				case <-live.replies.Ready():
					if !live.deltas(ctx, yield) {
						return
					}
				case <-sub.signal:
					stored = true
				case failure = <-finished:
					stored, last = true, true
				}
			}
		}
	}
}

// A listener passes on a call's deltas only between its request and its end, as its reader sees the
// journal. Those from another node may come before the one or after the other, or be for a request that a crash lost.
type listener struct {
	store   journal.Store
	replies stream.Reader
	from    int64            // the Pos after which the reader began
	asking  map[string]asked // by task; zero between calls
}

// An asked is what a listener keeps of a model request.
type asked struct {
	seq, time int64
	agent     string
}

func (l *listener) passed(e journal.Event) {
	switch e.Data.(type) {
	case journal.ModelRequested:
		l.asking[e.Task] = asked{e.Seq, e.Time.UnixMicro(), e.Agent}
	case journal.ModelReplied, journal.ModelFailed, journal.ModelInterrupted, journal.TaskClaimed, journal.TaskEnded:
		l.asking[e.Task] = asked{}
	}
}

// deltas yields those that are due, and reports whether to go on.
func (l *listener) deltas(ctx context.Context, yield func(journal.Event, error) bool) bool {
	var earlier []stream.Call
	for _, d := range l.replies.Take(func(c stream.Call) bool {
		a, known := l.asking[c.Task]
		if !known && c.Pos <= l.from {
			earlier = append(earlier, c)
		}
		return a.time == c.Time && a.seq >= c.Seq
	}) {
		a := l.asking[d.Call.Task]
		data := journal.ModelDelta{Text: d.Text, Reasoning: d.Reasoning}
		if !yield(journal.Event{Seq: a.seq, Task: d.Call.Task, Run: d.Call.Run, Agent: a.agent, Time: now(), Data: data}, nil) {
			return false
		}
	}
	for _, c := range earlier {
		if err := l.recall(ctx, c); err != nil {
			yield(journal.Event{}, err)
			return false
		}
	}
	return earlier == nil || l.deltas(ctx, yield)
}

// recall finds how a task stood when the reader began, from a call that it had made by then.
func (l *listener) recall(ctx context.Context, c stream.Call) error {
	events, err := l.store.Events(ctx, journal.Query{Task: c.Task, After: c.Pos - 1, Limit: page})
	l.asking[c.Task] = asked{}
	for _, e := range events {
		if e.Pos <= l.from && len(events) < page { // past a page, the call is taken to be over
			l.passed(e)
		}
	}
	return err
}
