package relay

import (
	"cmp"
	"sync"
	"time"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
)

// A following is a run that has readers on this node.
type following struct {
	readers int
	due     time.Time
	// mirrors has each task's latest call. One that has ended stays, so that a late piece cannot begin it again.
	mirrors map[string]mirror
}

// A mirror is the local copy of another node's reply.
type mirror struct {
	call   stream.Call
	writer stream.Writer // nil once it has ended
	size   int
}

func (m *mirror) end() {
	if m.writer != nil {
		m.writer.End()
		m.writer = nil
	}
}

type reader struct {
	stream.Reader
	leave func()
}

// Follow implements [stream.Stream].
func (s *Stream) Follow(run string) stream.Reader {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.followed[run]
	if f == nil {
		f = &following{due: time.Now().Add(linger), mirrors: map[string]mirror{}}
		s.followed[run] = f
		s.want(want{Run: run}, f.due)
	}
	f.readers++
	return reader{s.local.Follow(run), sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if f.readers--; f.readers > 0 {
			return
		}
		for _, m := range f.mirrors {
			m.end()
		}
		delete(s.followed, run)
		delete(s.wants, want{Run: run})
	})}
}

func (r reader) Close() {
	r.Reader.Close()
	r.leave()
}

func (s *Stream) want(w want, due time.Time) {
	s.wants[w] = due
	s.signal()
}

// mirror passes on what is new in a piece, if that comes next.
func (s *Stream) mirror(p piece) {
	f := s.followed[p.Run]
	if f == nil || p.Offset < 0 {
		return
	}
	m, known := f.mirrors[p.Task]
	if !known || cmp.Or(cmp.Compare(p.Time, m.call.Time), cmp.Compare(p.Seq, m.call.Seq)) > 0 {
		m.end()
		m = mirror{call: p.Call, writer: s.local.Publish(p.Call)}
	}
	switch old := m.size - p.Offset; {
	case m.call != p.Call || m.writer == nil:
	case p.End:
		m.end()
	case old < 0 || len(p.Text) == 0:
		s.want(want{p.Run, p.Task, m.size}, time.Time{})
	case old < len(p.Text):
		m.writer.Write(model.Delta{Text: string(p.Text[old:]), Reasoning: p.Reasoning})
		m.size = p.Offset + len(p.Text)
	}
	f.mirrors[p.Task] = m
}
