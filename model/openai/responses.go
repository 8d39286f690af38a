package openai

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// Responses is a [model.Model] behind a Responses endpoint. It has the server
// store nothing: reasoning comes back encrypted, and travels with the history.
type Responses struct{ *endpoint }

// NewResponses returns the model that config describes. Like [New], it does no
// I/O. This API has no seed.
func NewResponses(config Config, options ...option.RequestOption) *Responses {
	if config.MaxOutputTokens > 0 {
		config.MaxOutputTokens = max(config.MaxOutputTokens, minOutputTokens)
	}
	return &Responses{newEndpoint(config, "responses", options)}
}

// Open implements [model.Model].
func (r *Responses) Open(prompt model.Prompt) model.Conversation {
	f := &responsesFormat{conversation{endpoint: r.endpoint, prompt: prompt}}
	f.format = f
	return &f.conversation
}

type responsesFormat struct{ conversation }

func (c *responsesFormat) draft(stream func(model.Delta)) replyDraft {
	return &responseDraft{stream: stream, dialect: &c.dialect}
}

type responsesRequest struct {
	common
	Store           bool         `json:"store"`
	Include         []string     `json:"include,omitzero"`
	MaxOutputTokens int          `json:"max_output_tokens,omitzero"`
	Reasoning       effortObject `json:"reasoning,omitzero"`
	CacheControl    typed        `json:"cache_control,omitzero"`
	Text            struct {
		Format struct {
			typed
			outputSchema
		} `json:"format"`
	} `json:"text,omitzero"`
	Tools        []responsesTool `json:"tools,omitzero"`
	Instructions string          `json:"instructions,omitzero"`
	Input        []struct{}      `json:"input"` // last, so that it can grow in place
}

type responsesTool struct {
	typed
	function
	Strict bool `json:"strict"` // left out, it would make optional arguments required
}

// An input is an item of the history, with the content that its type needs.
type input[Content string | []inputPart] struct {
	Type    string   `json:"type"`
	ID      string   `json:"id,omitzero"`
	Role    string   `json:"role,omitzero"`
	Status  string   `json:"status,omitzero"`
	Phase   string   `json:"phase,omitzero"`
	Content *Content `json:"content,omitzero"`

	CallID    string   `json:"call_id,omitzero"`
	Name      string   `json:"name,omitzero"`
	Arguments string   `json:"arguments,omitzero"`
	Output    *Content `json:"output,omitzero"`
}

type inputPart struct {
	Type        string     `json:"type"`
	Text        *string    `json:"text,omitzero"`
	Annotations []struct{} `json:"annotations,omitzero"`
	ImageURL    string     `json:"image_url,omitzero"`
	Detail      string     `json:"detail,omitzero"`
	Filename    string     `json:"filename,omitzero"`
	FileData    string     `json:"file_data,omitzero"`
}

// A keptItem is the native data of one item of a reply. Text and calls are in
// the message itself, so for them it holds only the place and the labels.
type keptItem struct {
	Type string `json:"type"`
	ID   string `json:"id,omitzero"`

	Encrypted string         `json:"encrypted_content,omitzero"`
	Summary   jsontext.Value `json:"summary,omitzero"`
	Content   jsontext.Value `json:"content,omitzero"` // reasoning in the clear

	Phase  string `json:"phase,omitzero"`
	Length int    `json:"length,omitzero"` // in bytes of the message's text
}

const (
	reasoningItem = "reasoning"
	messageItem   = "message"
	callItem      = "function_call"

	minOutputTokens = 16
)

func (c *responsesFormat) begin(opening string) (*wire.Body, error) {
	req := responsesRequest{common: c.common(opening), Instructions: c.prompt.System, Reasoning: effortObject{c.dialect.effort}}
	if !c.dialect.neverReasons {
		req.Include = []string{"reasoning.encrypted_content"}
	}
	req.MaxOutputTokens = c.config.OutputLimit(c.prompt)
	if c.dialect.cacheHistory {
		req.CacheControl = ephemeral
	}
	req.Text.Format.Type, req.Text.Format.outputSchema = c.output()
	for _, f := range c.functions() {
		req.Tools = append(req.Tools, responsesTool{typed: typed{"function"}, function: f})
	}
	return wire.NewBody(&req)
}

func (c *responsesFormat) add(m *model.Message) error {
	if m.Role == model.Assistant {
		return c.addAssistant(m)
	}
	text := textOf(m)
	if len(m.Files) == 0 {
		return addInput(c, m, text)
	}
	var parts []inputPart
	if *text != "" {
		parts = append(parts, inputPart{Type: "input_text", Text: text})
	}
	for _, f := range m.Files {
		switch url, note := c.inline(&f); {
		case note != "":
			parts = append(parts, inputPart{Type: "input_text", Text: &note})
		case f.Type == model.PDF:
			parts = append(parts, inputPart{Type: "input_file", Filename: cmp.Or(f.Name, unnamedPDF), FileData: url})
		default:
			parts = append(parts, inputPart{Type: "input_image", ImageURL: url, Detail: "auto"})
		}
	}
	return addInput(c, m, &parts)
}

func addInput[Content string | []inputPart](c *responsesFormat, m *model.Message, content *Content) error {
	if m.Role == model.ToolResult {
		return wire.Append(c.body, &input[Content]{Type: "function_call_output", CallID: c.ids.Of(m.CallID), Output: content})
	}
	return wire.Append(c.body, &input[Content]{Type: messageItem, Role: "user", Content: content})
}

func (c *responsesFormat) addAssistant(m *model.Message) (err error) {
	text, calls := m.Text, m.Calls
	for _, item := range c.layout(m) {
		switch item.Type {
		case reasoningItem:
			err = wire.Append(c.body, &item)
		case messageItem:
			err = c.addText(item, text[:item.Length])
			text = text[item.Length:]
		case callItem:
			call := calls[0]
			id := c.ids.Assign(call, c.dialect.acceptsID(call.ProviderID))
			err = wire.Append(c.body, &input[string]{Type: callItem, ID: item.ID, CallID: id, Name: call.Name, Arguments: string(call.Args)})
			calls = calls[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addText writes a message that has an id in the longer form that it came in.
func (c *responsesFormat) addText(item keptItem, text string) error {
	if item.ID == "" {
		return wire.Append(c.body, &input[string]{Type: messageItem, Role: "assistant", Phase: item.Phase, Content: &text})
	}
	return wire.Append(c.body, &input[[]inputPart]{
		Type: messageItem, ID: item.ID, Role: "assistant", Status: "completed", Phase: item.Phase,
		Content: &[]inputPart{{Type: "output_text", Text: &text, Annotations: []struct{}{}}},
	})
}

// layout returns the items that m came as, if they still match it. Otherwise
// reasoning might lack the item that followed it, and m goes without any.
func (c *responsesFormat) layout(m *model.Message) []keptItem {
	items, own := unwrap[[]keptItem](&c.dialect, responsesTag, m.Native)
	text, calls := len(m.Text), len(m.Calls)
	for _, item := range items {
		switch item.Type {
		case messageItem:
			own = own && item.Length >= 0 && item.Length <= text
			text -= item.Length
		case callItem:
			calls--
		}
	}
	if own && text == 0 && calls == 0 {
		return items
	}
	items = nil
	if m.Text != "" {
		items = append(items, keptItem{Type: messageItem, Length: len(m.Text)})
	}
	for range m.Calls {
		items = append(items, keptItem{Type: callItem})
	}
	return items
}
