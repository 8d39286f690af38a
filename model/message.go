package model

import "github.com/go-json-experiment/json/jsontext"

// Role is who wrote a message.
type Role string

// The roles in a history.
const (
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool"
)

// A Message is one entry in a history.
//
// A history starts with a user message. An assistant message with calls is
// followed by one result for each, in the same order. User messages may follow
// results, and one another.
type Message struct {
	Role Role   `json:"role,omitzero"`
	Text string `json:"text,omitzero"`

	// Pin is set on what a person said, which paging keeps. Drivers ignore it.
	Pin int `json:"pin,omitzero"`
	// Files are set only on user messages and results.
	Files []File `json:"files,omitempty"`

	// Calls and Native are set only on assistant messages.
	Calls  []Call  `json:"calls,omitempty"`
	Native *Native `json:"native,omitzero"`

	// CallID and Failed are set only on results.
	CallID string `json:"call_id,omitzero"`
	Failed bool   `json:"failed,omitzero"`
}

// A Call is a model's request to run a tool.
type Call struct {
	// ID is given by the journal and is unique within a history.
	// Drivers leave it empty in a reply.
	ID string `json:"id,omitzero"`
	// ProviderID is the provider's own id, which may be empty or repeated.
	ProviderID string `json:"provider_id,omitzero"`
	Name       string `json:"name"`
	// Args is the text that the model wrote. In a reply it may be blank or
	// malformed; in a history it is always a JSON object.
	Args jsontext.Value `json:"args"`
}

// Native is what a provider needs to be sent back with its own message, such
// as signed reasoning. It is never sent to any other provider or model.
type Native struct {
	Provider string         `json:"provider"`
	Model    string         `json:"model"`
	Data     jsontext.Value `json:"data"`
}
