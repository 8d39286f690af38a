package gemini

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/genai"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// A chunk is one event of a stream, or the whole of a reply that is not streamed.
type chunk struct {
	Candidates []struct {
		Content content            `json:"content"`
		Finish  genai.FinishReason `json:"finishReason"`
		Message string             `json:"finishMessage"`
	} `json:"candidates"`
	Feedback struct {
		Reason  string `json:"blockReason"`
		Message string `json:"blockReasonMessage"`
	} `json:"promptFeedback"`
	Usage usage          `json:"usageMetadata"`
	Error jsontext.Value `json:"error"`
}

type usage struct {
	Prompt   uint32 `json:"promptTokenCount"` // includes Cached
	Cached   uint32 `json:"cachedContentTokenCount"`
	ToolUse  uint32 `json:"toolUsePromptTokenCount"`
	Answer   uint32 `json:"candidatesTokenCount"`
	Thoughts uint32 `json:"thoughtsTokenCount"`
}

// A draft is a reply that is being put together from its chunks.
type draft struct {
	stream func(model.Delta)

	text  []byte
	calls []model.Call
	slots []slot
	usage *model.Usage
	size  int // about how many bytes have been streamed or kept

	finish genai.FinishReason
	detail string // the server's words about finish
}

// receive never reports the last event: only the end of the body shows that no
// usage or error follows the finish reason.
func (d *draft) receive(event wire.Event) (last bool, err error) {
	var c chunk
	err = json.Unmarshal(event.Data, &c, wire.Lenient)
	if u := c.Usage; err == nil && u != (usage{}) { // a running total
		d.usage = &model.Usage{Input: int64(u.Prompt) + int64(u.ToolUse), Cached: int64(u.Cached), Output: int64(u.Answer) + int64(u.Thoughts)}
	}
	switch {
	case len(c.Error) > 0 && c.Error.Kind() != 'n', err != nil && parseProblem(event.Data) != nil:
		return false, &wire.Refusal{Body: bytes.Clone(event.Data)}
	case err != nil:
		return false, fmt.Errorf("malformed reply: %w", err)
	case c.Feedback.Reason != "":
		return false, because(model.Refusal, "the prompt was blocked", c.Feedback.Reason, c.Feedback.Message)
	}
	if len(c.Candidates) > 0 {
		candidate := &c.Candidates[0]
		before := d.size
		for _, p := range candidate.Content.Parts {
			d.add(p)
		}
		if candidate.Finish != "" || d.size > before {
			d.finish, d.detail = candidate.Finish, candidate.Message
		}
	}
	if d.size += wire.EventSize; d.size > wire.MaxReply {
		return false, wire.ErrTooLarge
	}
	if len(d.slots) > wire.MaxParts {
		return false, fmt.Errorf("the reply has more than %d parts", wire.MaxParts)
	}
	return false, nil
}

// add joins neighbouring text unless it is signed: a signature is valid only on
// the part that it came with.
func (d *draft) add(p part) {
	text := *cmp.Or(p.Text, new(""))
	if text != "" {
		d.stream(model.Delta{Text: text, Reasoning: p.Thought})
	}
	d.size += len(text) + len(p.Signature)

	s := slot{Signature: p.Signature}
	if p.Thought {
		s.Thought = text
	} else {
		d.text, s.Text = append(d.text, text...), len(text)
	}
	if p.Call != nil {
		s.Signature = ""
	}
	switch last := len(d.slots) - 1; {
	case s.Signature == "" && s.Text == 0:
	case s.Signature == "" && last >= 0 && d.slots[last].Text > 0 && d.slots[last].Signature == "":
		d.slots[last].Text += s.Text
	default:
		d.slots = append(d.slots, s)
	}
	if c := p.Call; c != nil {
		if c.Args.Kind() == 'n' {
			c.Args = nil
		}
		d.calls = append(d.calls, model.Call{ProviderID: c.ID, Name: c.Name, Args: c.Args})
		d.slots = append(d.slots, slot{Call: true, Signature: p.Signature})
		d.size += wire.EventSize + len(c.ID) + len(c.Name) + len(c.Args)
	}
}

// reply returns what a stream that ended without an error amounts to.
func (d *draft) reply(provider, name string) (model.Reply, error) {
	stop, err := d.stop()
	if err != nil {
		return model.Reply{}, err
	}
	m := model.Message{Role: model.Assistant, Text: string(d.text), Calls: d.calls}
	if slices.ContainsFunc(d.slots, func(s slot) bool { return s.Signature != "" }) ||
		slices.ContainsFunc(d.calls, func(c model.Call) bool { return c.ProviderID != "" }) {
		data, _ := json.Marshal(d.slots) // decoding made its strings valid
		m.Native = &model.Native{Provider: provider, Model: name, Data: data}
	}
	return model.Reply{Message: m, Stop: stop, Usage: d.usage}, nil
}

func (d *draft) stop() (model.Stop, error) {
	kind := model.Unavailable // of OTHER, MALFORMED_RESPONSE and any reason yet to be invented
	switch d.finish {
	case "", genai.FinishReasonUnspecified:
		return "", errors.New("the reply was cut off before its end")
	case genai.FinishReasonStop:
		if slices.ContainsFunc(d.calls, func(c model.Call) bool { return c.Name == "" }) {
			return "", &model.Error{Kind: model.BadToolCall, Message: "the model wrote a tool call with no name"}
		}
		return model.Finished, nil
	case genai.FinishReasonMaxTokens, genai.FinishReasonContinuation:
		return model.Length, nil
	case genai.FinishReasonSafety, genai.FinishReasonRecitation, genai.FinishReasonLanguage, genai.FinishReasonBlocklist,
		genai.FinishReasonProhibitedContent, genai.FinishReasonSPII, genai.FinishReasonModelArmor, genai.FinishReasonEscalation,
		genai.FinishReasonImageSafety, genai.FinishReasonImageProhibitedContent, genai.FinishReasonImageRecitation:
		return model.Refused, nil
	case genai.FinishReasonMalformedFunctionCall, genai.FinishReasonUnexpectedToolCall, genai.FinishReasonTooManyToolCalls:
		kind = model.BadToolCall
	case genai.FinishReasonMissingThoughtSignature:
		kind = model.InvalidRequest
	case genai.FinishReasonPupLimitedDisabled:
		kind = model.Auth
	}
	return "", because(kind, "the reply was abandoned", string(d.finish), d.detail)
}

func because(kind model.ErrorKind, what, reason, detail string) error {
	return &model.Error{Kind: kind, Message: strings.TrimSuffix(what+": "+reason+": "+detail, ": ")}
}
