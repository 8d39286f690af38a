package anthropic

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// An event is one step of a stream, or a whole message from a server that does not stream.
type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Block   piece   `json:"content_block"`
	Delta   piece   `json:"delta"`
	Usage   usage   `json:"usage"`
	Content []piece `json:"content"`
	Stop    string  `json:"stop_reason"`
}

// A piece is the start of a block, or more of it.
type piece struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	Signature string         `json:"signature"`
	Data      string         `json:"data"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	JSON      string         `json:"partial_json"`
	Stop      string         `json:"stop_reason"`
}

// usage holds running totals. An event may leave out those that have not changed.
type usage struct {
	Input      int64 `json:"input_tokens"` // without the next two
	Cached     int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (u *usage) update(next usage) {
	u.Input, u.Cached = cmp.Or(next.Input, u.Input), cmp.Or(next.Cached, u.Cached)
	u.CacheWrite, u.Output = cmp.Or(next.CacheWrite, u.CacheWrite), cmp.Or(next.Output, u.Output)
}

func (u *usage) normalize() *model.Usage {
	if *u == (usage{}) {
		return nil
	}
	return &model.Usage{Input: u.Input + u.Cached + u.CacheWrite, Cached: u.Cached, CacheWrite: u.CacheWrite, Output: u.Output}
}

// A part is a block that is being put together from its pieces.
type part struct {
	block
	words []byte // its text, thinking or arguments
	open  bool
}

// A draft is a reply that is being put together from its events.
type draft struct {
	stream func(model.Delta)

	parts []part
	usage usage
	size  int // about how many bytes all that takes

	stop         string
	begun, ended bool
}

var (
	errNoMessage = errors.New("the response holds no message: check the base URL")
	errOrder     = errors.New("malformed reply: its events are out of order")

	// extends gives the type of block that each type of delta adds to.
	extends = map[string]string{"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "thinking", "input_json_delta": "tool_use"}

	stops = map[string]model.Stop{
		"end_turn": model.Finished, "tool_use": model.Finished, "stop_sequence": model.Finished,
		"max_tokens": model.Length, "refusal": model.Refused,
	}
)

func (d *draft) receive(in wire.Event) (last bool, err error) {
	var e event
	err = json.Unmarshal(in.Data, &e, wire.Lenient)
	switch {
	case e.Type == "error", (err != nil || e.Type == "") && parseProblem(in.Data).Message != "":
		return false, &wire.Refusal{Body: bytes.Clone(in.Data)}
	case err != nil:
		return false, fmt.Errorf("malformed reply: %w", err)
	}
	if err := d.apply(&e); err != nil {
		return false, err
	}
	if d.size += wire.EventSize; d.size > wire.MaxReply {
		return false, wire.ErrTooLarge
	}
	return d.ended, nil
}

// apply skips types that it does not know, as the API asks of its clients.
func (d *draft) apply(e *event) error {
	switch e.Type {
	case "message", "message_start":
		if d.begun {
			return errOrder
		}
		d.begun, d.ended, d.stop = true, e.Type == "message", e.Stop
		d.usage = cmp.Or(e.Usage, e.Message.Usage)
		for i := range e.Content {
			if err := d.start(i, &e.Content[i], false); err != nil {
				return err
			}
		}
	case "content_block_start":
		return d.start(e.Index, &e.Block, true)
	case "content_block_delta", "content_block_stop":
		if e.Index < 0 || e.Index >= len(d.parts) || !d.parts[e.Index].open {
			return errOrder
		}
		p := &d.parts[e.Index]
		p.open = e.Type == "content_block_delta"
		if kind, known := extends[e.Delta.Type]; known && kind == p.Type {
			d.add(p, &e.Delta)
		} else if known && (p.Type == "text" || p.Type == "thinking" || p.Type == "tool_use") {
			return errOrder
		}
	case "message_delta":
		d.stop = cmp.Or(e.Delta.Stop, d.stop)
		d.usage.update(e.Usage)
	case "message_stop":
		d.ended = true
	case "":
		return errNoMessage
	}
	return nil
}

func (d *draft) start(index int, in *piece, open bool) error {
	switch {
	case !d.begun || index != len(d.parts):
		return errOrder
	case index == wire.MaxParts:
		return fmt.Errorf("the reply has more than %d blocks", wire.MaxParts)
	}
	d.parts = append(d.parts, part{block: block{Type: in.Type, Data: in.Data, ID: in.ID, Name: in.Name, Input: in.Input}, open: open})
	d.size += len(in.Type) + len(in.Data) + len(in.ID) + len(in.Name) + len(in.Input)
	d.add(&d.parts[index], in)
	return nil
}

func (d *draft) add(p *part, in *piece) {
	words := in.JSON
	switch p.Type {
	case "text":
		words = in.Text
	case "thinking":
		words, p.Signature = in.Thinking, cmp.Or(in.Signature, p.Signature) // a signature comes whole
	}
	if words != "" && (p.Type == "text" || p.Type == "thinking") {
		d.stream(model.Delta{Text: words, Reasoning: p.Type == "thinking"})
	}
	p.words = append(p.words, words...)
	d.size += len(words) + len(in.Signature)
}

// check says why a stream that ended without an error is still not a reply.
func (d *draft) check() error {
	stop, known := stops[d.stop]
	switch {
	case !d.begun:
		return errNoMessage
	case !d.ended || d.stop == "":
		return errors.New("the reply was cut off before its end")
	case d.stop == "model_context_window_exceeded":
		return &model.Error{Kind: model.Overflow, Message: "the context window filled up before the reply's end"}
	case !known: // such as pause_turn, which is for the server's own tools
		return fmt.Errorf("the server broke off the reply: %s", d.stop)
	case stop != model.Finished:
		return nil
	}
	for _, p := range d.parts {
		if p.open {
			return errors.New("malformed reply: a block has no end")
		}
		if p.Type == "tool_use" && p.Name == "" {
			return &model.Error{Kind: model.BadToolCall, Message: "the model wrote a tool call without a name"}
		}
	}
	return nil
}

func (d *draft) message() model.Message {
	m := model.Message{Role: model.Assistant}
	var text []byte
	for _, p := range d.parts {
		switch {
		case p.Type == "text":
			text = append(text, p.words...)
		case p.Type == "tool_use" && len(p.words) == 0 && !p.open:
			m.Calls = append(m.Calls, model.Call{ProviderID: p.ID, Name: p.Name, Args: p.Input})
		case p.Type == "tool_use":
			m.Calls = append(m.Calls, model.Call{ProviderID: p.ID, Name: p.Name, Args: p.words})
		}
	}
	m.Text = string(text)
	return m
}
