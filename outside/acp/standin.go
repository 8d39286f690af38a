package acp

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

const (
	// maxFailures is how often the program may fail before a person has to speak.
	maxFailures = 3
	// The most bytes of the story in a call of work, and in a critical call, which people read and of which there are many.
	maxStory, maxShortStory = 1 << 20, 32 << 10
)

type standIn struct{ name string }

func (s standIn) Info() model.Info { return model.Info{Name: "acp/" + s.name, Outside: true} }

func (s standIn) Open(p model.Prompt) model.Conversation {
	return &reader{name: s.name, system: p.System}
}

// A reader is a fold over the history, so it says the same after any restart.
type reader struct {
	name, system string
	seen         int

	session  string
	billed   float64  // of that session's cost
	story    []string // what the program has been told, has asked for and has answered
	unsaid   []string // what it has yet to be told
	putBack  string   // changes that the stage refused
	scolded  bool     // it has heard of such changes since anyone last spoke
	failures int

	// These are about the latest call, other than for a page.
	verb   verb
	order  order
	paging bool
	long   *paging.Reading
	report *report
	result model.Message // if it is no report
	usage  *model.Usage
	usd    *float64
}

func (r *reader) Next(_ context.Context, history []model.Message, _ func(model.Delta)) (model.Reply, error) {
	for _, m := range history[r.seen:] {
		switch m.Role {
		case model.User:
			r.unsaid, r.failures, r.scolded = append(r.unsaid, m.Text), 0, false
		case model.Assistant:
			r.spoke(m)
		case model.ToolResult:
			r.returned(m)
		}
	}
	r.seen = len(history)
	message, err := r.move()
	return model.Reply{Message: message, Usage: r.usage, USD: r.usd}, err
}

func (r *reader) move() (model.Message, error) {
	o := order{request: request{Asking: r.order.Asking}}
	switch report := r.report; {
	case r.long != nil:
		return calling(tool.ReadOutput().Name, r.long)
	case len(r.unsaid) > 0:
		if o.Prompt = strings.Join(r.unsaid, "\n\n"); report != nil && report.Asks != nil {
			o.Asking = report.Asks.Asking
		}
	case r.failures >= maxFailures:
		return model.Message{}, &model.Error{Kind: model.InvalidRequest, Message: "it keeps failing, so mend the cause and revise with a message: " + r.result.Text}
	case report == nil && r.verb != work && !r.paging:
		return r.call(work, o) // refuses it
	case report == nil || report.Gone:
		o = order{Prompt: "You were interrupted. The latest news: " + r.story[len(r.story)-1] + "\nGo on with the task."}
		if report != nil && (r.verb == edit || r.order.Passed) {
			o.request, o.Passed, o.Prompt = r.order.request, true, ""
		}
	case report.Asks != nil:
		if o.request = *report.Asks; o.verb().effect() == tool.Critical {
			o.Resume = r.resume(maxShortStory)
		}
		return r.call(o.verb(), o)
	case report.Answer == nil:
		return r.call(work, order{request: r.order.request, Passed: true})
	case r.putBack != "" && !r.scolded:
		o.Prompt = r.putBack + "\nDo without them, and answer again."
	default:
		return model.Message{Text: cmp.Or(*report.Answer, "It finished without a word.")}, nil
	}
	o.Resume = r.resume(maxStory)
	return r.call(work, o)
}

func (r *reader) tool(v verb) string { return model.ToolName(r.name + "." + string(v)) }

func (r *reader) call(v verb, o order) (model.Message, error) { return calling(r.tool(v), o) }

func calling[Args any](name string, args Args) (model.Message, error) {
	data, err := json.Marshal(args)
	return model.Message{Calls: []model.Call{{Name: name, Args: data}}}, err
}

func (r *reader) resume(limit int) *resume {
	story := strings.Join(r.story, "\n\n")
	if len(story) > limit {
		story = strings.ToValidUTF8(story[:limit/2]+"\n[…]\n"+story[len(story)-limit/2:], "")
	}
	if story != "" {
		story = "This is what has happened so far. The files hold your changes.\n\n" + story
	}
	return &resume{Session: r.session, Story: paragraphs(r.system, story)}
}

func paragraphs(a, b string) string { return strings.TrimSpace(a + "\n\n" + b) }

func (r *reader) spoke(m model.Message) {
	r.usage, r.usd = nil, nil
	if r.paging = len(m.Calls) > 0 && m.Calls[0].Name == tool.ReadOutput().Name; r.paging {
		return
	}
	for _, text := range r.unsaid {
		r.story = append(r.story, "You were told: "+text)
	}
	if r.report != nil && r.report.Answer != nil && len(r.unsaid) == 0 {
		r.scolded, r.putBack = len(m.Calls) > 0, ""
	}
	r.unsaid, r.report, r.long, r.verb, r.order = nil, nil, nil, work, order{}
	if len(m.Calls) == 0 {
		r.story = append(r.story, "You answered: "+m.Text)
		return
	}
	_ = json.Unmarshal(m.Calls[0].Args, &r.order) // another model's call is no order
	if m.Calls[0].Name != r.tool(work) {
		r.verb = r.order.verb()
	}
}

const afterRefusal = "\nThe call itself said:\n"

func (r *reader) returned(m model.Message) {
	text := m.Text
	if refusal, rest, ok := strings.Cut(text, afterRefusal); ok && m.Pin == 0 {
		r.putBack, text = refusal, rest
	}
	if long := paging.Reread(text); long != nil && m.Pin == 0 {
		r.long = long
		return
	} else if r.paging && !m.Failed && r.long != nil {
		var done bool
		if text, done = r.long.Add(text); !done {
			return
		}
	}
	r.long, r.report = nil, new(report)
	asked := fmt.Sprintf("You asked for %.200q, and ", r.order.Title)
	if json.Unmarshal([]byte(text), r.report, json.RejectUnknownMembers(true)) == nil {
		if r.reported(); r.report.Granted {
			r.story = append(r.story, asked+"that was allowed.")
		}
		return
	}
	r.report, r.result = nil, m
	switch {
	case r.verb == work || r.paging:
		r.failures++
		r.story = append(r.story, fmt.Sprintf("Your turn did not finish: %.300s", text))
	case m.Pin > 0:
		r.unsaid = append(r.unsaid, asked+"the answer is: "+text)
	default:
		r.story = append(r.story, fmt.Sprintf("%sthe outcome was: %.1000s", asked, text))
	}
}

func (r *reader) reported() {
	if id := r.report.Session; id != "" && id != r.session {
		r.session, r.billed = id, 0
	}
	if r.usage = r.report.Usage; r.report.USD != nil {
		total := *r.report.USD
		if total < r.billed { // a new process counts from nothing
			r.billed = 0
		}
		r.usd, r.billed = new(total-r.billed), total
	}
}
