package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/model"
)

// A talk is what a worker keeps between model calls, to save work. None of it is
// state: a new worker starts without it.
type talk struct {
	name  string // what the chain was looked up by
	chain []*partner
	// history is the kernel's as drivers take it, with files and with legal tool names.
	history      []model.Message
	prompt       *model.Prompt
	promptTokens int
	edition      int
}

// A partner is one model of a chain.
type partner struct {
	model.Model
	resource     scheduler.Resource
	conversation model.Conversation
	maxOutput    int  // of that conversation
	instant      bool // its last reply came within linger

	// tried is set once it has failed in this round over the chain, and back is
	// then when it may be asked again.
	tried bool
	back  time.Time
	// hopeless is set once it has failed in a way that waiting does not mend.
	hopeless bool
}

// renew starts over if the request has changed other than at its end.
func (w *worker) renew() {
	t := &w.talk
	if t.prompt != nil && t.edition == w.kernel.Edition {
		return
	}
	prompt := w.kernel.Prompt(w.program)
	prompt.System = w.binding.Expand(prompt.System)
	for i := range prompt.Tools {
		prompt.Tools[i].Description = w.binding.Expand(prompt.Tools[i].Description)
	}
	t.history, t.prompt, t.promptTokens, t.edition = nil, &prompt, paging.EstimatePrompt(prompt), w.kernel.Edition
	for _, p := range t.chain {
		p.conversation = nil
	}
}

// converse returns a model's conversation, and the history for its next call.
func (w *worker) converse(p *partner, maxOutput int) (model.Conversation, []model.Message, error) {
	t := &w.talk
	w.renew()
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
	if p.conversation == nil || p.maxOutput != maxOutput {
		prompt := *t.prompt
		if prompt.MaxOutput = maxOutput; p.Info().Outside { // it passes the text on in a call, which is recorded
			prompt.System = w.clean(prompt.System)
		}
		p.conversation, p.maxOutput = p.Open(prompt), maxOutput
	}
	return p.conversation, t.history, nil
}
