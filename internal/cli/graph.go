package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
)

// shownChildren is how many of a step's children show lists.
const shownChildren = 8

// A graph is a workflow's steps, each with how far it is.
type graph []*node

type node struct {
	journal.Step
	children []agentos.Status
	// closed is its state once the workflow has finished with it.
	closed journal.State
}

func newGraph(plan *journal.Plan, s agentos.Status) (g graph) {
	for _, step := range plan.Steps {
		g = append(g, &node{Step: step})
	}
	for _, child := range s.Children {
		n := g[g.index(child.For)]
		n.children = append(n.children, child)
	}
	return g
}

func (g graph) index(name string) int {
	return slices.IndexFunc(g, func(n *node) bool { return n.Name == name })
}

func (g graph) add(e journal.Event) {
	switch d := e.Data.(type) {
	case journal.StepClosed:
		if g[g.index(d.Step)].closed = journal.Completed; d.Skipped {
			g[g.index(d.Step)].closed = "skipped"
		}
	case journal.StepStarted:
		if d.Undoing {
			g[g.index(d.Step)].closed = ""
		}
	case journal.StepsReset:
		for _, name := range d.Steps {
			g[g.index(name)].closed = "pending"
		}
	case journal.StepOpened:
		g[g.index(d.Step)].closed = ""
	}
}

// state is that of the child which most needs attention, or else of the latest.
func (n *node) state() journal.State {
	if n.closed != "" || len(n.children) == 0 {
		return cmp.Or(n.closed, "pending")
	}
	latest := n.children[len(n.children)-1]
	for _, pressing := range []func(agentos.Status) bool{
		agentos.Status.NeedsPerson,
		func(c agentos.Status) bool { return c.State == journal.Running },
		func(c agentos.Status) bool { return !c.State.Ended() },
		func(c agentos.Status) bool { return c.State == journal.Failed },
	} {
		if i := slices.IndexFunc(n.children, pressing); i >= 0 {
			return n.children[i].State
		}
	}
	if n.Undo != "" && latest.Name == n.Undo && latest.State == journal.Completed {
		return "undone"
	}
	return latest.State
}

// measure returns the time that some tasks have been running, added up, and their cost.
func measure(tasks ...agentos.Status) (took, paid string) {
	var busy time.Duration
	var usage journal.Totals
	for _, t := range tasks {
		busy, usage = busy+t.Busy, usage.Plus(t.Usage)
	}
	if len(tasks) == 0 {
		return "", ""
	}
	return span(busy), cost(usage)
}

// draw returns a row for each step, and below it one for each of its latest children if it has several.
func (g graph) draw(o *output) string {
	var rows [][]string
	row := func(name string, state journal.State, edges string, tasks ...agentos.Status) {
		took, paid := measure(tasks...)
		id := ""
		if len(tasks) == 1 {
			id = tasks[0].ID
		} else if len(tasks) > 1 {
			id = count(int64(len(tasks)), "task")
		}
		rows = append(rows, []string{"   " + line(name, 70), o.paint(stateStyle(state), string(state)), took, paid, o.paint(dim, id), edges})
	}
	for _, n := range g {
		var edges string
		if len(n.Needs) > 0 {
			edges = "← " + strings.Join(n.Needs, ", ") + " "
		}
		if n.Repeat != nil {
			edges += "↺ " + cmp.Or(n.Repeat.From, n.Name)
		}
		row(n.Name, n.state(), strings.TrimSpace(edges), n.children...)
		for i := max(0, len(n.children)-shownChildren); i < len(n.children) && len(n.children) > 1; i++ {
			row("· "+n.children[i].Name, n.children[i].State, "", n.children[i])
		}
	}
	return table(rows)
}

// mermaid needs no escapes: a step's name is of letters, digits, _ and -.
func (g graph) mermaid() string {
	var text strings.Builder
	text.WriteString("flowchart TD\n")
	for i, n := range g {
		took, paid := measure(n.children...)
		label := strings.TrimSpace(fmt.Sprintf("%s %s %s", n.state(), took, strings.ReplaceAll(paid, "<", "#lt;")))
		fmt.Fprintf(&text, "  s%d[\"%s<br>%s\"]\n", i, n.Name, label)
		for _, need := range n.Needs {
			fmt.Fprintf(&text, "  s%d --> s%d\n", g.index(need), i)
		}
		if n.Repeat != nil {
			fmt.Fprintf(&text, "  s%d -. repeat .-> s%d\n", i, g.index(cmp.Or(n.Repeat.From, n.Name)))
		}
	}
	return text.String()
}
