package anthropic

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
)

// native is the data in a [model.Native].
type native struct {
	// Prefix is the hash of the request that the thinking answered.
	Prefix []byte `json:"prefix"`
	Layout []slot `json:"layout"`
}

// A slot is a block of thinking, or the place of the message's next call or next bytes of text.
type slot struct {
	Block *block `json:"block,omitzero"`
	Text  int    `json:"text,omitzero"`
	Call  bool   `json:"call,omitzero"`
}

// sealed reports whether b is thinking that the API will take back.
func (b *block) sealed() bool {
	return (b.Type == "thinking" && b.Signature != "") || (b.Type == "redacted_thinking" && b.Data != "")
}

// keep returns the thinking in the reply to r, or nil if there is none.
func (r *request) keep(parts []part) *model.Native {
	if !slices.ContainsFunc(parts, func(p part) bool { return p.sealed() }) {
		return nil
	}
	kept := native{Prefix: r.prefix.Sum(nil)}
	for _, p := range parts {
		switch {
		case p.Type == "text":
			kept.Layout = append(kept.Layout, slot{Text: len(p.words)})
		case p.Type == "tool_use":
			kept.Layout = append(kept.Layout, slot{Call: true})
		case p.sealed():
			b := &block{Type: p.Type, Signature: p.Signature, Data: p.Data}
			if p.Type == "thinking" {
				b.Thinking = new(string(p.words))
			}
			kept.Layout = append(kept.Layout, slot{Block: b})
		}
	}
	data, _ := json.Marshal(&kept) // it holds only strings that were decoded
	return &model.Native{Provider: r.model.platform.Name, Model: r.model.config.Model, Data: data}
}

// restore returns the blocks of m in the order that the model wrote them. It
// returns nil unless m has thinking that is still valid as the next thing in r.
func (r *request) restore(m *model.Message, calls []block) (blocks []block) {
	n := m.Native
	if n == nil || n.Provider != r.model.platform.Name || n.Model != r.model.config.Model || r.encoded < r.without.thinkingBefore {
		return nil
	}
	var kept native
	if json.Unmarshal(n.Data, &kept) != nil || !bytes.Equal(kept.Prefix, r.prefix.Sum(nil)) {
		return nil
	}
	text := m.Text
	for _, s := range kept.Layout {
		switch {
		case s.Block != nil:
			blocks = append(blocks, *s.Block)
		case s.Call && len(calls) > 0:
			blocks, calls = append(blocks, calls[0]), calls[1:]
		case !s.Call && s.Text >= 0 && s.Text <= len(text):
			blocks, text = append(blocks, content(text[:s.Text], nil)...), text[s.Text:]
		default:
			return nil
		}
	}
	if text != "" || len(calls) > 0 {
		return nil
	}
	for len(blocks) > 0 && blocks[len(blocks)-1].sealed() {
		blocks = blocks[:len(blocks)-1] // the API refuses a message that ends in thinking
	}
	return blocks
}
