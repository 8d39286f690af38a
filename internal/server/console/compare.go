package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// shownPairs is how many steps a comparison has on a page.
const shownPairs = 20

// A comparison is two runs side by side, the older first, or else the runs to choose the other from.
type comparison struct {
	subject
	Others    []agentos.Status
	Sides     []side
	Pairs     slice[pair]
	Different int
}

type side struct {
	subject
	Began journal.TaskCreated
	steps []agentos.Step
}

type pair struct {
	Place string
	// State is same, different or, for a step that a fork has from its origin, shared.
	State string
	Cells [2]cell
}

// A cell is what one run did at a place. It has no link if the run has no such step.
type cell struct {
	Link, Model string
	Did         excerpt
}

func (c console) compare(r *http.Request) (v comparison, err error) {
	ctx, with := r.Context(), strings.TrimSpace(r.FormValue("with"))
	if v.subject, err = c.subject(r); err != nil {
		return v, err
	} else if with == "" {
		page, err := api.Runs.Call(ctx, c.Client, api.Search{Name: v.Name, Tenant: v.Tenant, Limit: shownPairs})
		v.Others = slices.DeleteFunc(page.Runs, func(s agentos.Status) bool { return s.ID == v.ID })
		return v, err
	}
	other, err := c.find(ctx, with)
	if v.Sides = []side{{subject: v.subject}, {subject: other}}; other.Created.Before(v.Created) {
		slices.Reverse(v.Sides)
	}
	for i := range v.Sides {
		if err == nil {
			err = c.readSide(ctx, &v.Sides[i])
		}
	}
	if err != nil {
		return v, err
	}
	var pairs []pair
	a, b := v.Sides[0], v.Sides[1]
	child, err := c.replacedChild(ctx, b)
	if err != nil {
		return v, err
	}
	for _, p := range view.Align(a.steps, b.steps) {
		row := pair{p.Place, "same", [2]cell{a.cell(p.A), b.cell(p.B)}}
		inherited := p.B == nil && view.Inherits(b.Status, a.Status, *p.A)
		if inherited {
			row.Cells[1].Did.Text = "It has this from its origin, up to the fork."
		}
		if inherited && b.Began.Fork.Result != nil && (p.A.Task == child || p.A.Task == b.Follows && b.Fork.Seq <= p.A.Last) {
			row.Cells[1].Did.Text += " The result there is replaced with: " + view.Line(*b.Began.Fork.Result, 400)
			inherited = false
		}
		if inherited {
			row.State = "shared"
		} else if !p.Same {
			row.State = "different"
			v.Different++
		}
		pairs = append(pairs, row)
	}
	v.Pairs = sliced(pairs, r.FormValue("cursor"), shownPairs)
	return v, nil
}

// replacedChild returns the child, if any, whose result a workflow's fork has replaced.
func (c console) replacedChild(ctx context.Context, s side) (string, error) {
	if s.Fork == nil || s.Began.Fork.Result == nil {
		return "", nil
	}
	for e, err := range c.recorded(ctx, s.Follows, 0) {
		if ended, _ := e.Data.(journal.StepEnded); err != nil || e.Task == s.Follows && e.Seq == s.Fork.Seq {
			return ended.Child, err
		}
	}
	return "", nil
}

func (c console) readSide(ctx context.Context, s *side) (err error) {
	for step, err := range api.Replay.All(ctx, c.Client, api.ID{ID: s.Root.ID}) {
		if err != nil {
			return err
		} else if step.Prompt, step.Sent = nil, nil; s.covers(step.Task) {
			s.steps = append(s.steps, step)
		}
	}
	s.Began, _, err = c.created(ctx, s.ID)
	return err
}

func (s side) cell(step *agentos.Step) cell {
	if step == nil {
		return cell{Did: excerpt{Text: "It did not take this step."}}
	}
	link := stepLink(s.ID, step.Task, step.Seq)
	return cell{link, cmp.Or(step.Model, "the call"), cut(strings.Join(view.Did(*step), "\n"), shortText/2, link)}
}
