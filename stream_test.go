package agentos_test

import (
	"context"
	"io"
	"iter"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
	"github.com/agentos/agentos/stream/postgres"
	"github.com/agentos/agentos/stream/redis"
)

// A dictation is a model that streams the words it is handed, and replies with them all after an empty one.
type dictation struct {
	modelFunc
	words chan string
}

func (d dictation) Open(model.Prompt) model.Conversation { return d }

func (d dictation) Next(ctx context.Context, _ []model.Message, write func(model.Delta)) (model.Reply, error) {
	for text := ""; ; {
		select {
		case word := <-d.words:
			if word == "" {
				return say(text)
			}
			write(model.Delta{Text: word})
			text += word
		case <-ctx.Done():
			return model.Reply{}, ctx.Err()
		}
	}
}

// A cable passes connections on to the server that it is plugged into, or drops them.
type cable struct {
	refused chan struct{} // yields once it has dropped one
	mu      sync.Mutex
	address string
	open    []net.Conn
}

// newCable returns a cable that is not plugged in, and a server's URL through it.
func newCable(t *testing.T, server string) (*cable, string) {
	c, u, listener := &cable{refused: make(chan struct{}, 1)}, must(url.Parse(server)), must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.join(near)
		}
	}()
	u.Host = listener.Addr().String()
	return c, u.String()
}

func (c *cable) join(near net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.address == "" {
		if near.Close(); len(c.refused) == 0 {
			c.refused <- struct{}{}
		}
		return
	}
	far := must(net.Dial("tcp", c.address))
	go func() { _, _ = io.Copy(near, far); near.Close() }()
	go func() { _, _ = io.Copy(far, near); far.Close() }()
	c.open = append(c.open, near)
}

// plug breaks all connections, and takes new ones to a server's URL unless that is empty.
func (c *cable) plug(server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		conn.Close()
	}
	c.address, c.open, c.refused = must(url.Parse(server)).Host, nil, make(chan struct{}, 1)
}

// watch follows a run, and returns a function that reads on until it has seen a text:
// < for a request, then its deltas, then its reply in brackets.
func watch(t *testing.T, rt *agentos.Runtime, id string) func(want string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	next, stop := iter.Pull2(must(rt.Find(ctx, id)).Follow(ctx, 0, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }))
	t.Cleanup(func() { cancel(); stop() })
	var got string
	return func(want string) {
		t.Helper()
		for got != want {
			e, err, more := next()
			if !more || err != nil || !strings.HasPrefix(want, got) {
				t.Fatalf("got %q and %v, want %q", got, err, want)
			}
			switch p := e.Data.(type) {
			case journal.ModelRequested:
				got += "<"
			case journal.ModelDelta:
				got += p.Text
			case journal.ModelReplied:
				got += "[" + p.Message.Text + "]"
			}
		}
	}
}

func TestAnotherNodeStreamsAReplyThroughTheLossOfItsServer(t *testing.T) {
	for name, driver := range map[string]struct {
		server func(testing.TB) string
		open   func(context.Context, string) (stream.Stream, error)
	}{"postgres": {testenv.Postgres, postgres.Open}, "redis": {testenv.Valkey, redis.Open}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, second := driver.server(t), driver.server(t)
			link, address := newCable(t, first)
			cfg, m := with(), dictation{words: make(chan string)}
			cfg.Stream = func(ctx context.Context) (stream.Stream, error) { return driver.open(ctx, address) }
			a := agentostest.New(t, cfg, m)
			b := must(agentos.Open(t.Context(), agentos.Config{Home: a.Home(), Stream: cfg.Stream}))
			t.Cleanup(func() { b.Close() })

			run := must(a.Start(t.Context(), "a", "go"))
			here, there := watch(t, a.Runtime, run.ID), watch(t, b, run.ID)
			there("<")
			m.words <- "one"
			here("<one")
			<-link.refused
			link.plug(first)
			there("<one")
			m.words <- " two"
			there("<one two")

			link.plug("")
			m.words <- " three"
			here("<one two three")
			<-link.refused
			link.plug(second)
			m.words <- " four"
			there("<one two three four")
			watch(t, b, run.ID)("<one two three four")

			link.plug("")
			m.words <- " five"
			m.words <- ""
			there("<one two three four[one two three four five]")
			here("<one two three four five[one two three four five]")
		})
	}
}
