package openai

import (
	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
)

// Chat is a [model.Model] behind a chat-completions endpoint.
type Chat struct{ *endpoint }

// New returns the model that config describes. It does no I/O: a missing key
// or a malformed address fails each call.
func New(config Config, options ...option.RequestOption) *Chat {
	return &Chat{newEndpoint(config, "chat/completions", options)}
}

// Open implements [model.Model].
func (c *Chat) Open(prompt model.Prompt) model.Conversation {
	f := &chatFormat{conversation: conversation{endpoint: c.endpoint, prompt: prompt}}
	f.format = f
	return &f.conversation
}

type chatFormat struct {
	conversation
	unanswered  int    // how many calls of the last batch still lack a result
	files       []part // of that batch's results so far
	afterResult bool   // the last message in the body is a result
}

func (c *chatFormat) draft(stream func(model.Delta)) replyDraft {
	return &draft{stream: stream, dialect: &c.dialect}
}
