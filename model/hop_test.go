package model

import (
	"testing"
	"time"
)

func FuzzHopReadsBack(f *testing.F) {
	for _, text := range []string{"depth=1&ttl_ms=60000&untrusted=1", "depth=-1", "depth=2&ttl_ms=-5", "ttl_ms=1h1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		now := time.Unix(1700000000, 0)
		if h, err := DecodeHop(text, now); err == nil {
			again, err := DecodeHop(h.Encode(now), now)
			if err != nil || h.Depth < 0 || again.Depth != h.Depth || again.Untrusted != h.Untrusted || again.Expires.Sub(h.Expires).Abs() >= time.Millisecond {
				t.Fatalf("%q gives %+v, and then %+v, %v", text, h, again, err)
			}
		}
	})
}
