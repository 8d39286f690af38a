package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A progress shows a run as it goes. Finished work becomes lines on stderr. On a
// terminal, text streams too, and a live tree of what is in flight stays below.
type progress struct {
	err         *output
	text        *output // where the model's text streams, if anywhere
	stdout      bool    // that is stdout
	prefix      string
	interrupted context.Context

	mu       sync.Mutex
	pos      int64
	task     agentos.Status // as far as the events so far say
	calls    []flyingCall
	streamed strings.Builder // of the reply in progress
	last     string          // the latest complete reply
	midLine  bool
	drawn    int // lines of the live tree on the screen
	redraw   *time.Timer
	began    time.Time
}

type flyingCall struct {
	model.Call
	began time.Time // zero until it starts
}

func (a *app) newProgress(interrupted context.Context, s agentos.Status, crowd bool) *progress {
	p := &progress{err: a.err, interrupted: interrupted, pos: s.Pos, task: s, began: time.Now()}
	for _, r := range s.Requests {
		p.calls = append(p.calls, flyingCall{Call: model.Call{ID: r.Call, Name: r.Tool, Args: r.Args}})
	}
	switch {
	case crowd:
		p.prefix = s.ID + " "
	case !a.err.terminal:
		if !s.State.Ended() {
			a.err.printf("%s: %s\n", s.ID, line(s.Name, 60))
		}
	case a.out.terminal && !a.json:
		p.text, p.stdout = a.out, true
	default:
		p.text = a.err
	}
	return p
}

// printed reports whether an answer has already streamed to stdout.
func (p *progress) printed(answer string) bool { return p.stdout && p.last == answer }

func (p *progress) show(e journal.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	if e.Pos != 0 {
		p.pos = e.Pos
		_ = p.task.Apply(e) // the store has admitted it
	}
	switch d := e.Data.(type) {
	case journal.ModelRequested:
		p.streamed.Reset()
	case journal.ModelDelta:
		if !d.Reasoning {
			p.stream(d.Text)
		}
	case journal.ModelReplied:
		if rest, ok := strings.CutPrefix(d.Message.Text, p.streamed.String()); ok {
			p.stream(rest)
			p.last = d.Message.Text
		}
		p.endLine()
		for _, warning := range d.Warnings {
			p.println(p.err.paint(yellow, "! ") + line(warning, 1000))
		}
		p.calls = p.calls[:0]
		for _, c := range d.Message.Calls {
			p.calls = append(p.calls, flyingCall{Call: c})
		}
	case journal.MemoryRecalled:
		if d.Text+d.Error != "" {
			p.println(p.err.paint(cyan, "» ") + line(summary(e), 400))
		}
	case journal.ToolYielded:
		p.calls = append(p.calls, flyingCall{Call: d.Inner})
	case journal.ToolStarted:
		p.call(d.Call, d.Tool).began = e.Time
	case journal.ToolFinished:
		c := p.call(d.Call, d.Tool)
		text := finishedCall(p.err, c.Call, d, c.began, e.Time)
		if d.Outcome == journal.OK {
			text = p.err.fit(text)
		}
		p.println(text)
		p.calls = slices.DeleteFunc(p.calls, func(c flyingCall) bool { return c.ID == d.Call })
	case journal.ModelFailed, journal.FilesDropped, journal.TaskDelayed, journal.ModelInterrupted, journal.AnswerReturned, journal.ToolInterrupted, journal.ToolProbed:
		p.println(p.err.paint(yellow, "! ") + line(summary(e), 400))
	case journal.MessageReceived, journal.ContextSwapped, journal.PhaseEntered, journal.PauseRequested, journal.CancelRequested:
		p.println(p.err.paint(cyan, "» ") + line(summary(e), 200))
	}
	p.draw()
}

func (p *progress) call(id, tool string) *flyingCall {
	i := slices.IndexFunc(p.calls, func(c flyingCall) bool { return c.ID == id })
	if i < 0 {
		i, p.calls = len(p.calls), append(p.calls, flyingCall{Call: model.Call{ID: id, Name: tool}})
	}
	return &p.calls[i]
}

// finishedCall is the line for a call that has its result.
func finishedCall(o *output, c model.Call, f journal.ToolFinished, began, ended time.Time) string {
	text := callLabel(o, c)
	if !began.IsZero() {
		text += o.paint(dim, " · "+span(ended.Sub(began)))
	}
	if f.Suspect != "" {
		text += o.paint(yellow, " · its output looks like an instruction: "+line(f.Suspect, 80))
	}
	if f.Outcome != journal.OK {
		return o.paint(red, "✗ ") + text + " · " + line(f.Output, 200)
	}
	return o.paint(green, "✓ ") + text
}

func callLabel(o *output, c model.Call) string {
	if len(c.Args) <= len("{}") {
		return line(c.Name, 64)
	}
	return line(c.Name, 64) + " " + o.paint(dim, line(string(c.Args), 60))
}

func (p *progress) stream(text string) {
	p.streamed.WriteString(text)
	if p.text != nil && text != "" {
		p.text.printf("%s", plain(text))
		p.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (p *progress) endLine() {
	if p.midLine {
		p.text.printf("\n")
		p.midLine = false
	}
}

func (p *progress) println(text string) {
	p.endLine()
	p.err.printf("%s%s\n", p.prefix, p.err.wrap(text))
}

// rest takes the live tree away, until the next event.
func (p *progress) rest() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.erase()
	p.endLine()
}

func (p *progress) erase() {
	if p.redraw != nil {
		p.redraw.Stop()
		p.redraw = nil
	}
	if p.drawn > 0 {
		p.err.printf("\r\x1b[%dA\x1b[J", p.drawn)
		p.drawn = 0
	}
}

const frame = 100 * time.Millisecond

var spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")

func (p *progress) draw() {
	if p.text == nil || p.midLine {
		return
	}
	elapsed := time.Since(p.began)
	doing := p.task.Reason
	switch {
	case p.interrupted.Err() != nil:
		doing = "stops once its critical call has ended; Ctrl-C again kills it"
	case time.Until(p.task.Until) > 0:
		doing = "goes on in " + span(time.Until(p.task.Until))
	}
	lines := []string{fmt.Sprintf("%s %s %s %s", p.err.paint(cyan, string(spinner[int(elapsed/frame)%len(spinner)])),
		line(p.task.Name, 40), line(doing, 80), p.err.paint(dim, "· "+spent(p.task.Usage)+" · "+span(elapsed)))}
	_, rows := p.err.size()
	for _, c := range p.calls {
		if !c.began.IsZero() && len(lines) < rows-2 {
			lines = append(lines, "  └ "+callLabel(p.err, c.Call)+p.err.paint(dim, " · "+span(time.Since(c.began))))
		}
	}
	p.err.printf("%s\n", p.err.fit(strings.Join(lines, "\n")))
	p.drawn = len(lines)
	var timer *time.Timer
	timer = time.AfterFunc(frame, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.redraw == timer {
			p.erase()
			p.draw()
		}
	})
	p.redraw = timer
}
