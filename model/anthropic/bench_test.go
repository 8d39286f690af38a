package anthropic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/conformance"
)

// BenchmarkEncodeStep encodes signed thinking, a call and a result of 1 KiB an
// operation. That should cost the same in conversations of every length.
func BenchmarkEncodeStep(b *testing.B) {
	m := New(Config{Model: sonnet, BaseURL: "http://localhost", Reasoning: model.LowEffort})
	parts := []part{{block: block{Type: "thinking", Signature: "s"}, words: []byte("Hm.")}, {block: block{Type: "tool_use"}}}
	step := func(c *conversation, history []model.Message) {
		if err := c.encode(history); err != nil {
			b.Fatal(err)
		}
	}
	history, author := []model.Message{hello}, &conversation{model: m}
	for i := range 5000 {
		step(author, history)
		history = conformance.Extend(history, model.Message{
			Native: author.request.keep(parts),
			Calls:  []model.Call{{ProviderID: fmt.Sprint("toolu_", i), Name: "f", Args: []byte("{}")}},
		})
		history[len(history)-1].Text = strings.Repeat("x", 1<<10)
	}
	for _, steps := range []int{50, 500, 5000} {
		b.Run(fmt.Sprint(steps, "_steps"), func(b *testing.B) {
			b.ReportAllocs()
			var c *conversation
			for n := 0; b.Loop(); n++ {
				if n%steps == 0 {
					c = &conversation{model: m}
				}
				step(c, history[:3+2*(n%steps)])
			}
		})
	}
}
