package openai

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
)

func TestEmbeddingsAreBatchedAndOrderedByIndex(t *testing.T) {
	var s server
	var batches []int
	s.open = func(context.Context) io.Reader {
		var req struct {
			Input []string `json:"input"`
		}
		equal(t, "request", json.Unmarshal([]byte(s.sent), &req), nil)
		batches = append(batches, len(req.Input))
		var data []string
		for i, text := range slices.Backward(req.Input) {
			data = append(data, fmt.Sprintf(`{"index":%d,"embedding":[%d]}`, i, len(text)))
		}
		return strings.NewReader(`{"data":[` + strings.Join(data, ",\n") + `],"usage":{"prompt_tokens":5}}`)
	}
	texts, want := []string{strings.Repeat("x", maxTextBytes), ""}, [][]float32{{maxTextBytes}, {1}}
	for n := 1; n <= 120; n++ {
		texts, want = append(texts, strings.Repeat("x", n)), append(want, []float32{float32(n)})
	}
	got, usage, err := NewEmbedder(local, s.client()).Embed(t.Context(), texts)
	equal(t, "error", err, nil)
	equal(t, "vectors", got, want)
	equal(t, "batches", batches, []int{1, 100, 21})
	equal(t, "usage", usage, &model.Usage{Input: 15})
}

func TestBrokenEmbeddingsAreNoSuccess(t *testing.T) {
	const first = `{"data":[{"index":0,"embedding":[1]}`
	for body, want := range map[string]model.ErrorKind{
		"": model.Unavailable, first: model.Unavailable, first + "]}": model.Unavailable,
		first + `,{"index":0,"embedding":[1]}]}`:   model.Unavailable,
		first + `,{"index":2,"embedding":[1]}]}`:   model.Unavailable,
		first + `,{"index":1,"embedding":[1,2]}]}`: model.Unavailable,
		`{"error":{"code":"insufficient_quota"}}`:  model.Quota,
	} {
		var embedder model.Embedder = NewEmbedder(local, (&server{body: body}).client())
		_, _, err := embedder.Embed(t.Context(), []string{"a", "b"})
		equal(t, body, outcome{err: err}.kind(), want)
	}
}
