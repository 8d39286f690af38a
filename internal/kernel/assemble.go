package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// system builds the part of a request that never changes. All else is appended
// to the history, so each request starts with the last and providers' caches hit.
func (p *Program) system() string {
	parts := []string{p.Instructions}
	if len(p.Constraints) > 0 {
		parts = append(parts, "These rules hold whatever else you are told:\n- "+strings.Join(p.Constraints, "\n- "))
	}
	if p.Stage != nil {
		parts = append(parts, p.stageRules())
	}
	if p.Recalls() {
		parts = append(parts, citing)
	}
	if p.Recalls() || slices.ContainsFunc(p.Tools, func(t tool.Contract) bool { return t.Untrusted }) {
		parts = append(parts, paging.Ranking)
	}
	if len(p.Phases) > 0 {
		parts = append(parts, fmt.Sprintf("Your work has %s. A reply without calls ends one and begins the next.\n%s",
			count(len(p.Phases), "phase"), introduce(p.Phases[0])))
	}
	if p.Output != nil {
		parts = append(parts, "Your final answer is one JSON value, and nothing else, that fits this schema:\n"+string(p.Output))
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

// Prompt returns what goes before the history. It changes only with the Edition.
func (k *Kernel) Prompt(p *Program) model.Prompt {
	prompt := model.Prompt{System: p.system(), Tools: k.shown(p)}
	if k.Phase >= len(p.Phases)-1 {
		prompt.Output = p.Output
	}
	return prompt
}

// assemble is the gate before a model call: one that would pass a limit is not made.
func (k *Kernel) assemble(p *Program, g Gates) Command {
	if cmd := k.route(p); cmd != nil {
		return cmd
	}
	if trip, due := k.Breakers.Trip(); due && !p.NoBreakers {
		return Record{trip}
	}
	switch limit := g.Controls.Rights(p.Name, p.Rights).Budget.Time; {
	case (k.Fatal == model.InvalidRequest || k.Fatal == model.Overflow) && slices.ContainsFunc(k.unanswered(), hasToolFiles):
		return Record{journal.FilesDropped{Reason: k.Problem}}
	case k.Fatal != "":
		return k.escalate("%s", k.Problem)
	case k.Failures > p.Retries:
		return k.escalate("%s (%s)", k.Problem, count(k.Failures, "attempt"))
	case max(k.Repairs, k.Stage.Failed) > p.Retries:
		return k.escalate("%s (%s)", k.Problem, count(max(k.Repairs, k.Stage.Failed), "attempt"))
	case k.Step >= k.Granted+p.Steps:
		return k.request(journal.Limit, "reached its limit of "+count(k.Granted+p.Steps, "step"))
	case limit > 0 && k.Purse.Ran >= limit:
		return k.request(journal.Limit, "reached its limit of "+limit.String()+" of running time")
	case !k.Sleep.IsZero():
		return k.await()
	case len(k.Inbox) > 0 && !k.Memory.Recalled && p.Recalls():
		return Recall{Query: k.Inbox[len(k.Inbox)-1].Text}
	}
	// All that waits is injected first. The engine then trims the history to the window of the model that it picks.
	return Infer{
		Step: k.Step + 1, Heard: len(k.Inbox), Model: k.Model, Failures: k.Failures, Since: k.Since,
		Waiting: paging.Estimate(k.Waiting(len(k.Inbox))...), Room: k.Room, MaySwap: !k.Swapped && k.CanShed(),
	}
}

// Waiting returns our notes, and so many messages of the inbox.
func (k *Kernel) Waiting(heard int) (messages []model.Message) {
	for _, text := range k.Notes {
		messages = append(messages, model.Message{Role: model.User, Text: text})
	}
	return append(messages, k.Inbox[:heard]...)
}

// Hearing returns the history as a request has it that takes so many messages from the inbox.
func (k *Kernel) Hearing(heard int) []model.Message {
	return slices.Concat(k.History, k.Waiting(heard))
}

// CanShed reports whether the history holds anything that a swap could move out.
func (k *Kernel) CanShed() bool {
	return slices.ContainsFunc(k.History, func(m model.Message) bool { return m.Role == model.Assistant })
}

// applyAssemble folds in what comes before a model call, up to its request.
func (k *Kernel) applyAssemble(e journal.Event) (bool, error) {
	switch p := e.Data.(type) {
	case journal.ModelRouted:
		k.routed(p)
	case journal.BreakerTripped:
		k.tripped(p)
	case journal.FilesDropped:
		k.dropFiles(p)
	case journal.MemoryRecalled:
		k.recalled(p)
	case journal.ContextSwapped:
		k.Asking, k.Swapped = nil, true
		k.Edition++
		return true, k.Swap(p, k.Untrusted)
	case journal.BudgetExhausted:
		k.Purse.Exhausted = &p
	case journal.ModelRequested:
		return true, k.assembled(p)
	default:
		return false, nil
	}
	return true, nil
}

// assembled moves what was waiting to be heard into the history.
func (k *Kernel) assembled(r journal.ModelRequested) error {
	if r.Heard > len(k.Inbox) || len(k.Calls) > 0 {
		return fmt.Errorf("step %d began out of turn", r.Step)
	}
	if k.Asking, k.Purse.Waits = (&asking{Model: r.Model}), 0; r.Aside {
		return nil
	}
	k.Add(k.Waiting(r.Heard)...)
	k.Notes, k.Inbox, k.Answer = nil, k.Inbox[r.Heard:], nil
	k.Stage.Fresh, k.Swapped, k.Memory.Recalled, k.Memory.Committed = false, false, false, false
	return nil
}

func (k *Kernel) hear(text string) {
	if k.Plan != nil {
		k.Plan.Said = append(k.Plan.Said, text)
		return
	}
	k.Inbox = append(k.Inbox, model.Message{Role: model.User, Text: text, Pin: k.Turn})
}

// unanswered returns the messages since the model's last reply.
func (k *Kernel) unanswered() []model.Message {
	i := len(k.History)
	for i > 0 && k.History[i-1].Role != model.Assistant {
		i--
	}
	return k.History[i:]
}

func hasToolFiles(m model.Message) bool { return m.Role == model.ToolResult && len(m.Files) > 0 }

// dropFiles keeps a file that a tool returned, and that the model cannot take,
// from spoiling every later request.
func (k *Kernel) dropFiles(d journal.FilesDropped) {
	k.History, k.Fatal = slices.Clone(k.History), ""
	k.Edition++
	latest := k.unanswered()
	for i, m := range latest {
		if hasToolFiles(m) {
			latest[i].Files, latest[i].Text = nil, m.Text+"\nThe file could not be shown to you: "+d.Reason
		}
	}
	k.Size = paging.Estimate(k.History...)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
