package console

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A subject is the task that a page is about: a run, or one of its children.
type subject struct {
	agentos.Status
	Root agentos.Status
}

func (c console) subject(r *http.Request) (subject, error) {
	return c.find(r.Context(), r.PathValue("id"))
}

func (c console) find(ctx context.Context, id string) (subject, error) {
	root, err := api.Run.Call(ctx, c.Client, api.Watch{ID: view.TaskOf(id)})
	task, _ := view.Child(root, id)
	return subject{task, root}, err
}

func (s subject) covers(task string) bool { return s.ID == s.Root.ID || s.ID == task }

// recorded yields the events of a run so far, from after a position.
func (c console) recorded(ctx context.Context, id string, after int64) iter.Seq2[journal.Event, error] {
	return api.Events.All(ctx, c.Client, api.Tail{Watch: api.Watch{ID: id, Until: api.Now}, After: after})
}

// created returns what a task began with, and the link to all of its input.
func (c console) created(ctx context.Context, id string) (_ journal.TaskCreated, link string, _ error) {
	for e, err := range c.recorded(ctx, id, 0) {
		if created, ok := e.Data.(journal.TaskCreated); err != nil || ok && e.Task == id {
			return created, eventLink(e), err
		}
	}
	return journal.TaskCreated{}, "", api.NotFound("the run has no such task")
}

// A pulse tells a page that its run has changed or, with Text, what a model has just written.
type pulse struct {
	Task string `json:"task"`
	Text string `json:"text,omitzero"`
	// Begins is set when the task's model starts another reply.
	Begins bool `json:"begins,omitzero"`
}

func (c console) live(w http.ResponseWriter, r *http.Request) {
	s, err := c.subject(r)
	if err != nil {
		web.Fail(w, err)
		return
	}
	// A task's text flows only to a reader that has seen its latest event.
	after := s.Pos
	for _, child := range s.Children {
		if child.State == journal.Running {
			after = min(after, child.Pos)
		}
	}
	stream := web.NewStream(w)
	defer stream.Close()
	for e, err := range api.Events.All(r.Context(), c.Client, api.Tail{Watch: api.Watch{ID: s.ID}, After: max(0, after-1)}) {
		delta, writes := e.Data.(journal.ModelDelta)
		if err != nil {
			return // the page connects again
		} else if !s.covers(e.Task) || writes && (delta.Reasoning || delta.Text == "") {
			continue
		}
		_, begins := e.Data.(journal.ModelRequested)
		data, _ := json.Marshal(pulse{e.Task, view.Plain(delta.Text), begins}) // Plain leaves valid UTF-8
		if stream.Data("", data) != nil {
			return
		}
	}
}

func (c console) event(r *http.Request) (string, error) {
	pos := number(r.PathValue("pos"))
	for e, err := range c.recorded(r.Context(), r.PathValue("id"), max(0, pos-1)) {
		if err != nil {
			return "", err
		} else if e.Pos != pos || pos == 0 {
			continue
		}
		if ended, ok := e.Data.(journal.TaskEnded); ok && ended.State == journal.Completed {
			return answerText(ended.Output), nil
		} else if created, ok := e.Data.(journal.TaskCreated); ok && created.Child != nil && created.Child.Call != nil {
			return pretty(created.Child.Call.Args), nil
		} else if ok && created.Fork != nil && created.Fork.Result != nil {
			return view.Summary(e) + "\n\nThe result at the fork: " + *created.Fork.Result, nil
		}
		return view.Summary(e), nil
	}
	return "", api.NotFound("the run has no such event")
}

func answerText(output jsontext.Value) string {
	return agentos.Status{Task: journal.Task{Output: jsontext.Value(pretty(output))}}.Text()
}

func (c console) blob(r *http.Request) (string, error) {
	file, err := api.Blob.Call(r.Context(), c.Client, api.Hash{Hash: r.PathValue("hash")})
	return string(file.Data), err
}

type gateList struct {
	subject
	Decisions []agentos.Explanation
	Next      string
}

// gates explains a page of decisions or, with seq, the one that an event records.
func (c console) gates(r *http.Request) (list gateList, err error) {
	if list.subject, err = c.subject(r); err != nil {
		return list, err
	}
	seq, from, n := number(r.FormValue("seq")), number(r.FormValue("cursor")), int64(0)
	for x, err := range api.Decisions.All(r.Context(), c.Client, api.ID{ID: list.ID}) {
		if err != nil {
			return list, err
		} else if !list.covers(x.Task) || seq != 0 && (x.Seq != seq || x.Task != list.ID) {
			continue
		}
		if n++; n > from+rows {
			list.Next = fmt.Sprint(from + rows)
			break
		} else if n > from {
			list.Decisions = append(list.Decisions, x)
		}
	}
	return list, nil
}

type sight struct {
	subject
	Saw      agentos.Sight
	Messages slice[model.Message]
	// JSON is where to get all of it.
	JSON string
}

func (c console) sight(r *http.Request) (s sight, err error) {
	seq := number(r.PathValue("seq"))
	if s.subject, err = c.subject(r); err == nil {
		s.Saw, err = api.Sight.Call(r.Context(), c.Client, api.Moment{ID: s.ID, Seq: seq})
	}
	s.Messages, s.JSON = sliced(s.Saw.History, r.FormValue("cursor"), rows), fmt.Sprintf("/v1/runs/%s/steps/%d", s.ID, seq)
	return s, err
}
