package relay

import (
	"time"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
	"github.com/agentos/agentos/stream/memory"
)

// An outgoing is a reply that is made on this node.
type outgoing struct {
	stream *Stream
	call   stream.Call
	reply  *memory.Reply

	// These are guarded by the stream.
	due                      time.Time // zero until it has text
	sent                     int
	announced, wanted, ended bool
}

// Publish implements [stream.Stream].
func (s *Stream) Publish(call stream.Call) stream.Writer {
	return &outgoing{stream: s, call: call, reply: s.local.Begin(call)}
}

func (o *outgoing) Write(d model.Delta) {
	o.reply.Write(d)
	s, run := o.stream, o.call.Run
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case o.ended:
	case o.due.IsZero():
		if s.own[run] == nil {
			s.own[run] = map[*outgoing]struct{}{}
		}
		s.own[run][o], o.due = struct{}{}, time.Now().Add(linger)
		s.queue(o)
	case o.wanted:
		s.queue(o)
	}
}

func (o *outgoing) End() {
	o.reply.End()
	s, run := o.stream, o.call.Run
	s.mu.Lock()
	defer s.mu.Unlock()
	o.ended = true
	if delete(s.own[run], o); len(s.own[run]) == 0 {
		delete(s.own, run)
	}
	if o.wanted {
		s.queue(o)
	} else {
		delete(s.pending, o)
	}
}

func (s *Stream) queue(o *outgoing) {
	s.pending[o] = struct{}{}
	s.signal()
}

// next returns the next piece to send, or nil. Once a reply has ended, the journal brings the rest.
func (o *outgoing) next() *piece {
	switch {
	case o.ended && o.wanted:
		o.wanted = false
		return &piece{Call: o.call, End: true}
	case !o.ended && !o.announced:
		o.announced = true
		return &piece{Call: o.call}
	case !o.wanted:
		return nil
	}
	d, offset := o.reply.At(o.sent), o.sent
	if d.Text == "" {
		return nil
	}
	text := []byte(d.Text[:min(len(d.Text), maxPiece)])
	o.sent += len(text)
	return &piece{Call: o.call, Offset: offset, Text: text, Reasoning: d.Reasoning}
}

func (s *Stream) grant(w want) {
	for o := range s.own[w.Run] {
		if w.Task == "" || w.Task == o.call.Task {
			o.wanted, o.sent = true, min(o.sent, max(0, w.Offset))
			s.queue(o)
		}
	}
}
