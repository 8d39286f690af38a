package mcp

import (
	"strings"
	"sync"

	"github.com/agentos/agentos/internal/process"
)

// maxNoise is how much is kept of each output stream.
const maxNoise = 16 << 10

// noise is what a server prints outside the protocol.
type noise struct {
	mu   sync.Mutex
	kept *process.Capture
}

func (n *noise) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.kept == nil {
		n.kept = process.NewCapture(maxNoise)
	}
	return n.kept.Write(p)
}

func (n *noise) quote(stream string, limit int) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.kept == nil {
		return ""
	}
	return stream + ": " + strings.TrimSpace(n.kept.Within(limit)) + "\n"
}

func (l *link) printed(limit int) string {
	return strings.TrimSpace(l.stdout.quote("stdout", limit) + l.stderr.quote("stderr", limit))
}

// within keeps the two ends of a text that is over the limit.
func within(text string, limit int) string {
	kept := process.NewCapture(limit)
	_, _ = kept.Write([]byte(text))
	return kept.String()
}
