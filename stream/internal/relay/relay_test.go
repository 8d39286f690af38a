package relay

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
	"github.com/agentos/agentos/stream/streamtest"
)

// An ether is a wire on the fake clock. With random set, it loses, repeats and delays frames.
type ether struct {
	mu        sync.Mutex
	random    *rand.Rand
	stalled   bool
	sent      []string
	listeners []func(string)
}

func (e *ether) node() (stream.Stream, error) { return New("the ether", e), nil }
func (e *ether) Close() error                 { return nil }

func (e *ether) Send(ctx context.Context, frames []string) error {
	if e.stalled {
		<-ctx.Done()
		return errors.New("no answer")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sent = append(e.sent, frames...)
	for _, frame := range frames {
		for _, hear := range e.listeners {
			if e.random == nil {
				hear(frame)
				continue
			}
			for range e.random.IntN(3) {
				time.AfterFunc(time.Duration(e.random.Int64N(int64(10*pace))), func() { hear(frame) })
			}
		}
	}
	return nil
}

func (e *ether) Listen(ctx context.Context, ready func(), hear func(string)) error {
	e.mu.Lock()
	e.listeners = append(e.listeners, hear)
	e.mu.Unlock()
	ready()
	<-ctx.Done()
	return ctx.Err()
}

func (e *ether) traffic() (string, int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(e.sent, "\n"), len(e.listeners)
}

func TestAFaultyWireLeavesEachReaderAPrefix(t *testing.T) {
	var heard, written int
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			node := streamtest.Node((&ether{random: rand.New(rand.NewPCG(seed, 1))}).node)
			from, to, call := node.Open(t), []stream.Stream{node.Open(t), node.Open(t)}, streamtest.NewCall()
			var readers []stream.Reader
			replies := map[stream.Call]string{}
			for range 4 {
				call.Seq++
				w := from.Publish(call)
				for i := range 200 {
					word := fmt.Sprint(call.Seq, "語", i)
					w.Write(model.Delta{Text: word[:2]})
					time.Sleep(pace / 2)
					w.Write(model.Delta{Text: word[2:]})
					if replies[call] += word; i%70 == 0 {
						readers = append(readers, streamtest.Follow(t, to[len(readers)%2], call.Run))
					}
				}
				w.End()
			}
			time.Sleep(time.Second)
			for i, r := range readers {
				got := map[stream.Call]string{}
				for _, d := range r.Take(func(stream.Call) bool { return true }) {
					got[d.Call] += d.Text
				}
				for c, text := range replies {
					if !strings.HasPrefix(text, got[c]) {
						t.Fatalf("seed %d: got %q of %q", seed, got[c], text)
					} else if i == 0 {
						heard, written = heard+len(got[c]), written+len(text)
					}
				}
			}
		})
	}
	if heard < written/4 {
		t.Errorf("only %d bytes of %d got through", heard, written)
	}
}

func TestOnlyWhatLastsAndIsWantedIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wire, call := &ether{}, streamtest.NewCall()
		from, to := streamtest.Node(wire.node).Open(t), streamtest.Node(wire.node).Open(t)
		for range 100 {
			r, w := to.Follow(call.Run), from.Publish(call)
			w.Write(model.Delta{Text: "brief"})
			time.Sleep(linger - time.Millisecond)
			w.End()
			r.Close()
		}
		if sent, listeners := wire.traffic(); sent != "" || listeners > 0 {
			t.Fatalf("brief replies and readers made %d nodes listen, and sent %q", listeners, sent)
		}
		w := from.Publish(call)
		w.Write(model.Delta{Text: "unread"})
		time.Sleep(time.Second)
		if sent, _ := wire.traffic(); sent == "" || strings.Contains(sent, `"text"`) {
			t.Errorf("a reply with no reader sent %q", sent)
		}
		r := streamtest.Follow(t, to, call.Run)
		r.Await(call, "unread")
		w.End()
		r.Close()
		time.Sleep(time.Second)
		for _, s := range []*Stream{from.(*Stream), to.(*Stream)} {
			s.mu.Lock()
			if held := len(s.own) + len(s.pending) + len(s.followed) + len(s.wants); held > 0 {
				t.Errorf("a node still holds %d things", held)
			}
			s.mu.Unlock()
		}
	})
}

func TestAStalledWireHoldsUpNoReplyAndKeepsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := streamtest.Node((&ether{stalled: true}).node).Open(t).(*Stream), time.Now()
		for range 100 {
			call := streamtest.NewCall()
			r, w := streamtest.Follow(t, s, call.Run), s.Publish(call)
			w.Write(model.Delta{Text: "local"})
			r.Await(call, "local")
			time.Sleep(time.Second)
			w.End()
			r.Close()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if took, held := time.Since(began), len(s.pending)+len(s.wants); took != 100*time.Second || held > 0 {
			t.Errorf("it took %v, and holds %d things", took, held)
		}
	})
}
