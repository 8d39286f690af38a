package a2a

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

type standIn struct{ Config }

// Info gives a window that no history fills, since the history is the stand-in's only memory.
func (s standIn) Info() model.Info {
	return model.Info{Name: "a2a/" + s.Name, Window: 1 << 30, Outside: true}
}

func (s standIn) Open(p model.Prompt) model.Conversation {
	return &exchange{Config: s.Config, instructions: strings.TrimSpace(strings.Replace(p.System, paging.Ranking, "", 1))}
}

// An exchange is a fold over a history.
type exchange struct {
	Config
	instructions string
	seen         int
	// called is set if this very exchange made the latest call. It reports such a call's failure.
	// A later one has been told by a person to try again, or follows a crash, and makes the call again.
	called bool

	unsent  []string
	call    string // the latest
	letter  letter // the latest
	report  report // the latest
	problem string // with the latest call
	reading *paging.Reading
}

func (x *exchange) sending() bool { return x.call == model.ToolName(x.sendTool()) }

func (x *exchange) apply(m model.Message) {
	switch {
	case m.Role == model.User:
		x.unsent = append(x.unsent, m.Text)
	case m.Role == model.ToolResult:
		x.result(m)
	case len(m.Calls) == 0:
		x.call, x.report = "", report{}
	default:
		if x.call, x.problem = m.Calls[0].Name, ""; x.sending() {
			x.unsent, x.letter, x.report = nil, letter{}, report{}
			_ = json.Unmarshal(m.Calls[0].Args, &x.letter) // it wrote them itself
		}
	}
}

func (x *exchange) result(m model.Message) {
	text, untrusted := paging.Release(m.Text)
	switch long := paging.Reread(text); {
	case m.Failed:
		x.problem, x.reading = cmp.Or(text, "it gave no reason"), nil
	case x.call == tool.AskUser().Name:
		x.unsent = append(x.unsent, text)
	case x.call == tool.ReadOutput().Name && x.reading != nil:
		if whole, done := x.reading.Add(m.Text); done {
			x.adopt(whole)
		}
	case long != nil:
		x.reading = long
	case untrusted:
		x.adopt(text)
	} // otherwise a probe or a person says that the message was sent
}

func (x *exchange) adopt(text string) {
	x.reading, x.report = nil, report{}
	if err := json.Unmarshal([]byte(text), &x.report); err != nil {
		x.problem = "its report cannot be read: " + err.Error()
	}
	x.letter.Context, x.letter.Task = cmp.Or(x.report.Context, x.letter.Context), x.report.Task
}

func (x *exchange) Next(ctx context.Context, history []model.Message, stream func(model.Delta)) (model.Reply, error) {
	var warnings []string
	for _, m := range history[x.seen:] {
		if x.apply(m); len(m.Files) > 0 {
			warnings = []string{"attached files are not passed on to the remote agent " + x.Name}
		}
	}
	x.seen = len(history)
	m, err := x.move(tool.Caller(ctx))
	if x.called = err == nil; m.Text != "" {
		stream(model.Delta{Text: m.Text})
	}
	return model.Reply{Message: m, Warnings: warnings}, err
}

// move returns what a task does next.
func (x *exchange) move(task string) (model.Message, error) {
	state, news := x.report.State, len(x.unsent) > 0
	stopped := x.problem != "" || resting(state) && state != a2a.TaskStateInputRequired
	switch {
	case x.reading != nil:
		return calling(tool.ReadOutput().Name, x.reading)
	case x.call == "" || news && (stopped || x.call == tool.AskUser().Name):
		return calling(x.sendTool(), x.compose(task))
	case x.problem != "" && x.called:
		return failing("%.1000s", x.problem)
	case x.problem != "" && x.sending():
		return calling(x.sendTool(), x.letter)
	case x.problem != "":
	case state == a2a.TaskStateCompleted:
		return model.Message{Text: cmp.Or(x.report.Text, "The remote agent completed its task, and said nothing.")}, nil
	case state == a2a.TaskStateInputRequired:
		return calling(tool.AskUser().Name, map[string]string{"question": cmp.Or(x.report.Text, "The remote agent needs input, and does not say what.")})
	case stopped && x.called:
		return failing("its task %.100s is %s: %.1000s (revise to send it another message)", x.report.Task,
			strings.ToLower(strings.TrimPrefix(string(state), "TASK_STATE_")), cmp.Or(x.report.Text, "it gave no reason"))
	}
	return calling(x.waitTool(), x.letter.place)
}

// compose returns the letter with all that has not been sent. One that begins a remote task carries the instructions.
func (x *exchange) compose(task string) letter {
	l := letter{place: place{Context: cmp.Or(x.letter.Context, "agentos-"+task), Message: fmt.Sprint(task, "-", x.seen)}, Text: strings.Join(x.unsent, "\n\n")}
	if x.problem != "" && x.sending() {
		l.Text = x.letter.Text + "\n\n" + l.Text
	}
	if x.problem == "" && x.call == tool.AskUser().Name {
		l.Task, l.Answers = x.report.Task, x.report.Mark
	} else {
		l.Instructions = x.instructions
	}
	return l
}

func calling[Args any](name string, args Args) (model.Message, error) {
	data, err := json.Marshal(args)
	return model.Message{Calls: []model.Call{{Name: model.ToolName(name), Args: data}}}, err
}

// failing escalates the task.
func failing(format string, args ...any) (model.Message, error) {
	return model.Message{}, &model.Error{Kind: model.Refusal, Message: fmt.Sprintf(format, args...)}
}
