// Package relay joins the in-memory streams of several nodes over a wire that
// may lose, repeat or reorder what it carries.
//
// A node announces a reply once that has lasted a moment, and sends its text
// only after another node has said that it wants it. Each piece has its offset:
// a node that meets a gap passes nothing on, and wants the text from there again.
package relay

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/agentos/agentos/stream/memory"
)

// A Wire takes frames, which are UTF-8 with no NUL, to every node that listens.
type Wire interface {
	// Send is not called concurrently.
	Send(ctx context.Context, frames []string) error
	// Listen calls ready, and then hear with each frame sent since, until it fails or ctx ends.
	Listen(ctx context.Context, ready func(), hear func(frame string)) error
	// Close is called once the contexts of the others have ended, perhaps before they return.
	Close() error
}

const (
	// linger is how long a reply or a reader lasts before other nodes hear of it.
	linger = 25 * time.Millisecond
	// pace is the least time between two sends, in which pieces gather.
	pace        = 10 * time.Millisecond
	retry       = 500 * time.Millisecond
	sendTimeout = 5 * time.Second
	warnEvery   = time.Minute
)

// A Stream is a stream.Stream that leaves its wire alone until it has something to say.
type Stream struct {
	server string // its name, for the log
	wire   Wire
	node   string
	local  *memory.Stream
	wake   chan struct{}
	close  func() error
	wg     sync.WaitGroup

	mu       sync.Mutex
	own      map[string]map[*outgoing]struct{} // the replies under way here, by run
	pending  map[*outgoing]struct{}            // those with something to send
	followed map[string]*following             // by run
	wants    map[want]time.Time                // when each is to be sent
	warned   time.Time
}

// New returns a stream, which closes the wire when it is closed.
func New(server string, wire Wire) *Stream {
	ctx, stop := context.WithCancel(context.Background())
	s := &Stream{
		server: server, wire: wire, node: rand.Text(), local: memory.New(), wake: make(chan struct{}, 1),
		own: map[string]map[*outgoing]struct{}{}, pending: map[*outgoing]struct{}{}, followed: map[string]*following{}, wants: map[want]time.Time{},
	}
	s.close = sync.OnceValue(func() error {
		stop()
		defer s.wg.Wait()
		return wire.Close()
	})
	s.wg.Go(func() { s.send(ctx) })
	return s
}

// Close ends the connections. Readers in this process can go on.
func (s *Stream) Close() error { return s.close() }

func (s *Stream) send(ctx context.Context) {
	listen := sync.OnceFunc(func() { s.wg.Go(func() { s.listen(ctx) }) })
	for pause := time.Duration(0); sleep(ctx, pause); {
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		}
		pause = pace
		frames := pack(s.node, s.gather())
		if len(frames) == 0 {
			continue
		}
		listen()
		sending, cancel := context.WithTimeout(ctx, sendTimeout)
		err := s.wire.Send(sending, frames)
		if cancel(); err != nil {
			s.warn(ctx, err)
			s.repeat()
			pause = retry
		}
	}
}

func (s *Stream) listen(ctx context.Context) {
	for pause := time.Duration(0); sleep(ctx, pause); pause = retry {
		s.warn(ctx, s.wire.Listen(ctx, s.repeat, s.hear))
	}
}

// gather returns the notes that are due, up to about maxBatch bytes of them.
func (s *Stream) gather() (notes []note) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, room := time.Now(), maxBatch
	for w, due := range s.wants {
		if room > 0 && !due.After(now) {
			notes, room = append(notes, note{Want: &w}), room-overhead
			delete(s.wants, w)
		}
	}
	for o := range s.pending {
		for room > 0 && !o.due.After(now) {
			p := o.next()
			if p == nil {
				delete(s.pending, o)
				break
			}
			notes, room = append(notes, note{Piece: p}), room-overhead-len(p.Text)
		}
	}
	if len(s.wants)+len(s.pending) > 0 {
		s.signal()
	}
	return notes
}

func (s *Stream) hear(frame string) {
	notes := unpack(s.node, frame)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range notes {
		if n.Want != nil {
			s.grant(*n.Want)
		} else if n.Piece != nil {
			s.mirror(*n.Piece)
		}
	}
}

// repeat says again what this node has and wants, since notes or their answers may have been lost.
func (s *Stream) repeat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, replies := range s.own {
		for o := range replies {
			o.announced = false
			s.queue(o)
		}
	}
	for run, f := range s.followed {
		s.want(want{Run: run}, f.due)
	}
}

func (s *Stream) warn(ctx context.Context, err error) {
	s.mu.Lock()
	quiet := ctx.Err() != nil || time.Since(s.warned) < warnEvery
	if !quiet {
		s.warned = time.Now()
	}
	s.mu.Unlock()
	if !quiet {
		slog.Warn("other nodes get each reply only once it has ended; check the URL of "+s.server+", and that it is running", "error", err)
	}
}

func (s *Stream) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
