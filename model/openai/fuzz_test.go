package openai

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agentos/agentos/model"
)

// FuzzAnyBody checks that any bytes give a reply or a classified error, and
// the same one however the network splits them.
func FuzzAnyBody(f *testing.F) {
	f.Add(fine)
	f.Add(signedCalls + counted + done)
	f.Add(piece(`{"content":[{"thinking":[{"text":"a"}]}],"reasoning_details":[{"type":"reasoning.text","x":1}]}`) + done)
	f.Add(`[{"error":{"code":429,"details":[{"retryDelay":"1s"}]}}]`)
	f.Add(`{"choices":[{"message":{"content":"a"}}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		got := answer(t, body)
		if got.err == nil {
			equal(t, "streamed text", got.text, got.Message.Text)
		} else {
			equal(t, "message beside an error", got.Message, model.Message{})
		}
		if n := got.Message.Native; strings.HasPrefix(string(got.kind()), "unclassified") || (n != nil && !n.Data.IsValid()) {
			t.Errorf("got %v and native data %v", got.err, n)
		}
		s := server{open: func(context.Context) io.Reader { return iotest.OneByteReader(strings.NewReader(body)) }}
		split := s.ask(t, local)
		equal(t, "reply read a byte at a time", split.Reply, got.Reply)
		equal(t, "kind read a byte at a time", split.kind(), got.kind())
	})
}

// FuzzInterleavedStream deals a reply into random pieces. All of them give the
// reply back, and a cut anywhere before the finish reason gives an error.
func FuzzInterleavedStream(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		words := []string{"{", "}", `"`, `\`, "\n\n", " ", "data: [DONE]", "部署", "🙂", ""}
		var body, text, thinking string
		var calls []string
		for range r.IntN(40) {
			word := words[r.IntN(len(words))]
			switch i := r.IntN(len(calls) + 1); r.IntN(4) {
			case 0:
				body, text = body+says(word), text+word
			case 1:
				body, thinking = body+piece(`{"reasoning":`+strconv.Quote(word)+`}`)+": ping\n\n", thinking+word
			default:
				if i == len(calls) {
					body += callPiece(fmt.Sprintf(`{"index":%d,"id":"a","function":{"name":"f"}}`, i))
					calls = append(calls, "a f ")
				}
				body += callPiece(fmt.Sprintf(`{"index":%d,"function":{"arguments":%q}}`, i, word))
				calls[i] += word
			}
		}
		body += finish("stop")
		got := answer(t, body+done)
		equal(t, "kind", got.kind(), "")
		equal(t, "text", got.Message.Text, text)
		equal(t, "reasoning", got.thinking, thinking)
		equal(t, "calls", got.calls(), calls)
		equal(t, "kind when cut", answer(t, body[:r.IntN(len(body)-len("\n\n"))]).kind(), model.Unavailable)
	})
}
