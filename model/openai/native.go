package openai

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// native is the data in a [model.Native].
type native struct {
	reasoning
	Calls []extra `json:"calls,omitzero"` // by position
}

// reasoning is the members of an assistant message that its server wants back.
type reasoning struct {
	ReasoningContent *string  `json:"reasoning_content,omitzero"`  // DeepSeek
	ReasoningDetails []detail `json:"reasoning_details,omitempty"` // OpenRouter
	Reasoning        string   `json:"reasoning,omitzero"`          // Ollama
	Extra            extra    `json:"extra_content,omitzero"`      // Gemini
}

type extra struct {
	Google struct {
		Signature string `json:"thought_signature"`
	} `json:"google"`
}

// foreignSignature is what Gemini accepts on a call that another model made.
const foreignSignature = "skip_thought_signature_validator"

// A detail is a block of reasoning, or in a stream a piece of one.
type detail struct {
	Type      string         `json:"type,omitzero"`
	Index     int            `json:"index"`
	ID        string         `json:"id,omitzero"`
	Format    string         `json:"format,omitzero"`
	Text      *string        `json:"text,omitzero"` // empty text can be signed
	Summary   *string        `json:"summary,omitzero"`
	Signature string         `json:"signature,omitzero"`
	Rest      jsontext.Value `json:",embed"`
}

// Each API has native data of its own shape, even at one server.
const (
	chatTag      = "openai@"
	responsesTag = "openai-responses@"
)

func wrap[T any](d *dialect, tag string, kept *T) *model.Native {
	data, _ := json.Marshal(kept, wire.Lenient) // all of it was decoded with the same options
	return &model.Native{Provider: tag + d.provider, Model: d.model, Data: data}
}

// unwrap returns the data in n, if this API, provider and model made it.
func unwrap[T any](d *dialect, tag string, n *model.Native) (none T, own bool) {
	if n == nil || n.Provider != tag+d.provider || n.Model != d.model {
		return none, false
	}
	var kept T
	if json.Unmarshal(n.Data, &kept, wire.Lenient) != nil {
		return none, false
	}
	return kept, true
}

// A block is a detail that is being put together from its pieces.
type block struct {
	detail
	words []byte
}

// addDetail joins piece to the last of blocks, or starts another with it.
func addDetail(blocks []block, piece detail) []block {
	if len(blocks) == 0 || !blocks[len(blocks)-1].continuedBy(piece) {
		return append(blocks, block{piece, []byte(piece.words())})
	}
	b := &blocks[len(blocks)-1]
	b.words = append(b.words, piece.words()...)
	b.Text, b.Summary = cmp.Or(b.Text, piece.Text), cmp.Or(b.Summary, piece.Summary)
	b.ID, b.Format, b.Signature = cmp.Or(b.ID, piece.ID), cmp.Or(b.Format, piece.Format), piece.Signature
	return blocks
}

func (d detail) words() string { return *cmp.Or(d.Text, d.Summary, new("")) }

// continuedBy is never true of an encrypted block, which arrives whole, or of
// a signed one, whose signature comes last.
func (d detail) continuedBy(piece detail) bool {
	return (d.Type == "reasoning.text" || d.Type == "reasoning.summary") &&
		d.Signature == "" && d.Type == piece.Type && d.Index == piece.Index
}

// finishDetails leaves out a block of Claude's that was cut before its
// signature, which would get every later request refused.
func finishDetails(blocks []block) (details []detail) {
	for _, b := range blocks {
		if b.Type == "reasoning.text" && b.Signature == "" && strings.HasPrefix(b.Format, "anthropic") {
			continue
		}
		if words := cmp.Or(b.Text, b.Summary); words != nil {
			*words = string(b.words)
		}
		details = append(details, b.detail)
	}
	return details
}
