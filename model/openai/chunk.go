package openai

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
)

// A chunk is one event of a stream, or the whole of a reply that is not one.
type chunk struct {
	Choices []choice `json:"choices"`
	Usage   usage    `json:"usage"`

	Error   loose `json:"error"`
	Message loose `json:"message"` // of an error that has no wrapper
}

type choice struct {
	Delta        *delta `json:"delta"`
	Message      *delta `json:"message"`
	FinishReason string `json:"finish_reason"`
	Error        loose  `json:"error"`
}

type delta struct {
	Content          content     `json:"content"`
	Refusal          string      `json:"refusal"`
	ToolCalls        []callDelta `json:"tool_calls"`
	Reasoning        loose       `json:"reasoning"`
	ReasoningContent string      `json:"reasoning_content"`
	ReasoningDetails []detail    `json:"reasoning_details"`
	Extra            extra       `json:"extra_content"`
}

type callDelta struct {
	Index    *int  `json:"index"`
	ID       loose `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments loose  `json:"arguments"`
	} `json:"function"`
	Extra extra `json:"extra_content"`
}

// usage has floats because some servers write a count as 12.0.
type usage struct {
	Prompt     float64     `json:"prompt_tokens"`
	Completion float64     `json:"completion_tokens"`
	Total      float64     `json:"total_tokens"`
	CacheHit   float64     `json:"prompt_cache_hit_tokens"`
	Details    cacheCounts `json:"prompt_tokens_details"`
	cost
}

type cacheCounts struct {
	Cached     float64 `json:"cached_tokens"`
	CacheWrite float64 `json:"cache_write_tokens"`
}

// cost is OpenRouter's bill. Other servers use the name for other units and shapes.
type cost struct {
	Cost        loose `json:"cost"`
	OwnKey      bool  `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

func (c cost) usd(d *dialect) *float64 {
	if !d.reportsCost {
		return nil
	}
	usd, err := strconv.ParseFloat(string(c.Cost), 64)
	if c.OwnKey {
		usd += c.CostDetails.Upstream // the provider bills that apart from OpenRouter's fee
	}
	if err == nil && usd >= 0 && usd < maxCount {
		return &usd
	}
	return nil
}

const maxCount = 1 << 40

func count(n float64) int64 { return int64(min(max(n, 0), maxCount)) }

func (u usage) normalize() *model.Usage {
	return &model.Usage{
		Input:      count(u.Prompt),
		Cached:     count(max(u.Details.Cached, u.CacheHit)),
		CacheWrite: count(u.Details.CacheWrite),
		// xAI and Gemini count reasoning only in the total.
		Output: count(max(u.Completion, u.Total-u.Prompt)),
	}
}

// loose is a string, or else the JSON text of what came in its place.
// It is empty for null.
type loose string

func (s *loose) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() == '"' {
		token, err := dec.ReadToken()
		*s = loose(token.String())
		return err
	}
	value, err := dec.ReadValue()
	if *s = ""; value.Kind() != 'n' {
		*s = loose(value)
	}
	return err
}

// content is a string, or from Mistral an array of text and thinking parts.
type content struct{ text, thinking string }

func (c *content) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, &c.text)
	}
	var parts []struct {
		Text     string  `json:"text"`
		Thinking content `json:"thinking"`
	}
	err := json.UnmarshalDecode(dec, &parts)
	var text, thinking []byte
	for _, part := range parts {
		text, thinking = append(text, part.Text...), append(thinking, part.Thinking.text...)
	}
	*c = content{string(text), string(thinking)}
	return err
}
