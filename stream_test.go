package agentos_test

import (
	"context"
	"iter"
	"strings"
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
			link := testenv.NewCable(t, first)
			address := link.URL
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
			<-link.Refused()
			link.Plug(first)
			there("<one")
			m.words <- " two"
			there("<one two")

			link.Plug("")
			m.words <- " three"
			here("<one two three")
			<-link.Refused()
			link.Plug(second)
			m.words <- " four"
			there("<one two three four")
			watch(t, b, run.ID)("<one two three four")

			link.Plug("")
			m.words <- " five"
			m.words <- ""
			there("<one two three four[one two three four five]")
			here("<one two three four five[one two three four five]")
		})
	}
}
