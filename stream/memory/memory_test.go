package memory

import (
	"testing"

	"github.com/agentos/agentos/stream"
	"github.com/agentos/agentos/stream/streamtest"
)

func TestSuite(t *testing.T) {
	s := New()
	streamtest.Run(t, func() (stream.Stream, error) { return s, nil })
	if len(s.replies)+len(s.readers) > 0 {
		t.Errorf("it still holds replies of %d runs and readers of %d", len(s.replies), len(s.readers))
	}
}

func BenchmarkDelay(b *testing.B) {
	s := New()
	streamtest.Bench(b, func() (stream.Stream, error) { return s, nil })
}
