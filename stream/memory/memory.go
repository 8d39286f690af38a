// Package memory streams replies within one process.
package memory

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
)

// A Stream keeps one copy of each reply, in which every reader has its own place.
type Stream struct {
	mu      sync.Mutex // guards its replies and readers too
	replies map[string][]*Reply
	readers map[string][]*reader
}

// New returns an empty stream.
func New() *Stream { return &Stream{replies: map[string][]*Reply{}, readers: map[string][]*reader{}} }

// Close does nothing.
func (*Stream) Close() error { return nil }

// Publish implements [stream.Stream].
func (s *Stream) Publish(call stream.Call) stream.Writer { return s.Begin(call) }

// Begin is Publish for a caller that also reads the reply back.
func (s *Stream) Begin(call stream.Call) *Reply { return &Reply{stream: s, call: call} }

// A Reply is a [stream.Writer]. Readers know of it from its first byte.
type Reply struct {
	stream *Stream
	call   stream.Call
	text   strings.Builder
	turns  []int // the offsets at which reasoning begins and ends
	ended  bool
}

func (r *Reply) Write(d model.Delta) {
	s, run := r.stream, r.call.Run
	s.mu.Lock()
	defer s.mu.Unlock()
	size := r.text.Len()
	if r.ended || d.Text == "" || size == stream.MaxReply {
		return
	}
	if size == 0 {
		s.replies[run] = append(s.replies[run], r)
	}
	if d.Reasoning != (len(r.turns)%2 == 1) {
		r.turns = append(r.turns, size)
	}
	r.text.WriteString(d.Text[:min(len(d.Text), stream.MaxReply-size)])
	for _, reader := range s.readers[run] {
		if size == 0 {
			reader.places = append(reader.places, &place{Reply: r})
		}
		reader.signal()
	}
}

// End implements [stream.Writer].
func (r *Reply) End() {
	s := r.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	r.ended = true
	remove(s.replies, r.call.Run, r)
	for _, reader := range s.readers[r.call.Run] {
		reader.shed()
	}
}

// At returns the text from an offset up to where its kind changes, or to the end so far.
func (r *Reply) At(offset int) model.Delta {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	return r.at(offset)
}

func (r *Reply) at(offset int) model.Delta {
	text := r.text.String()
	passed, _ := slices.BinarySearch(r.turns, offset+1)
	if passed < len(r.turns) {
		text = text[:r.turns[passed]]
	}
	return model.Delta{Text: text[offset:], Reasoning: passed%2 == 1}
}

type reader struct {
	stream *Stream
	run    string
	ready  chan struct{}
	places []*place
}

// A place is only ever made at the start of a reply, and once for each reader.
type place struct {
	*Reply
	taken int
}

// Follow implements [stream.Stream].
func (s *Stream) Follow(run string) stream.Reader {
	r := &reader{stream: s, run: run, ready: make(chan struct{}, 1)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readers[run] = append(s.readers[run], r)
	for _, reply := range s.replies[run] {
		r.places = append(r.places, &place{Reply: reply})
		r.signal()
	}
	return r
}

func (r *reader) Ready() <-chan struct{} { return r.ready }

func (r *reader) signal() {
	select {
	case r.ready <- struct{}{}:
	default:
	}
}

// shed drops the oldest ended reply, if there is one too many.
func (r *reader) shed() {
	if len(r.places)-len(r.stream.replies[r.run]) > stream.MaxEnded {
		i := slices.IndexFunc(r.places, func(p *place) bool { return p.ended })
		r.places = slices.Delete(r.places, i, i+1)
	}
}

func (r *reader) Take(due func(stream.Call) bool) (deltas []stream.Delta) {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	r.places = slices.DeleteFunc(r.places, func(p *place) bool {
		size := whole(p.text.String())
		for p.taken < size && due(p.call) {
			d := p.at(p.taken)
			n := min(len(d.Text), size-p.taken)
			d.Text, p.taken = strings.ToValidUTF8(d.Text[:n], "\uFFFD"), p.taken+n
			deltas = append(deltas, stream.Delta{Call: p.call, Delta: d})
		}
		return p.ended && p.taken >= size
	})
	return deltas
}

// whole returns the length of a text without a last character that is incomplete.
func whole(text string) int {
	for i := max(0, len(text)-utf8.UTFMax+1); i < len(text); i++ {
		if !utf8.FullRuneInString(text[i:]) {
			return i
		}
	}
	return len(text)
}

func (r *reader) Close() {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	remove(r.stream.readers, r.run, r)
}

func remove[T comparable](byRun map[string][]T, run string, item T) {
	if byRun[run] = slices.DeleteFunc(byRun[run], func(other T) bool { return other == item }); len(byRun[run]) == 0 {
		delete(byRun, run)
	}
}
