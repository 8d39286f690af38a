package openai

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// A draft is a reply that is being put together from its chunks.
type draft struct {
	stream  func(model.Delta)
	dialect *dialect
	chunk   chunk // reused, to save allocations

	text      []byte
	reasoning []byte
	blocks    []block
	extra     extra
	calls     calls
	usage     *model.Usage
	cost      cost
	size      int // about how many bytes all that takes

	refused bool
	finish  string
	begun   bool // a choice has arrived
	ended   bool // the server has said that no more will
}

func (d *draft) receive(event wire.Event) (last bool, err error) {
	if string(event.Data) == "[DONE]" {
		d.ended = true
		return true, nil
	}
	d.chunk = chunk{Choices: d.chunk.Choices[:0]}
	c := &d.chunk
	if err := json.Unmarshal(event.Data, c, wire.Lenient); err != nil {
		return false, unreadable(event, err)
	}
	if c.Usage != (usage{}) {
		d.usage, d.cost = c.Usage.normalize(), c.Usage.cost // a running total
	}
	if c.Error != "" || (c.Message != "" && len(c.Choices) == 0) {
		return false, unreadable(event, nil)
	}
	if len(c.Choices) > 0 {
		if err := d.addChoice(&c.Choices[0], event.Plain); err != nil {
			return false, err
		}
	}
	if d.size += wire.EventSize; d.size > wire.MaxReply {
		return false, wire.ErrTooLarge
	}
	return false, nil
}

func (d *draft) addChoice(c *choice, plain bool) error {
	if c.Error != "" {
		return &wire.Refusal{Body: []byte(c.Error)}
	}
	d.begun = true
	d.finish = cmp.Or(c.FinishReason, d.finish)
	d.ended = d.finish != "" || (plain && c.Message != nil)

	in := cmp.Or(c.Delta, c.Message)
	if in == nil {
		return nil
	}
	// Servers that fill two of these put the same words in both.
	if thought := cmp.Or(in.ReasoningContent, string(in.Reasoning), in.Content.thinking); thought != "" {
		d.stream(model.Delta{Text: thought, Reasoning: true})
	}
	text := in.Content.text + in.Refusal
	if text != "" {
		d.stream(model.Delta{Text: text})
	}
	d.text = append(d.text, text...)
	kept := in.ReasoningContent
	if d.dialect.plainReasoning {
		kept = string(in.Reasoning)
	}
	d.reasoning = append(d.reasoning, kept...)
	d.extra = cmp.Or(in.Extra, d.extra)
	d.refused = d.refused || in.Refusal != ""
	d.size += len(text) + len(kept)

	for _, piece := range in.ReasoningDetails {
		d.blocks = addDetail(d.blocks, piece)
		d.size += len(piece.words()) + len(piece.ID) + len(piece.Signature) + len(piece.Rest)
	}
	for _, piece := range in.ToolCalls {
		d.calls.add(piece, in == c.Message)
		d.size += len(piece.ID) + len(piece.Function.Name) + len(piece.Function.Arguments) + len(piece.Extra.Google.Signature)
		if len(d.calls) > wire.MaxParts {
			break
		}
	}
	if max(len(d.calls), len(d.blocks)) > wire.MaxParts {
		return fmt.Errorf("the reply has more than %d calls or blocks of reasoning", wire.MaxParts)
	}
	return nil
}

func (d *draft) check() error {
	nameless := slices.ContainsFunc(d.calls, func(c call) bool { return c.Name == "" })
	switch {
	case !d.begun:
		return errors.New("the response holds no chat completion: check the base URL")
	case !d.ended:
		return errors.New("the reply was cut off before its end")
	case d.finish == "error" || d.finish == "abort" || d.finish == "insufficient_system_resource":
		return fmt.Errorf("the server gave up on the reply: %s", d.finish)
	case strings.Contains(d.finish, "MALFORMED_FUNCTION_CALL"), nameless && d.stop() == model.Finished:
		return badCall()
	}
	return nil
}

func (d *draft) stop() model.Stop {
	switch {
	case d.finish == "length" || d.finish == "model_length":
		return model.Length
	case d.refused || strings.HasPrefix(d.finish, "content_filter"):
		return model.Refused
	}
	return model.Finished
}

func (d *draft) spent() model.Reply {
	return model.Reply{Usage: d.usage, USD: d.cost.usd(d.dialect)}
}

func (d *draft) reply() model.Reply {
	m := model.Message{Role: model.Assistant, Text: string(d.text)}
	signed, ownIDs := false, false
	for _, c := range d.calls {
		m.Calls = append(m.Calls, c.Call)
		signed = signed || c.extra != extra{}
		// An id such as Kimi's "functions.add:0" is legal only where it was made,
		// and the tag on native data, even empty data, records where that was.
		ownIDs = ownIDs || (len(c.ProviderID) <= maxID && !wire.Alphanumeric(c.ProviderID, "_-"))
	}
	details := finishDetails(d.blocks)
	if signed || ownIDs || len(d.reasoning) > 0 || len(details) > 0 || d.extra != (extra{}) {
		kept := native{reasoning: reasoning{ReasoningDetails: details, Extra: d.extra}}
		if d.dialect.plainReasoning {
			kept.Reasoning = string(d.reasoning)
		} else if len(d.reasoning) > 0 {
			kept.ReasoningContent = new(string(d.reasoning))
		}
		if signed {
			for _, c := range d.calls {
				kept.Calls = append(kept.Calls, c.extra)
			}
		}
		m.Native = wrap(d.dialect, chatTag, &kept)
	}
	r := d.spent()
	r.Message, r.Stop = m, d.stop()
	return r
}
