// Package stream is the protocol for the text of model replies that are under
// way. That text is transient: the journal gets each reply whole once it has ended.
//
// Whatever fails, a reader gets a prefix of each reply, and gets it once. So all
// that can be lost is the end of a reply, or the whole of it.
package stream

import "github.com/agentos/agentos/model"

// MaxReply is how many bytes of one reply are streamed.
const MaxReply = 4 << 20

// MaxEnded is how many ended replies wait for a slow reader. It gets no more of older ones.
const MaxEnded = 256

// A Stream carries replies to their readers, in this process and in any other
// that shares its server. It is safe for concurrent use, and only Close waits.
type Stream interface {
	// Publish begins a call's reply. One that ends within some tens of
	// milliseconds may reach only the readers in this process.
	Publish(Call) Writer
	// Follow begins to read a run's replies, those under way from their start.
	Follow(run string) Reader
	Close() error
}

// A Call names one model call by the event that requested it. A task makes one at a time.
type Call struct {
	Run  string `json:"run"`
	Task string `json:"task"`
	// Time is the event's, in microseconds since 1970.
	Time int64 `json:"time"`
	// Seq and Pos are the least that the event's can be: it may not be stored yet.
	Seq int64 `json:"seq"`
	Pos int64 `json:"pos"`
}

// A Writer takes one reply, in pieces that may split a character.
type Writer interface {
	Write(model.Delta)
	// End must be called. Write does nothing after it.
	End()
}

// A Reader holds what has come of a run's replies until that is taken.
type Reader interface {
	// Ready yields once more has come.
	Ready() <-chan struct{}
	// Take removes and returns the text of the calls that are due, which is
	// valid UTF-8. The function must not wait, or use the stream.
	Take(due func(Call) bool) []Delta
	Close()
}

// A Delta is the next piece of a call's reply.
type Delta struct {
	Call Call
	model.Delta
}
