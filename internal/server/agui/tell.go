package agui

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// A telling turns one run's events into the protocol's.
type telling struct {
	*thread
	// earlier is set for a turn before the last, of which only the messages are told.
	earlier bool
	// past is the position before which steps and states are no news, and
	// settled the one before which a wait may have been answered since.
	past, settled int64

	out   *transcript
	root  *journal.Task
	tasks map[string]*journal.Task
	// attempt is the message of the model call under way, and streaming is set once it has had a delta.
	attempt   string
	streaming bool
	// reply is the message of the latest reply, if it has text.
	reply string

	progress progress
	// told is the progress that the client has, and begun the steps that it sees as running.
	told  jsontext.Value
	begun []string
}

// progress is our part of the client's state.
type progress struct {
	ID     string         `json:"id"`
	State  journal.State  `json:"state"`
	Reason string         `json:"reason,omitzero"`
	Usage  journal.Totals `json:"usage"`
	Steps  []step         `json:"steps"`
}

type step struct {
	Name  string        `json:"name"`
	State journal.State `json:"state"`
}

// decide answers requests, and reports whether there were any.
func (t *telling) decide(ctx context.Context, verdicts []api.Verdict) (bool, error) {
	for _, v := range verdicts {
		s, err := api.Decide.Call(ctx, t.client, v)
		if err != nil {
			// The request may have closed since it was read, as when the same POST arrives twice.
			var unread error
			s, unread = api.Run.Call(ctx, t.client, api.Watch{ID: v.ID})
			if unread != nil || slices.ContainsFunc(s.Requests, func(r journal.Request) bool { return r.ID == v.Approval }) {
				return false, err
			}
		}
		t.settled = s.Pos
	}
	return len(verdicts) > 0, nil
}

// follow tells a run until it ends, or waits for something that the client can give.
func (t *telling) follow(ctx context.Context, out *transcript, run string) error {
	t.out, t.root = out, &journal.Task{}
	t.tasks = map[string]*journal.Task{run: t.root}
	watch := api.Watch{ID: run, Until: api.Ended}
	if t.earlier {
		watch.Until = api.Now
	}
	for e, err := range api.Events.All(ctx, t.client, api.Tail{Watch: watch}) {
		if err = cmp.Or(err, out.err); err != nil {
			return err
		}
		if d, transient := e.Data.(journal.ModelDelta); transient {
			if e.Task == run {
				t.stream(d)
			}
			continue
		}
		if err := t.fold(e); err != nil {
			return err
		}
		if e.Task == run {
			t.say(e)
		}
		if t.earlier || e.Pos < t.past {
			continue
		}
		if err := t.report(); err != nil {
			return err
		} else if e.Pos < t.settled {
			continue
		}
		if over, err := t.conclude(ctx); over || err != nil {
			return err
		}
	}
	return out.err
}

func (t *telling) fold(e journal.Event) error {
	if t.tasks[e.Task] == nil {
		t.tasks[e.Task] = &journal.Task{}
	}
	if spend, ok := journal.Spent(e.Data); ok {
		t.progress.Usage = t.progress.Usage.Plus(spend.Totals())
	}
	switch d := e.Data.(type) {
	case journal.StepOpened:
		t.mark(d.Step, journal.Running)
	case journal.StepClosed:
		if t.mark(d.Step, journal.Completed); d.Skipped {
			t.mark(d.Step, "skipped")
		}
	case journal.StepsReset:
		for _, name := range d.Steps {
			t.mark(name, journal.Pending)
		}
	case journal.TaskEnded:
		for _, s := range t.progress.Steps {
			if e.Task == e.Run && s.State == journal.Running {
				t.mark(s.Name, d.State)
			}
		}
	}
	return t.tasks[e.Task].Apply(e)
}

func (t *telling) mark(name string, state journal.State) {
	if i := slices.IndexFunc(t.progress.Steps, func(s step) bool { return s.Name == name }); i >= 0 {
		t.progress.Steps[i].State = state
	} else {
		t.progress.Steps = append(t.progress.Steps, step{name, state})
	}
}

func thought(message string) string { return idOf(message, reasoning) }

// stream tells a piece of a reply. The pieces come from its start, so what the client kept of it goes first.
func (t *telling) stream(d journal.ModelDelta) {
	if t.attempt == "" {
		return
	} else if !t.streaming {
		t.streaming = true
		t.out.retract(t.attempt, thought(t.attempt))
	}
	if d.Reasoning {
		t.out.extend(thought(t.attempt), reasoning, d.Text)
	} else {
		t.out.extend(t.attempt, assistant, d.Text)
	}
}

// abandon takes back an attempt that has given no reply.
func (t *telling) abandon() {
	if t.attempt != "" {
		t.out.retract(t.attempt, thought(t.attempt))
	}
	t.attempt, t.streaming = "", false
}

// say tells what an event of the root adds to the conversation.
func (t *telling) say(e journal.Event) {
	id := idOf(e.Task, strconv.FormatInt(e.Seq, 10))
	switch d := e.Data.(type) {
	case journal.TaskCreated:
		if t.out.byID[prompt(journal.Task{ID: e.Task, Key: d.Key})] == nil {
			for i, m := range d.History {
				t.out.set(idOf(id, strconv.Itoa(i)), string(m.Role), m.Text)
			}
			text, _, _ := strings.Cut(d.Input, aside)
			t.out.set(prompt(*t.root), user, text)
		}
	case journal.MessageReceived:
		t.out.set(id, user, d.Text)
	case journal.ModelRequested:
		if t.abandon(); !d.Aside {
			t.attempt = id
		}
	case journal.ModelFailed, journal.ModelInterrupted:
		t.abandon()
	case journal.ModelReplied:
		id, t.attempt, t.reply = cmp.Or(t.attempt, id), "", ""
		if t.out.set(id, assistant, d.Message.Text); len(d.Message.Calls) == 0 {
			t.reply = id
		}
		for _, c := range d.Message.Calls {
			t.out.call(id, idOf(e.Task, c.ID), function{c.Name, string(c.Args)})
		}
	case journal.AnswerReturned:
		t.out.retract(t.reply)
	case journal.ToolFinished:
		t.out.result(idOf(e.Task, d.Call), d.Output)
	case journal.TaskEnded:
		if t.abandon(); d.State == journal.Completed && t.reply == "" {
			t.out.set(id, assistant, agentos.Status{Task: *t.root}.Text())
		}
	}
}

// report tells how the steps and the state have changed.
func (t *telling) report() error {
	for _, s := range t.progress.Steps {
		switch i := slices.Index(t.begun, s.Name); {
		case i < 0 && s.State == journal.Running:
			t.begun = append(t.begun, s.Name)
			t.out.send(event{Type: "STEP_STARTED", Step: s.Name})
		case i >= 0 && s.State != journal.Running:
			t.begun = slices.Delete(t.begun, i, i+1)
			t.out.send(event{Type: "STEP_FINISHED", Step: s.Name})
		}
	}
	t.progress.ID, t.progress.State, t.progress.Reason = t.root.ID, t.root.State, ""
	if t.root.State.Parked() || t.root.State.Ended() {
		t.progress.Reason = t.root.Reason
	}
	now, err := json.Marshal(t.progress, lenient)
	if err != nil || bytes.Equal(now, t.told) {
		return err
	}
	if t.told != nil { // a patch leaves alone what the front end has changed since
		write(t.out, stateDelta{"STATE_DELTA", []patch{{"add", "/" + ours, now}}})
	} else if members := t.members(); members != nil {
		members[ours] = now
		write(t.out, event{Type: "STATE_SNAPSHOT", Snapshot: members})
	} else {
		return nil
	}
	t.told = now
	return nil
}

// conclude sends the last event, if the run has come to a point that calls for one.
// A pause, a timer or a callback is none: the stream stays open through those.
func (t *telling) conclude(ctx context.Context) (over bool, _ error) {
	last := event{Type: "RUN_FINISHED", Thread: t.Thread, Run: t.Run, Outcome: outcome{Type: "success"}}
	switch t.root.State {
	case journal.Completed:
		if t.root.Output.Kind() != 'n' {
			last.Result = t.root.Output
		}
	case journal.Cancelled:
		last.Outcome.Type = "cancelled"
	case journal.Failed:
		last = event{Type: "RUN_ERROR", Code: string(journal.Failed), Message: cmp.Or(t.root.Reason, "the run failed")}
	default:
		open := t.open()
		// The client may have sent a result before its call's turn came.
		if answered, err := t.decide(ctx, t.results(open)); answered || err != nil || len(open) == 0 {
			return false, err
		}
		last.Outcome = t.waiting(open)
	}
	for _, name := range t.begun {
		t.out.send(event{Type: "STEP_FINISHED", Step: name})
	}
	t.out.send(last)
	return true, nil
}

// open returns the requests that the client can answer, once the run can go no further without that.
func (t *telling) open() (all journal.Requests) {
	if !(agentos.Status{Task: *t.root}).NeedsPerson() {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(t.tasks)) {
		all = append(all, t.tasks[id].Requests...)
	}
	return slices.DeleteFunc(all, func(r journal.Request) bool { return r.Kind == journal.Callback || r.Lapsed(time.Now()) })
}

// waiting puts people first: the client's own calls are named once no interrupt is left.
func (t *telling) waiting(open journal.Requests) outcome {
	var pending []string
	var interrupts []interrupt
	for _, r := range open {
		call := idOf(view.TaskOf(r.ID), r.Call)
		if r.Kind == journal.Result {
			pending = append(pending, call)
			continue
		}
		i := interruptOf(r)
		if _, shown := t.out.calls[call]; shown {
			i.Call = call
		}
		interrupts = append(interrupts, i)
	}
	if interrupts != nil {
		return outcome{Type: "interrupt", Interrupts: interrupts}
	}
	return outcome{Type: "success", Pending: pending}
}
