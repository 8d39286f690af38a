package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/eval"
)

// shownEvals is how many evals a page has, and shownTrials how many runs of one case.
const shownEvals, shownTrials = 30, 10

// An interval is a rate in percent.
type interval struct{ Value, Low, High float64 }

func percent(r eval.Rate) interval { return interval{100 * r.Value, 100 * r.Low, 100 * r.High} }

func (i interval) String() string {
	return fmt.Sprintf("%.1f%% (%.0f–%.0f%%)", i.Value, i.Low, i.High)
}

// A point is an eval on the chart. Its measures are in percent, from the top left.
type point struct {
	eval.Result
	X float64
	Y interval
}

type evalHistory struct {
	Evals slice[eval.Result]
	// Points are those evals, oldest first.
	Points      []point
	First, Last eval.Result
}

func (c console) evals(r *http.Request) (h evalHistory, _ error) {
	all, err := api.Evals.Call(r.Context(), c.Client, struct{}{})
	h.Evals = sliced(all.Evals, r.FormValue("cursor"), shownEvals)
	for _, e := range slices.Backward(h.Evals.Items) {
		x := 100 * (float64(len(h.Points)) + 0.5) / float64(len(h.Evals.Items))
		h.Points = append(h.Points, point{e, x, percent(eval.Rate{Value: 1 - e.Rate.Value, Low: 1 - e.Rate.Low, High: 1 - e.Rate.High})})
		h.First, h.Last = h.Points[0].Result, e
	}
	return h, err
}

type evalResult struct {
	eval.Result
	// Shown are some of its cases, worst first.
	Shown slice[eval.CaseResult]
	// Baseline is the latest eval before it that has the same cases.
	Baseline   *eval.Result
	Comparison eval.Comparison
}

func (c console) eval(r *http.Request) (e evalResult, _ error) {
	all, err := api.Evals.Call(r.Context(), c.Client, struct{}{})
	i := slices.IndexFunc(all.Evals, func(e eval.Result) bool { return e.ID == r.PathValue("id") })
	if i < 0 {
		return e, cmp.Or(err, api.NotFound("there is no such eval, or it is no longer kept"))
	}
	e.Result = all.Evals[i]
	for _, before := range all.Evals[i+1:] {
		if comparison, err := eval.Compare(before, e.Result); err == nil {
			e.Baseline, e.Comparison = &before, comparison
			break
		}
	}
	slices.SortFunc(e.Cases, func(a, b eval.CaseResult) int {
		return cmp.Or(cmp.Compare(a.Rate.Value, b.Rate.Value), strings.Compare(a.Name, b.Name))
	})
	e.Shown = sliced(e.Cases, r.FormValue("cursor"), rows)
	for i, c := range e.Shown.Items {
		order := []eval.Verdict{eval.Fail, eval.Unknown, eval.Pass}
		slices.SortStableFunc(c.Trials, func(a, b eval.Trial) int { return slices.Index(order, a.Verdict) - slices.Index(order, b.Verdict) })
		e.Shown.Items[i].Trials = c.Trials[:min(len(c.Trials), shownTrials)]
	}
	return e, nil
}

// unscored counts the trials of an eval that neither passed nor failed.
func unscored(e eval.Result) (n int) {
	for _, c := range e.Cases {
		n += c.Unknown
	}
	return n
}
