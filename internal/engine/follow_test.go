package engine

import (
	"context"
	"testing"
	"time"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
	inmemory "github.com/agentos/agentos/stream/memory"
)

// A tape is a store of one task, whose events have the same Seq, Pos and time in microseconds.
type tape struct {
	journal.Store
	payloads []journal.Payload
}

func (t tape) Events(_ context.Context, q journal.Query) (events []journal.Event, _ error) {
	for n := q.After + 1; n <= int64(len(t.payloads)); n++ {
		events = append(events, journal.Event{Seq: n, Pos: n, Time: time.UnixMicro(n), Task: "a", Run: "a", Data: t.payloads[n-1]})
	}
	return events, nil
}

func TestDeltasComeOnlyBetweenTheirOwnRequestAndItsEnd(t *testing.T) {
	store := tape{payloads: []journal.Payload{
		journal.TaskClaimed{}, journal.ModelRequested{}, journal.ModelFailed{},
		journal.MessageReceived{}, journal.ModelRequested{}, journal.MessageReceived{}, journal.ModelReplied{},
	}}
	for name, c := range map[string]struct {
		call         stream.Call
		after, comes int64 // the reader begins after one Pos, and the text comes once it has seen another
		want         string
	}{
		"before its request":             {stream.Call{Time: 5, Seq: 5, Pos: 5}, 0, 1, ".<>.<x.>"},
		"after an outside event":         {stream.Call{Time: 5, Seq: 5, Pos: 5}, 0, 6, ".<>.<.x>"},
		"a request stored behind one":    {stream.Call{Time: 5, Seq: 4, Pos: 3}, 0, 1, ".<>.<x.>"},
		"after its failure":              {stream.Call{Time: 2, Seq: 2, Pos: 2}, 0, 3, ".<>.<.>"},
		"during the next attempt":        {stream.Call{Time: 2, Seq: 2, Pos: 2}, 0, 5, ".<>.<.>"},
		"after its reply":                {stream.Call{Time: 5, Seq: 5, Pos: 5}, 0, 7, ".<>.<.>"},
		"a request that was lost":        {stream.Call{Time: 99, Seq: 5, Pos: 4}, 0, 1, ".<>.<.>"},
		"a reader from mid-reply":        {stream.Call{Time: 5, Seq: 5, Pos: 5}, 6, 6, "x>"},
		"a reader from after it failed":  {stream.Call{Time: 2, Seq: 2, Pos: 2}, 3, 3, ".<.>"},
		"a reader from the next attempt": {stream.Call{Time: 2, Seq: 2, Pos: 2}, 5, 5, ".>"},
	} {
		e := &Engine{store: store, Stream: inmemory.New(), bus: bus{subs: map[string][]*subscription{}}}
		c.call.Run, c.call.Task = "a", "a"
		come := func(pos int64) {
			if pos == c.comes {
				e.Stream.Publish(c.call).Write(model.Delta{Text: "x"})
			}
		}
		come(c.after)
		var got string
		for event, err := range e.Follow(t.Context(), "a", c.after, func(context.Context) error { return nil }) {
			if err != nil {
				t.Fatal(err)
			}
			switch p := event.Data.(type) {
			case journal.ModelDelta:
				got += p.Text
			case journal.ModelRequested:
				got += "<"
			case journal.ModelFailed, journal.ModelReplied:
				got += ">"
			default:
				got += "."
			}
			come(event.Pos)
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
