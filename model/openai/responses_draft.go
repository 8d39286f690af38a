package openai

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// A responseEvent is one event of a stream, or the whole of a reply that is not one.
type responseEvent struct {
	Type     string      `json:"type"`
	Delta    loose       `json:"delta"`
	Item     *outputItem `json:"item"`
	Response *response   `json:"response"`
	response
}

type response struct {
	Status     string       `json:"status"`
	Output     []outputItem `json:"output"`
	Error      loose        `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   float64     `json:"input_tokens"`
		Output  float64     `json:"output_tokens"`
		Details cacheCounts `json:"input_tokens_details"`
		cost
	} `json:"usage"`
}

type outputItem struct {
	Type      string     `json:"type"`
	ID        string     `json:"id"`
	Phase     string     `json:"phase"`
	Content   []textPart `json:"content"`
	Summary   []textPart `json:"summary"`
	Encrypted string     `json:"encrypted_content"`
	CallID    string     `json:"call_id"`
	Name      string     `json:"name"`
	Arguments loose      `json:"arguments"`
}

type textPart struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitzero"`
}

// A responseDraft is a reply that is being put together from its events. Deltas
// are only for show: the reply is made of whole items.
type responseDraft struct {
	stream  func(model.Delta)
	dialect *dialect

	streamed []byte
	thought  bool // some reasoning has been streamed
	begun    int  // how many items the server has announced
	items    []outputItem
	end      response // with no status until the last event
	size     int
}

func (d *responseDraft) receive(event wire.Event) (last bool, err error) {
	var e responseEvent
	if err := json.Unmarshal(event.Data, &e, wire.Lenient); err != nil || e.Type == "error" {
		return false, unreadable(event, err)
	}
	switch e.Type {
	case "response.output_text.delta", "response.refusal.delta":
		d.streamed = append(d.streamed, e.Delta...)
		d.show(string(e.Delta), false)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		d.thought = true
		d.show(string(e.Delta), true)
	case "response.output_item.added":
		d.begun++
	case "response.output_item.done":
		if e.Item != nil {
			d.items, d.size = append(d.items, *e.Item), d.size+len(event.Data)
		}
	case "response.completed", "response.incomplete", "response.failed":
		d.end = *cmp.Or(e.Response, &e.response)
		d.end.Status = cmp.Or(d.end.Status, strings.TrimPrefix(e.Type, "response."))
		last = true
	case "":
		d.end, last = e.response, e.Status != ""
	}
	if problem := cmp.Or(d.end.Error, e.Error); problem != "" {
		return false, &wire.Refusal{Body: []byte(problem)}
	}
	if len(d.end.Output) > len(d.items) {
		d.items = d.end.Output
	}
	if d.size += wire.EventSize + len(e.Delta); d.size > wire.MaxReply || len(d.items) > wire.MaxParts {
		return false, wire.ErrTooLarge
	}
	return last, nil
}

func (d *responseDraft) show(text string, reasoning bool) {
	if text != "" {
		d.stream(model.Delta{Text: text, Reasoning: reasoning})
	}
}

func (d *responseDraft) check() error {
	switch d.end.Status {
	case "":
		return errors.New("the reply was cut off before its end, or the server has no Responses API")
	case "incomplete":
		if d.end.Incomplete.Reason == "max_output_tokens" || d.end.Incomplete.Reason == "content_filter" {
			return nil
		}
	case "completed":
		hasText := slices.ContainsFunc(d.items, func(i outputItem) bool { return i.Type == messageItem })
		if d.begun > len(d.items) || (len(d.streamed) > 0 && !hasText) {
			return errors.New("the reply ended with an item unfinished")
		}
		if slices.ContainsFunc(d.items, func(i outputItem) bool { return i.Type == callItem && i.Name == "" }) {
			return badCall()
		}
		return nil
	}
	return fmt.Errorf("the server gave up on the reply: %s", cmp.Or(d.end.Incomplete.Reason, d.end.Status))
}

func (d *responseDraft) spent() (r model.Reply) {
	u := d.end.Usage
	if u.Input != 0 || u.Output != 0 {
		r.Usage = usage{Prompt: u.Input, Completion: u.Output, Details: u.Details}.normalize()
	}
	r.USD = u.usd(d.dialect)
	return r
}

func (d *responseDraft) reply() model.Reply {
	r := d.spent()
	m := model.Message{Role: model.Assistant}
	var text []byte
	var kept []keptItem
	for _, item := range d.items {
		k := keptItem{Type: item.Type, ID: item.ID}
		switch item.Type {
		case reasoningItem:
			k.Encrypted = item.Encrypted
			k.Summary, _ = json.Marshal(item.Summary, wire.Lenient) // strings always encode
			if len(item.Content) > 0 {
				k.Content, _ = json.Marshal(item.Content, wire.Lenient)
			}
			for _, part := range slices.Concat(item.Summary, item.Content) {
				if !d.thought {
					d.show(part.Text, true)
				}
			}
		case messageItem:
			start := len(text)
			for _, part := range item.Content {
				if text = append(text, part.Text+part.Refusal...); part.Refusal != "" {
					r.Stop = model.Refused
				}
			}
			k.Phase, k.Length = item.Phase, len(text)-start
		case callItem:
			m.Calls = append(m.Calls, model.Call{ProviderID: item.CallID, Name: item.Name, Args: jsontext.Value(item.Arguments)})
		default:
			k = keptItem{Type: reasoningItem} // cannot be sent back, so neither can what led to it
		}
		kept = append(kept, k)
	}
	if len(text) == 0 {
		text = d.streamed // a reply that was cut short may not have closed its item
	}
	m.Text = string(text)
	if rest, ok := strings.CutPrefix(m.Text, string(d.streamed)); ok {
		d.show(rest, false)
	}
	if kept = returnable(kept); kept != nil {
		m.Native = wrap(d.dialect, responsesTag, &kept)
	}
	if d.end.Status == "incomplete" {
		if r.Stop = model.Length; d.end.Incomplete.Reason == "content_filter" {
			r.Stop = model.Refused
		}
	}
	r.Message = m
	return r
}

// returnable keeps what a server that stores nothing takes back, or nil if the
// message says it all. Reasoning needs its content and the item after it, and
// an item that has an id needs the reasoning before it.
func returnable(items []keptItem) []keptItem {
	reasons := func(i keptItem) bool { return i.Type == reasoningItem }
	for len(items) > 0 && reasons(items[len(items)-1]) {
		items = items[:len(items)-1]
	}
	hollow := slices.ContainsFunc(items, func(i keptItem) bool { return reasons(i) && i.Encrypted == "" && i.Content == nil })
	if !hollow && slices.ContainsFunc(items, reasons) {
		return items
	}
	if !slices.ContainsFunc(items, func(i keptItem) bool { return i.Phase != "" }) {
		return nil
	}
	items = slices.DeleteFunc(items, reasons)
	for i := range items {
		items[i].ID = ""
	}
	return items
}
