package kernel

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// maxCalls is the most calls in one reply.
const maxCalls = 256

// asking is a model call in flight.
type asking struct {
	Model string
	Lost  bool // its worker died
}

// counted is how many tokens a model found in the request for a history that we put at Size.
type counted struct {
	Model                 string
	Edition, Size, Tokens int
}

// Accept is the gate after a model call. It returns the reply's message as the
// history will hold it, with our own call ids and tool names. A reply that is cut or malformed
// is refused whole: nothing in it is repaired or run.
func (k *Kernel) Accept(p *Program, reply model.Reply) (model.Message, *model.Error) {
	m := reply.Message
	m.Role, m.Text, m.Calls = model.Assistant, strings.ToValidUTF8(m.Text, "\uFFFD"), slices.Clone(m.Calls)
	refuse := func(kind model.ErrorKind, format string, args ...any) (model.Message, *model.Error) {
		return model.Message{}, &model.Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
	}
	empty := len(m.Calls) == 0 && strings.TrimSpace(m.Text) == ""
	switch {
	case reply.Stop == model.Refused:
		return refuse(model.Refusal, "%s", strings.TrimSpace("the model declined to answer. "+m.Text))
	case reply.Stop == model.Length && len(m.Calls) > 0:
		return refuse(model.BadToolCall, "the output limit cut the reply off in a call of %s", m.Calls[len(m.Calls)-1].Name)
	case reply.Stop == model.Length && empty:
		return refuse(model.EmptyReply, "the output limit was reached before the reply began")
	case empty:
		return refuse(model.EmptyReply, "the reply was empty")
	case len(m.Calls) > maxCalls:
		return refuse(model.BadToolCall, "the reply had %d calls, and the limit is %d", len(m.Calls), maxCalls)
	}
	for i, c := range m.Calls {
		var err error
		if m.Calls[i], err = p.accept("c"+strconv.Itoa(k.CallIDs+i+1), c.Name, c.Args); err != nil {
			return refuse(model.BadToolCall, "%v", err)
		}
		m.Calls[i].ProviderID = c.ProviderID
	}
	return m, nil
}

// accept returns a call as the journal holds it.
func (p *Program) accept(id, name string, args jsontext.Value) (model.Call, error) {
	c := model.Call{ID: id, Name: strings.ToValidUTF8(cmp.Or(p.names[name], name), "\uFFFD"), Args: bytes.Clone(bytes.TrimSpace(args))}
	if len(c.Args) == 0 || string(c.Args) == "null" {
		c.Args = jsontext.Value("{}")
	}
	// Format also refuses a repeated name, which the policy and the tool might read differently.
	if err := c.Args.Format(); err != nil || c.Args.Kind() != '{' {
		return c, fmt.Errorf("the arguments of %s were not one valid JSON object", c.Name)
	}
	return c, nil
}

// applyInfer folds in how a model call ended.
func (k *Kernel) applyInfer(e journal.Event) (bool, error) {
	switch p := e.Data.(type) {
	case journal.ModelReplied:
		k.replied(p)
	case journal.ModelFailed:
		k.failed(p, e.Time)
	case journal.ModelInterrupted:
		k.Asking = nil
	default:
		return false, nil
	}
	return true, nil
}

func (k *Kernel) replied(r journal.ModelReplied) {
	k.Step++
	k.Asking, k.Failures, k.Claims, k.Since = nil, 0, 0, time.Time{}
	k.Author, k.Counted = r.Spend.Model, counted{}
	before := k.Size
	k.Add(r.Message)
	if u := r.Spend.Usage; u != nil && int(u.Input) >= before/2 {
		k.Counted = counted{r.Spend.Model, k.Edition, before, int(u.Input)}
		if r.Message.Native != nil { // reasoning goes back in a form whose size says little
			k.Counted.Tokens += int(u.Output)
		}
	}
	k.Measure(r.Spend.Usage)
	k.CallIDs += len(r.Message.Calls)
	for _, c := range r.Message.Calls {
		k.Calls = append(k.Calls, call{Call: c})
	}
	if len(k.Calls) == 0 {
		k.Answer = &answer{Text: k.Partial + r.Message.Text, Cut: r.Stop == model.Length}
	}
	k.Partial = ""
}

func (k *Kernel) failed(f journal.ModelFailed, at time.Time) {
	k.Asking, k.Claims = nil, 0
	k.Since = cmp.Or(k.Since, at)
	switch f.Then {
	case journal.Retry:
		k.Failures++
	case journal.MakeRoom:
		k.Room = f.Room
		k.Failures++
	case journal.GiveUp:
		k.Fatal = f.Kind
	}
	k.Problem = fmt.Sprintf("model %s failed: %s", f.Model, f.Error)
	if f.Backoff > 0 {
		k.Sleep, k.Delay = at.Add(f.Backoff), k.Problem
	}
	if f.Kind == model.BadToolCall || f.Kind == model.EmptyReply {
		k.Notes = append(k.Notes, fmt.Sprintf("Your last reply was dropped, and nothing in it ran: %s. Try again.", f.Error))
	}
}
