package openai

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

type request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int       `json:"max_tokens,omitzero"`
	MaxCompletionTokens int       `json:"max_completion_tokens,omitzero"`
	Tools               []tool    `json:"tools,omitzero"`
	Messages            []message `json:"messages"` // last, so that it can grow in place
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Parameters  jsontext.Value `json:"parameters"`
	} `json:"function"`
}

type message struct {
	Role       string     `json:"role"`
	Content    *string    `json:"content"` // null beside calls, where some servers refuse ""
	ToolCalls  []toolCall `json:"tool_calls,omitzero"`
	ToolCallID string     `json:"tool_call_id,omitzero"`
	reasoning
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra extra `json:"extra_content,omitzero"`
}

// encode brings the body up to date with history.
func (c *conversation) encode(history []model.Message) error {
	if c.body == nil {
		if err := c.encodePrompt(); err != nil {
			return err
		}
	}
	for ; c.encoded < len(history); c.encoded++ {
		out := c.message(&history[c.encoded])
		if err := wire.Append(c.body, &out); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversation) encodePrompt() (err error) {
	req := request{Model: c.chat.config.Model, Stream: true}
	req.StreamOptions.IncludeUsage = true
	if c.chat.dialect.completionTokens {
		req.MaxCompletionTokens = c.chat.config.MaxOutputTokens
	} else {
		req.MaxTokens = c.chat.config.MaxOutputTokens
	}
	for _, t := range c.prompt.Tools {
		out := tool{Type: "function"}
		out.Function.Name, out.Function.Description, out.Function.Parameters = t.Name, t.Description, t.Input
		if len(t.Input) == 0 {
			out.Function.Parameters = jsontext.Value(`{"type":"object","properties":{}}`)
		}
		req.Tools = append(req.Tools, out)
	}
	if c.prompt.System != "" {
		req.Messages = []message{{Role: "system", Content: &c.prompt.System}}
	}
	c.body, err = wire.NewBody(&req)
	return err
}

func (c *conversation) message(m *model.Message) message {
	out := message{Role: string(m.Role), Content: &m.Text}
	switch m.Role {
	case model.Assistant:
		c.addAssistant(&out, m)
	case model.ToolResult:
		out.ToolCallID = c.ids.Of(m.CallID)
		if m.Failed {
			out.Content = new("Error: " + m.Text) // the format has no field for it
		}
	}
	return out
}

func (c *conversation) addAssistant(out *message, m *model.Message) {
	dialect := c.chat.dialect
	kept, own := dialect.unwrap(m.Native)
	out.reasoning = kept.reasoning
	if dialect.alwaysReasoning && out.ReasoningContent == nil {
		out.ReasoningContent = new("")
	}
	for i, call := range m.Calls {
		id := c.ids.Assign(call, own || dialect.acceptsID(call.ProviderID))
		next := toolCall{ID: id, Type: "function"}
		next.Function.Name, next.Function.Arguments = call.Name, string(call.Args)
		if i < len(kept.Calls) {
			next.Extra = kept.Calls[i]
		}
		if dialect.signedCalls && i == 0 && next.Extra == (extra{}) {
			next.Extra.Google.Signature = foreignSignature
		}
		out.ToolCalls = append(out.ToolCalls, next)
		if m.Text == "" {
			out.Content = nil
		}
	}
}
