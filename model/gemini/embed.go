package gemini

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/genai"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// An Embedder is a [model.Embedder] for one of Google's embedding models.
type Embedder struct{ *server }

// NewEmbedder returns an embedding model at the Gemini API. Like [New], it does no I/O.
func NewEmbedder(config Config) *Embedder { return &Embedder{geminiAPI(config)} }

// Embed implements [model.Embedder].
func (e *Embedder) Embed(ctx context.Context, texts []string) (vectors [][]float32, usage *model.Usage, err error) {
	for batch := range slices.Chunk(texts, e.batchSize()) {
		var reply embeddings
		status, err := e.post(ctx, batch, &reply)
		got, tokens := reply.read()
		if tokens > 0 {
			if usage == nil {
				usage = new(model.Usage)
			}
			usage.Input += tokens
		}
		vectors = append(vectors, got...)
		if err == nil && (len(got) != len(batch) || slices.ContainsFunc(got, func(v []float32) bool { return len(v) == 0 || len(v) != len(vectors[0]) })) {
			err = fmt.Errorf("malformed reply: it does not hold %d vectors of one length", len(batch))
		}
		if err != nil {
			return nil, usage, e.failure(ctx, status, err)
		}
	}
	return vectors, usage, nil
}

func (e *Embedder) batchSize() int {
	switch {
	case e.provider != vertexProvider:
		return 100
	case strings.HasPrefix(e.config.Model, "text-"):
		return 8 // a request holds 20,000 tokens, and a text 2,048
	}
	return 1
}

func (e *Embedder) post(ctx context.Context, texts []string, reply *embeddings) (status int, err error) {
	contents := make([]*genai.Content, len(texts))
	for i, text := range texts {
		if text == "" {
			text = blank
		}
		contents[i] = genai.NewContentFromText(text, genai.RoleUser)
	}
	req, err := e.prepare(func(ctx context.Context, models *genai.Models) error {
		_, err := models.EmbedContent(ctx, e.config.Model, contents, nil)
		return err
	})
	if err != nil {
		return 0, err
	}
	encoded, err := io.ReadAll(req.Body)
	if err != nil {
		return 0, err
	}
	body, err := wire.NewBody(new(jsontext.Value(encoded)))
	if err != nil {
		return 0, err
	}
	return e.send(ctx, req, body, func(event wire.Event) (bool, error) {
		if err := json.Unmarshal(event.Data, reply, wire.Lenient); err != nil {
			return true, fmt.Errorf("malformed reply: %w", err)
		}
		return true, nil
	})
}

// embeddings is the reply of whichever method the SDK chose for the model.
type embeddings struct {
	Batch       []vector `json:"embeddings"`
	One         *vector  `json:"embedding"`
	Predictions []struct {
		Vector vector `json:"embeddings"`
	} `json:"predictions"`
	Usage usage `json:"usageMetadata"`
}

type vector struct {
	Values     []float32 `json:"values"`
	Statistics struct {
		Tokens float32 `json:"token_count"`
	} `json:"statistics"`
}

func (e *embeddings) read() (vectors [][]float32, tokens int64) {
	all := e.Batch
	if e.One != nil {
		all = append(all, *e.One)
	}
	for _, p := range e.Predictions {
		all = append(all, p.Vector)
	}
	for _, v := range all {
		vectors, tokens = append(vectors, v.Values), tokens+int64(v.Statistics.Tokens)
	}
	return vectors, max(tokens, int64(e.Usage.Prompt))
}
