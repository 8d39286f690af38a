package memory_test

import (
	"testing"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/knowledgetest"
	"github.com/agentos/agentos/knowledge/memory"
)

func TestStore(t *testing.T) {
	knowledgetest.Run(t, func(*testing.T) func() (knowledge.Store, error) {
		s := memory.New()
		return func() (knowledge.Store, error) { return s, nil }
	})
}
