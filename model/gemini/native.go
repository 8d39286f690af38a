package gemini

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// A slot is the place of one part in a reply. The list of them is the data in a
// [model.Native]: it puts each signature back on its part, without a second
// copy of the text or the calls.
type slot struct {
	Call      bool   `json:"call,omitzero"`    // the next call
	Text      int    `json:"text,omitzero"`    // or the next so many bytes of text
	Thought   string `json:"thought,omitzero"` // or a thought, which is kept only if it is signed
	Signature string `json:"signature,omitzero"`
}

// foreignSignature is what Gemini accepts on a call that another model made.
const foreignSignature = "skip_thought_signature_validator"

// slots returns the layout of m, if this model made it and it still fits.
func (c *conversation) slots(m *model.Message) (slots []slot, own bool) {
	n := m.Native
	if n == nil || n.Provider != c.provider || n.Model != c.config.Model || json.Unmarshal(n.Data, &slots) != nil {
		return nil, false
	}
	text, calls := len(m.Text), len(m.Calls)
	for _, s := range slots {
		if s.Text < 0 || s.Text > text {
			return nil, false
		}
		if text -= s.Text; s.Call {
			calls--
		}
	}
	return slots, len(slots) > 0 && text == 0 && calls == 0
}

func (c *conversation) modelParts(m *model.Message) []part {
	slots, own := c.slots(m)
	if !own {
		if slots = slices.Repeat([]slot{{Call: true}}, len(m.Calls)); m.Text != "" {
			slots = slices.Insert(slots, 0, slot{Text: len(m.Text)})
		}
	}
	if len(slots) == 0 {
		return []part{{Text: new(blank)}}
	}
	parts, text, calls := make([]part, len(slots)), m.Text, 0
	for i, s := range slots {
		p := &parts[i]
		switch p.Signature = s.Signature; {
		case s.Call:
			if calls == 0 && p.Signature == "" && c.family.signsCalls() {
				p.Signature = foreignSignature
			}
			p.Call = c.call(m.Calls[calls], own)
			calls++
		case s.Thought != "":
			p.Text, p.Thought = new(s.Thought), true
		default:
			p.Text, text = new(text[:s.Text]), text[s.Text:]
		}
	}
	return parts
}

func (c *conversation) call(in model.Call, own bool) *call {
	const maxID = 64
	out := &call{Name: in.Name, Args: in.Args}
	if c.family.signsCalls() || (own && in.ProviderID != "") {
		out.ID = c.ids.Assign(in, own || (len(in.ProviderID) <= maxID && wire.Alphanumeric(in.ProviderID, "_-")))
	}
	return out
}
