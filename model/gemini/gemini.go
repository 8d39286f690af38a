// Package gemini drives Google's models through generateContent, at the Gemini
// API or at Vertex AI.
package gemini

import (
	"context"
	"net/http"
	"sync"

	"google.golang.org/genai"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// Config says which model to call, and where. BaseURL has no version in its path.
// If it is empty, the address is GOOGLE_GEMINI_BASE_URL or else Google's, and
// APIKey defaults to GEMINI_API_KEY or else GOOGLE_API_KEY.
type Config = model.Config

// A Model is a [model.Model] behind streamGenerateContent.
type Model struct {
	*server
	family family
	// template has the address and the headers, which are the same on every call.
	template func() (*http.Request, error)
}

// New returns a model at the Gemini API. It does no I/O: a missing key or a
// malformed address fails each call.
func New(config Config) *Model { return newModel(geminiAPI(config)) }

func newModel(s *server) *Model {
	return &Model{server: s, family: familyOf(s.config.Model), template: sync.OnceValues(func() (*http.Request, error) {
		return s.prepare(func(ctx context.Context, models *genai.Models) error {
			for _, err := range models.GenerateContentStream(ctx, s.config.Model, nil, nil) {
				return err
			}
			return nil
		})
	})}
}

// Open implements [model.Model].
func (m *Model) Open(prompt model.Prompt) model.Conversation {
	return &conversation{Model: m, prompt: prompt}
}

type conversation struct {
	*Model
	prompt model.Prompt

	body     *wire.Body // nil until the first call
	encoded  int        // how many messages of the history are in body
	ids      wire.IDs
	warnings []string // yet to be given
}

func (c *conversation) Next(ctx context.Context, history []model.Message, stream func(model.Delta)) (model.Reply, error) {
	template, err := c.template()
	if err != nil {
		return model.Reply{}, c.failure(ctx, 0, err)
	}
	if err := c.encode(history); err != nil {
		return model.Reply{}, wire.Unencodable(err)
	}
	draft := draft{stream: stream}
	status, err := c.send(ctx, template, c.body, draft.receive)
	var reply model.Reply
	if err == nil {
		reply, err = draft.reply(c.provider, c.config.Model)
	}
	if err != nil {
		return model.Reply{Usage: draft.usage}, c.failure(ctx, status, err)
	}
	reply.Warnings, c.warnings = c.warnings, nil
	return reply, nil
}
