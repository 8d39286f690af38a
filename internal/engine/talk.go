package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A talk is what a worker keeps between model calls, to save work. None of it is
// state: a new worker starts without it.
type talk struct {
	name  string // what the chain was looked up by
	chain []*partner
	// history is the kernel's as drivers take it, with files and with legal tool names.
	history []model.Message
	edition int
}

// A partner is one model of a chain.
type partner struct {
	model.Model
	resource     scheduler.Resource
	conversation model.Conversation
	instant      bool // its last reply came within linger

	// tried is set once it has failed in this round over the chain, and back is
	// then when it may be asked again.
	tried bool
	back  time.Time
	// hopeless is set once it has failed in a way that waiting does not mend.
	hopeless bool
}

// converse returns a model's conversation, and the history for its next call.
func (w *worker) converse(p *partner) (model.Conversation, []model.Message, error) {
	t := &w.talk
	if t.edition != w.kernel.Edition {
		t.history, t.edition = nil, w.kernel.Edition
		for _, other := range t.chain {
			other.conversation = nil
		}
	}
	for _, m := range w.kernel.History[len(t.history):] {
		m.Calls, m.Files = slices.Clone(m.Calls), slices.Clone(m.Files)
		for i := range m.Calls {
			m.Calls[i].Name = model.ToolName(m.Calls[i].Name)
		}
		for i := range m.Files {
			var err error
			if m.Files[i].Data, err = w.blob(m.Files[i].Blob); err != nil {
				return nil, nil, fmt.Errorf("read %s: %w", m.Files[i].Name, err)
			}
		}
		t.history = append(t.history, m)
	}
	if p.conversation == nil {
		prompt := w.kernel.Prompt(w.program)
		prompt.System = w.binding.Expand(prompt.System)
		for i := range prompt.Tools {
			prompt.Tools[i].Description = w.binding.Expand(prompt.Tools[i].Description)
		}
		p.conversation = p.Open(prompt)
	}
	return p.conversation, t.history, nil
}

// blob reads a blob, which may not be stored yet.
func (w *worker) blob(hash string) ([]byte, error) { return w.readBlob(w.blobs, hash) }

func (e *Engine) readBlob(noted []journal.Blob, hash string) ([]byte, error) {
	if i := slices.IndexFunc(noted, func(b journal.Blob) bool { return b.Hash == hash }); i >= 0 {
		return noted[i].Data, nil
	}
	return e.store.Blob(context.Background(), hash)
}
