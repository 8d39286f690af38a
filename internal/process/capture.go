package process

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"
)

const (
	marker     = "\n[… %d bytes dropped …]\n"
	markerRoom = len(marker) + 20
	// nearby is how far a cut moves to reach a break: further than a token is long.
	nearby = 4 << 10
)

// breaks are the places to cut, best first. Secrets are masked by their whole
// value, so a cut inside one would leave half of it readable. Quotes are the only
// breaks in compact JSON.
var breaks = []string{"\n", " \t\r", `"`}

// A Capture is a writer that keeps the two ends of any amount of output. It is
// safe for concurrent use.
type Capture struct {
	mu    sync.Mutex
	limit int
	total int64
	kept  []byte // whatever was dropped lay at limit/2
}

// NewCapture returns a Capture that can give back limit bytes, and holds at most
// three times that.
func NewCapture(limit int) *Capture {
	return &Capture{limit: max(limit, markerRoom)}
}

// Write never fails.
func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += int64(len(p))
	half := c.limit / 2
	for chunk := range slices.Chunk(p, c.limit) {
		c.kept = append(c.kept, chunk...)
		if len(c.kept) > 2*c.limit {
			c.kept = append(c.kept[:half], c.kept[len(c.kept)-half:]...)
		}
	}
	return len(p), nil
}

// String returns the output, within the Capture's limit.
func (c *Capture) String() string { return c.Within(c.limit) }

// Whole reports whether [Capture.String] holds all that was written.
func (c *Capture) Whole() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total <= int64(c.limit)
}

// Within returns the output if it fits in limit bytes, and otherwise its head and
// tail around a marker that counts the rest.
func (c *Capture) Within(limit int) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	limit = min(limit, c.limit)
	if c.total <= int64(limit) {
		return string(c.kept)
	}
	n := max(limit-markerRoom, 0) / 2
	head, tail := cutHead(c.kept, n), cutTail(c.kept, n)
	return fmt.Sprintf("%s"+marker+"%s", head, c.total-int64(len(head)+len(tail)), tail)
}

// cutHead returns at most the first n bytes of a longer text.
func cutHead(text []byte, n int) []byte {
	from := n - min(nearby, n/2)
	for _, chars := range breaks {
		if i := bytes.LastIndexAny(text[from:n], chars); i >= 0 {
			return text[:from+i]
		}
	}
	for n > from && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

// cutTail returns at most the last n bytes of a longer text.
func cutTail(text []byte, n int) []byte {
	tail := text[len(text)-n:]
	near := tail[:min(nearby, n/2)]
	for _, chars := range breaks {
		if i := bytes.IndexAny(near, chars); i >= 0 {
			return tail[i+1:]
		}
	}
	return tail[max(slices.IndexFunc(near, utf8.RuneStart), 0):]
}
