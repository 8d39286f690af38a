package cli

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A progress shows a run as it goes. Finished work becomes lines on stderr. On a
// terminal, text streams too, and a live tree of what is in flight stays below.
type progress struct {
	err         *output
	text        *output // where the model's text streams, if anywhere
	stdout      bool    // that is stdout
	run, prefix string
	interrupted context.Context

	mu       sync.Mutex
	pos      int64
	root     *flight
	flights  map[string]*flight
	active   []*flight // the children that are running
	usage    journal.Totals
	streamed strings.Builder // of the reply in progress
	last     string          // the latest complete reply
	midLine  bool
	drawn    int // lines of the live tree on the screen
	redraw   *time.Timer
	began    time.Time
}

func (a *app) newProgress(interrupted context.Context, s agentos.Status, crowd bool) *progress {
	p := &progress{err: a.err, run: s.ID, interrupted: interrupted, pos: s.Pos, usage: s.Usage, began: time.Now(), flights: map[string]*flight{}}
	for _, t := range append([]agentos.Status{s}, s.Children...) {
		f := p.flight(t.ID)
		f.Task = t.Task
		for _, r := range t.Requests {
			f.calls = append(f.calls, flyingCall{Call: model.Call{ID: r.Call, Name: r.Tool, Args: r.Args}})
		}
	}
	p.root = p.flight(s.ID)
	switch {
	case crowd:
		p.prefix = s.ID + " "
	case !a.err.terminal:
		if !s.State.Ended() {
			a.err.printf("%s: %s\n", s.ID, view.Line(s.Name, 60))
		}
	case a.out.terminal && !a.json:
		p.text, p.stdout = a.out, true
	default:
		p.text = a.err
	}
	return p
}

// maxMissed is how many of the events from before it attached a client shows.
const maxMissed = 1000

// catchUp starts again from a run's first event, and shows what has happened since a person last answered it.
func (p *progress) catchUp(events iter.Seq2[journal.Event, error]) error {
	p.root, p.usage = &flight{}, journal.Totals{}
	p.flights = map[string]*flight{p.run: p.root}
	var missed []journal.Event
	for e, err := range events {
		if err != nil {
			return err
		} else if e.Pos == 0 { // streaming text comes again to whoever follows
			continue
		}
		missed = append(missed, e)
		_, answered := e.Data.(journal.ApprovalAnswered)
		for len(missed) > maxMissed || answered && len(missed) > 0 {
			p.note(missed[0])
			missed = missed[1:]
		}
	}
	for _, e := range missed {
		p.show(e)
	}
	return nil
}

// printed reports whether an answer has already streamed to stdout.
func (p *progress) printed(answer string) bool { return p.stdout && p.last == answer }

func (p *progress) show(e journal.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.flight(e.Task)
	if _, delta := e.Data.(journal.ModelDelta); delta && f != p.root {
		return
	}
	news := p.note(e)
	if f == p.root && !f.Workflow {
		p.erase()
		p.speak(e)
	}
	for _, text := range news {
		p.erase()
		p.println(text)
	}
	if p.drawn == 0 {
		p.draw()
	}
}

// note takes an event in, and returns the lines that it deserves.
func (p *progress) note(e journal.Event) []string {
	f := p.flight(e.Task)
	if e.Pos != 0 {
		p.pos = e.Pos
		_ = f.Apply(e) // the store has admitted it
	}
	if spend, ok := journal.Spent(e.Data); ok {
		p.usage = p.usage.Plus(spend.Totals())
	}
	if i := slices.Index(p.active, f); i >= 0 && f.State != journal.Running {
		p.active = slices.Delete(p.active, i, i+1)
	} else if i < 0 && f.State == journal.Running && f != p.root && p.text != nil {
		p.active = append(p.active, f)
	}
	return f.news(p.err, e)
}

func (p *progress) flight(id string) *flight {
	if p.flights[id] == nil {
		p.flights[id] = &flight{}
	}
	return p.flights[id]
}

// speak streams the model's text.
func (p *progress) speak(e journal.Event) {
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
	}
}

func (p *progress) stream(text string) {
	p.streamed.WriteString(text)
	if p.text != nil && text != "" {
		p.text.printf("%s", view.Plain(text))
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
	doing := p.root.Reason
	switch {
	case p.interrupted.Err() != nil:
		doing = "stops once its critical call has ended; Ctrl-C again kills it"
	case time.Until(p.root.Until) > 0:
		doing = "goes on in " + view.Span(time.Until(p.root.Until))
	}
	lines := []string{fmt.Sprintf("%s %s %s %s", p.err.paint(cyan, string(spinner[int(elapsed/frame)%len(spinner)])),
		view.Line(p.root.Name, 40), view.Line(doing, 80), p.err.paint(dim, "· "+view.Spent(p.usage)+" · "+view.Span(elapsed)))}
	_, rows := p.err.size()
	for _, c := range p.root.calls {
		if !c.began.IsZero() && len(lines) < rows-2 {
			lines = append(lines, "  └ "+callLabel(p.err, c.Call)+p.err.paint(dim, " · "+view.Span(time.Since(c.began))))
		}
	}
	for _, f := range p.active[:max(0, min(len(p.active), rows-2-len(lines)))] {
		lines = append(lines, "  └ "+view.Line(f.For, 64)+" "+p.err.paint(dim, view.Line(f.Reason, 80)))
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
