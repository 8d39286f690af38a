package console

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// shownSent is how many of the latest messages a step shows, and nearby how many steps are listed on each side of it.
const shownSent, nearby = 8, 7

// A replay is one step of a run, among its neighbours.
type replay struct {
	subject
	Step          *agentos.Step
	Number, Total int
	// Event is the one that was asked for, if that does not begin the step.
	Event   excerpt
	Outline []stop
	// These lead to other steps, where there are any.
	First, Previous, Next, Last string
	Sent                        []model.Message
	Diff                        []diffLine
	Cut                         bool
	// Differs is where the present config would first change the run, and Unknown why that cannot be said.
	Differs *agentos.Divergence
	Unknown error
	Points  []forkPoint
}

// A stop is a step in the outline.
type stop struct {
	Link, Place, Did string
	Current          bool
	time             time.Time
}

// stepLink leads to the step that holds an event of a task, among the steps of a run. Unlike
// a step's number, it lasts while the run's other tasks go on.
func stepLink(run, task string, seq int64) string {
	return fmt.Sprintf("/runs/%s/replay?task=%s&at=%d", run, task, seq)
}

// findStep returns a task's step that holds an event, or else its nearest. If the task has none, that is the first of all.
func (c console) findStep(r *http.Request, s subject) (found *agentos.Step, all []stop, _ error) {
	task, at := cmp.Or(r.FormValue("task"), s.ID), number(r.FormValue("at"))
	if s.Workflow && task == s.ID && at != 0 {
		var err error
		if task, at, err = c.behind(r.Context(), s.ID, at); err != nil {
			return nil, nil, err
		}
	}
	for step, err := range api.Replay.All(r.Context(), c.Client, api.ID{ID: s.Root.ID}) {
		if err != nil {
			return nil, nil, err
		} else if !s.covers(step.Task) {
			continue
		}
		all = append(all, stop{Link: stepLink(s.ID, step.Task, step.Seq), Place: view.Place(step), Did: view.Line(append(view.Did(step), "")[0], 60), time: step.Time})
		if found == nil || step.Task == task && (found.Task != task || step.Seq <= at) || found.Task != task && step.Time.Before(found.Time) {
			found = &step
		}
	}
	slices.SortStableFunc(all, func(a, b stop) int { return a.time.Compare(b.time) })
	return found, all, nil
}

// behind returns the event of a step that lies behind one of a workflow's own: the end of the
// child that it is about, or else the latest before it.
func (c console) behind(ctx context.Context, run string, at int64) (task string, seq int64, _ error) {
	for e, err := range c.recorded(ctx, run, 0) {
		if err != nil {
			return "", 0, err
		} else if _, checked := e.Data.(journal.ToolFinished); checked || e.Task != run {
			task, seq = e.Task, e.Seq
		}
		if e.Task == run && e.Seq == at {
			if ended, ok := e.Data.(journal.StepEnded); ok {
				return ended.Child, math.MaxInt64, nil
			}
			break
		}
	}
	return task, seq, nil
}

func (c console) replay(r *http.Request) (p replay, err error) {
	ctx := r.Context()
	var all []stop
	if p.subject, err = c.subject(r); err == nil {
		p.Step, all, err = c.findStep(r, p.subject)
	}
	if at := number(r.FormValue("at")); err == nil && at != 0 && (p.Step == nil || p.Step.Seq != at) {
		p.Event, err = c.describe(ctx, p.Root.ID, cmp.Or(r.FormValue("task"), p.ID), at)
	}
	if p.Step == nil || err != nil {
		return p, err
	}
	here := stepLink(p.ID, p.Step.Task, p.Step.Seq)
	i := slices.IndexFunc(all, func(s stop) bool { return s.Link == here })
	all[i].Current = true
	p.Number, p.Total, p.Outline = i+1, len(all), all[max(0, i-nearby):min(len(all), i+nearby+1)]
	if i > 0 {
		p.First, p.Previous = all[0].Link, all[i-1].Link
	}
	if p.Number < p.Total {
		p.Next, p.Last = all[i+1].Link, all[p.Total-1].Link
	}
	p.Sent, p.Step.Results = p.Step.Sent[max(0, len(p.Step.Sent)-shownSent):], p.Step.Results[:min(len(p.Step.Results), rows)]
	if p.Step.Stage.Files > 0 {
		changes, err := api.DiffAt.Call(ctx, c.Client, api.Moment{ID: p.Step.Task, Seq: p.Step.Last})
		if err != nil {
			return p, err
		}
		p.Diff, p.Cut = colourStart(changes.Diff)
	}
	if p.Undoes == "" {
		p.Differs, p.Unknown = api.Diverge.Call(ctx, c.Client, api.ID{ID: p.Root.ID})
		p.Points, err = c.forkPoints(ctx, p.Root, *p.Step)
	}
	return p, err
}

func (c console) describe(ctx context.Context, run, task string, seq int64) (excerpt, error) {
	for e, err := range c.recorded(ctx, run, 0) {
		if err != nil {
			return excerpt{}, err
		} else if e.Task == task && e.Seq == seq {
			return cut(fmt.Sprintf("Event %d, %s: %s", seq, e.Data.Type().Name, view.Summary(e)), shortText/4, eventLink(e)), nil
		}
	}
	return excerpt{}, nil
}

// DiffersHere reports whether the step is the first that the present config would change.
func (p replay) DiffersHere() bool {
	return p.Differs != nil && p.Differs.Task == p.Step.Task && p.Step.Seq <= p.Differs.Seq && p.Differs.Seq <= p.Step.Last
}

// outcome is all that came of a step.
func (c console) outcome(r *http.Request) (string, error) {
	s, err := c.subject(r)
	if err != nil {
		return "", err
	}
	step, _, err := c.findStep(r, s)
	if step == nil {
		return "", cmp.Or(err, api.NotFound("the run has no step"))
	}
	return strings.Join(view.Did(*step), "\n\n"), nil
}

// A forkPoint is an event that a fork can go on from.
type forkPoint struct {
	Task  string
	Seq   int64
	Label string
	// Result is set if the event holds one, which the fork may replace.
	Result bool
}

func (c console) forkPoints(ctx context.Context, run agentos.Status, step agentos.Step) (points []forkPoint, _ error) {
	if step.Model != "" {
		points = append(points, forkPoint{step.Task, step.Seq - 1, "Before the model is asked", false})
	}
	if !slices.ContainsFunc(run.Children, func(child agentos.Status) bool { return child.ID == step.Task && child.Solo }) {
		for _, result := range step.Results {
			points = append(points, forkPoint{step.Task, result.Seq, "After " + result.Tool, true})
		}
	}
	if step.Task == run.ID {
		return points, nil
	}
	for e, err := range c.recorded(ctx, run.ID, 0) {
		if err != nil {
			return nil, err
		} else if ended, ok := e.Data.(journal.StepEnded); ok && ended.Child == step.Task {
			return append(points, forkPoint{e.Task, e.Seq, "The whole workflow, after " + step.For, true}), nil
		}
	}
	return points, nil
}

func (c console) fork(r *http.Request, form url.Values) (string, error) {
	task, seq, _ := strings.Cut(form.Get("from"), "-")
	f := agentos.Fork{At: number(seq), Prompt: form.Get("prompt"), Model: strings.TrimSpace(form.Get("model")), Current: form.Has("current")}
	if result := form.Get("result:" + form.Get("from")); result != "" {
		f.Result = &result
	}
	s, err := api.Fork.Call(r.Context(), c.Client, api.Branch{ID: task, Fork: f})
	return "/runs/" + s.ID, err
}
