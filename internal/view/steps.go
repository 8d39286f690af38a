package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentos/agentos"
)

// Place names a step in words that are the same in any run of its agent or workflow.
func Place(s agentos.Step) string {
	place := cmp.Or(s.For, s.Agent)
	if s.Aside {
		return place + " aside"
	} else if s.Number > 0 {
		return fmt.Sprint(place, " ", s.Number)
	}
	return place
}

// Did says what came of a step, in lines that are not yet plain.
func Did(s agentos.Step) (lines []string) {
	if text := cmp.Or(s.Error, s.Reply.Text); text != "" {
		lines = append(lines, text)
	}
	for _, c := range s.Reply.Calls {
		lines = append(lines, "→ "+c.Name+" "+string(c.Args))
	}
	for _, r := range s.Results {
		lines = append(lines, fmt.Sprintf("← %s %s: %s", r.Tool, r.Outcome, r.Output))
	}
	return lines
}

// A Pair is the steps of two runs at one place. Either may be missing.
type Pair struct {
	Place string        `json:"place"`
	A     *agentos.Step `json:"a"`
	B     *agentos.Step `json:"b"`
	Same  bool          `json:"same"`
}

// Align pairs the steps of two runs, in the first's order and then the second's.
func Align(a, b []agentos.Step) (pairs []Pair) {
	unpaired := map[string][]int{}
	for i := range a {
		place := Place(a[i])
		pairs, unpaired[place] = append(pairs, Pair{Place: place, A: &a[i]}), append(unpaired[place], i)
	}
	for i := range b {
		place := Place(b[i])
		if len(unpaired[place]) == 0 {
			pairs = append(pairs, Pair{Place: place, B: &b[i]})
			continue
		}
		p := &pairs[unpaired[place][0]]
		p.B, p.Same, unpaired[place] = &b[i], slices.Equal(Did(*p.A), Did(b[i])), unpaired[place][1:]
	}
	return pairs
}

// Inherits reports whether a fork has, from before its own first event, a step of the run beside it.
// Within the forked task that goes by position, since events may share a time. A workflow's children have only their times.
func Inherits(fork, beside agentos.Status, step agentos.Step) bool {
	switch {
	case fork.Fork == nil:
		return false
	case step.Task == fork.Follows:
		return step.Seq <= fork.Fork.Seq
	}
	return fork.Follows == beside.ID && !step.Time.After(fork.Fork.Time)
}

// WithPast puts before a fork's steps those that it inherits from the run beside it.
func WithPast(fork, beside agentos.Status, own, others []agentos.Step) []agentos.Step {
	return append(slices.DeleteFunc(slices.Clone(others), func(s agentos.Step) bool { return !Inherits(fork, beside, s) }), own...)
}
