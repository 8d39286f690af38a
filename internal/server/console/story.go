package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// shownTurns is how many earlier turns of its thread a run's page has.
const shownTurns = 10

// A story is a run's page: how it got where it is, and what it waits on.
type story struct {
	subject
	*timeline
	Graph *drawing
	// Tasks are the children of the step that was asked for.
	Tasks slice[agentos.Status]
	Cards []card
	// Turns came before it in its thread, oldest first, and Later is the run that has followed it.
	Turns []turn
	Later string
	Forks []journal.Task
}

type turn struct {
	journal.Task
	Input, Answer excerpt
}

func (c console) story(r *http.Request) (s story, err error) {
	ctx, step := r.Context(), r.FormValue("step")
	if s.subject, err = c.subject(r); err != nil {
		return s, err
	}
	var graph view.Graph
	if s.Workflow {
		plan, err := api.Plan.Call(ctx, c.Client, api.ID{ID: s.ID})
		if err != nil {
			return s, err
		}
		graph = view.NewGraph(plan, s.Status)
	}
	tasks := map[string]journal.Task{s.ID: s.Task}
	for _, child := range s.Children {
		tasks[child.ID] = child.Task
	}
	s.timeline = newTimeline(number(r.FormValue("cursor")))
	for e, err := range c.recorded(ctx, s.ID, 0) {
		if err != nil {
			return s, err
		} else if e.Task == s.ID && s.Workflow {
			graph.Add(e)
		}
		if task, known := tasks[e.Task]; known && (step == "" || task.For == step) {
			s.add(e, task)
		}
	}
	s.place()
	if i := graph.Index(step); i >= 0 {
		s.Tasks = sliced(graph[i].Children, r.FormValue("tasks"), rows)
	}
	if s.Workflow {
		s.Graph = draw(graph)
	} else if s.ID == s.Root.ID {
		s.Turns, err = c.thread(ctx, s.Task)
	}
	if err = cmp.Or(err, c.successors(ctx, &s)); err == nil {
		s.Cards, err = c.cards(ctx, s.subject)
	}
	return s, err
}

// successors finds the runs that go on from a task: its next turn, and its forks, which are no turns.
func (c console) successors(ctx context.Context, s *story) error {
	page, err := api.Runs.Call(ctx, c.Client, api.Search{Thread: s.Root.ID, Brief: true})
	for _, run := range page.Runs {
		switch {
		case run.Fork == nil && run.Follows == s.ID:
			s.Later = cmp.Or(s.Later, run.ID)
		case run.Fork != nil && (run.Follows == s.ID || slices.ContainsFunc(s.Children, func(child agentos.Status) bool { return child.ID == run.Follows })):
			s.Forks = append(s.Forks, run.Task)
		}
	}
	return err
}

// thread returns the latest turns that led to a run. They begin at a fork, which has only a part of its origin.
func (c console) thread(ctx context.Context, run journal.Task) (turns []turn, _ error) {
	for run.Follows != "" && run.Fork == nil && len(turns) < shownTurns {
		s, err := api.Run.Call(ctx, c.Client, api.Watch{ID: run.Follows})
		if err != nil {
			return nil, err
		}
		created, link, err := c.created(ctx, s.ID)
		if err != nil {
			return nil, err
		}
		run = s.Task
		turns = slices.Insert(turns, 0, turn{run, cut(created.Input, longText, link), cut(answerText(run.Output), longText, "/runs/"+run.ID)})
	}
	return turns, nil
}

func eventLink(e journal.Event) string { return fmt.Sprintf("/runs/%s/events/%d", e.Task, e.Pos) }
