package streamtest

import (
	"testing"
	"time"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
)

// Bench times the way from Write to a reader on another node, and what a reply costs that ends at once.
func Bench(b *testing.B, node Node) {
	from, to, call := node.Open(b), node.Open(b), NewCall()
	r, word := to.Follow(call.Run), model.Delta{Text: "word "}
	defer r.Close()
	pass := func(w stream.Writer) {
		for w.Write(word); len(r.Take(func(c stream.Call) bool { return c == call })) == 0; {
			<-r.Ready()
		}
	}
	// delay reports the mean time for a word that comes after a pause.
	delay := func(pause time.Duration, fresh bool) func(*testing.B) {
		return func(b *testing.B) {
			var took time.Duration
			call.Seq++
			w := from.Publish(call)
			pass(w)
			for b.Loop() {
				if fresh {
					w.End()
					call.Seq++
					w = from.Publish(call)
				}
				time.Sleep(pause)
				began := time.Now()
				pass(w)
				took += time.Since(began)
			}
			w.End()
			b.ReportMetric(float64(took)/float64(b.N), "ns/op")
		}
	}
	b.Run("first word", delay(20*time.Millisecond, true))
	b.Run("50 words a second", delay(20*time.Millisecond, false))
	b.Run("500 words a second", delay(2*time.Millisecond, false))
	b.Run("instant reply", func(b *testing.B) {
		b.ReportAllocs()
		for unread := NewCall(); b.Loop(); {
			say(from, unread, "word").End()
		}
	})
}
