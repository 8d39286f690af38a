package chat

import (
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
	"github.com/agentos/agentos/journal"
)

const chunk = "chat.completion.chunk"

func send[T any](out *web.Stream, value T) {
	data, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // the types are our own
	_ = out.Data("", data)                                          // a client that has gone ends the request's context
}

func (t *turn) stream(ctx context.Context, w http.ResponseWriter) {
	out := web.NewStream(w)
	defer out.Close()
	send(out, t.completion(chunk, choice{Delta: &said{Role: "assistant"}}))
	s := speech{say: func(text string) { send(out, t.completion(chunk, choice{Delta: &said{Content: text}})) }}
	var c completion
	err := t.relay(ctx, &s)
	if err == nil {
		c, err = t.finish(ctx)
	}
	if err == nil && !s.settle(c.Choices[0].Message.Content) {
		err = unanswered(ctx, t.run.ID, "text_withdrawn", "has gone on, but some of the text that was streamed is no part of its answer")
	}
	if err != nil {
		send(out, failure{t.problem(ctx, err)})
		return
	}
	send(out, t.completion(chunk, choice{Delta: &said{Calls: c.Choices[0].Message.Calls}, Finish: c.Choices[0].Finish}))
	if t.StreamOptions.IncludeUsage {
		c.Object, c.Choices = chunk, nil
		send(out, c)
	}
	_ = out.Data("", []byte("[DONE]"))
}

// relay streams the model's text until the run rests, unless something may yet turn its answer down.
func (t *turn) relay(ctx context.Context, s *speech) error {
	blob, err := api.Blob.Call(ctx, t.client, api.Hash{Hash: t.run.Definition})
	if err != nil {
		return err
	}
	if def, err := journal.ParseDefinition(blob.Data); err != nil || gated(&def) {
		return err
	}
	for e, err := range api.Events.All(ctx, t.client, api.Tail{Watch: api.Watch{ID: t.run.ID, Until: api.Rest}, After: t.run.Pos}) {
		if err != nil {
			return err
		}
		s.hear(e.Data)
	}
	return nil
}

// gated reports whether a reply with no calls may fail to be the answer.
func gated(def *journal.Definition) bool {
	return def.Plan != nil || len(def.Output) > 0 || def.Stage != nil || def.Grounded || len(def.Phases) > 0
}

// A speech is the text of a stream, which cannot be taken back. When an
// attempt fails, it goes on only with a reply that begins with what it has said.
type speech struct {
	say   func(string)
	draft strings.Builder // the attempt in progress
	said  string          // of this step's reply
	gap   string          // parts it from the text of an earlier step
	aside bool
	wrong bool // it has said what no reply holds
}

func (s *speech) hear(event journal.Payload) {
	switch e := event.(type) {
	case journal.ModelRequested:
		s.aside = e.Aside
		s.draft.Reset()
	case journal.ModelDelta:
		if !e.Reasoning && !s.aside {
			s.draft.WriteString(e.Text)
			s.extend(s.draft.String())
		}
	case journal.ModelReplied:
		if len(e.Message.Calls) > 0 && s.settle(e.Message.Text) && s.said != "" {
			s.said, s.gap = "", "\n\n"
		}
	}
}

// extend says the rest of a text, if that begins with what has been said.
func (s *speech) extend(text string) bool {
	rest, fits := strings.CutPrefix(text, s.said)
	if fits && rest != "" && !s.wrong {
		s.say(s.gap + rest)
		s.said, s.gap = text, ""
	}
	return fits
}

// settle finishes a reply, and reports whether all that has been said stands.
func (s *speech) settle(text string) bool {
	s.wrong = s.wrong || !s.extend(text) && strings.TrimSpace(text) != strings.TrimSpace(s.said)
	return !s.wrong
}
