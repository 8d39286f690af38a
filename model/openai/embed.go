package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// Embedder is a [model.Embedder] behind an embeddings endpoint.
type Embedder struct{ *endpoint }

// NewEmbedder returns the embedder that config describes. Like [New], it does no I/O.
func NewEmbedder(config Config, options ...option.RequestOption) *Embedder {
	return &Embedder{newEndpoint(config, "embeddings", options)}
}

const (
	maxTexts     = 100 // Gemini's limit, which also keeps the longest vectors within [wire.MaxReply]
	maxQwenTexts = 10
	maxTextBytes = 300_000 // OpenAI's limit is so many tokens, and each is a byte or more
)

// Embed implements [model.Embedder].
func (e *Embedder) Embed(ctx context.Context, texts []string) (vectors [][]float32, total *model.Usage, _ error) {
	if e.err != nil {
		return nil, nil, e.err
	}
	for len(vectors) < len(texts) {
		input := e.batch(texts[len(vectors):])
		body, err := wire.NewBody(&struct {
			Model string   `json:"model"`
			Input []string `json:"input"`
		}{e.config.Model, input})
		if err != nil {
			return nil, total, wire.Unencodable(err)
		}
		got := embeddings{vectors: make([][]float32, len(input))}
		err = e.call(ctx, body, &got)
		if got.tokens > 0 {
			total = cmp.Or(total, new(model.Usage))
			total.Input += got.tokens
		}
		if err != nil {
			return nil, total, err
		}
		vectors = append(vectors, got.vectors...)
	}
	return vectors, total, nil
}

// batch returns the first of texts, and as many more as fit in one request.
func (e *Embedder) batch(texts []string) (input []string) {
	limit, size := maxTexts, 0
	if e.dialect.name == "qwen" {
		limit = maxQwenTexts
	}
	for _, text := range texts[:min(limit, len(texts))] {
		text = cmp.Or(text, " ") // an empty text is refused
		if size += len(text); size > maxTextBytes && len(input) > 0 {
			break
		}
		input = append(input, text)
	}
	return input
}

type embeddings struct {
	vectors [][]float32
	tokens  int64
}

func (e *embeddings) receive(event wire.Event) (last bool, err error) {
	var in struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
		Usage usage `json:"usage"`
		Error loose `json:"error"`
	}
	if err := json.Unmarshal(event.Data, &in, wire.Lenient); err != nil || in.Error != "" {
		return false, unreadable(event, err)
	}
	e.tokens = count(cmp.Or(in.Usage.Prompt, in.Usage.Total))
	for position, d := range in.Data {
		i := *cmp.Or(d.Index, &position)
		if i < 0 || i >= len(e.vectors) || e.vectors[i] != nil {
			return false, fmt.Errorf("malformed reply: the index %d is repeated or belongs to no text", i)
		}
		e.vectors[i] = d.Embedding
	}
	return true, nil
}

func (e *embeddings) check() error {
	for _, vector := range e.vectors {
		if len(vector) == 0 || len(vector) != len(e.vectors[0]) {
			return errors.New("the reply lacks a whole vector for each text")
		}
	}
	return nil
}
