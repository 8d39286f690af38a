package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// shownSteps is how many of the latest steps show draws.
const shownSteps = 20

func (a *app) showCommand() *cobra.Command {
	var mermaid bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a run as a tree or a graph, with what it waits on",
		Args:  takes(1, 1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			s, err := status(ctx, c, args[0])
			if err != nil {
				return err
			}
			if s, _ = view.Child(s, args[0]); a.json {
				return printJSON(a.out, s)
			}
			t, g := tree{out: a.out, calls: map[string]*leaf{}}, view.Graph{}
			if s.Workflow {
				plan, err := api.Plan.Call(ctx, c, api.ID{ID: s.ID})
				if err != nil {
					return err
				}
				g = view.NewGraph(plan, s)
			} else if mermaid {
				return misuse("%s is not a workflow, so it has no graph", s.ID)
			}
			for e, err := range recorded(ctx, c, s.ID) {
				if err != nil {
					return err
				} else if e.Task == s.ID {
					t.add(e)
					g.Add(e)
				}
			}
			if mermaid {
				a.out.printf("%s", mermaidGraph(g))
				return nil
			}
			a.out.printf("%s\n%s%s", a.headline(a.out, s), a.out.fit(t.String()+drawGraph(a.out, g)), a.waits(a.out, s))
			if commits(s) {
				a.preview(ctx, c, s.ID)
			} else if s.State == journal.Completed {
				a.out.printf("\n%s", indent("", s.Text()))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print a workflow's graph as Mermaid")
	return cmd
}

// A tree is a run's input and its latest steps, each with its calls.
type tree struct {
	out      *output
	branches []*branch
	dropped  int
	calls    map[string]*leaf
}

type branch struct {
	text   string
	leaves []*leaf
}

type leaf struct {
	call  model.Call
	began time.Time
	text  string
}

func (t *tree) add(e journal.Event) {
	o := t.out
	switch d := e.Data.(type) {
	case journal.TaskCreated:
		t.grow(o.paint(dim, e.Time.Local().Format(time.DateTime)) + " " + view.Line(d.Input, 200))
	case journal.MessageReceived, journal.ModelFailed, journal.AnswerReturned, journal.PhaseEntered, journal.StageFailed, journal.ApprovalAnswered, journal.ModelRouted, journal.StepsReset,
		journal.BreakerTripped, journal.ApprovalExpired, journal.ModelVoted, journal.CommitJudged:
		t.grow(view.Line(view.Summary(e), 200))
	case journal.ModelReplied:
		t.grow(strings.TrimSpace(o.paint(dim, view.Line(d.Spend.Model, 60)+" · "+view.Cost(d.Spend.Totals())) + " " + view.Line(d.Message.Text, 100)))
		t.calls = map[string]*leaf{}
		for _, c := range d.Message.Calls {
			*t.leaf(c.ID, c.Name) = leaf{call: c, text: o.paint(yellow, "· ") + callLabel(o, c)}
		}
	case journal.ToolYielded:
		t.leaf(d.Inner.ID, d.Inner.Name).call = d.Inner
	case journal.ToolStarted:
		l := t.leaf(d.Call, d.Tool)
		l.began, l.text = e.Time, o.paint(cyan, "▸ ")+callLabel(o, l.call)
	case journal.ToolFinished:
		l := t.leaf(d.Call, d.Tool)
		l.text = finishedCall(o, l.call, d, l.began, e.Time)
	}
}

// leaf returns a call of the latest step, which it adds if it is new.
func (t *tree) leaf(id, tool string) *leaf {
	if t.calls[id] == nil {
		t.calls[id] = &leaf{call: model.Call{ID: id, Name: tool}, text: "· " + view.Line(tool, 64)}
		b := t.branches[len(t.branches)-1]
		b.leaves = append(b.leaves, t.calls[id])
	}
	return t.calls[id]
}

func (t *tree) grow(text string) {
	if len(t.branches) > shownSteps {
		t.branches = append(t.branches[:1], t.branches[2:]...)
		t.dropped++
	}
	t.branches = append(t.branches, &branch{text: text})
}

func (t *tree) String() string {
	var text strings.Builder
	fork := func(i, n int) (here, below string) {
		if i == n-1 {
			return "└─ ", "   "
		}
		return "├─ ", "│  "
	}
	for i, b := range t.branches {
		if i == 1 && t.dropped > 0 {
			fmt.Fprintf(&text, "├─ … %d more in the logs\n", t.dropped)
		}
		here, below := fork(i, len(t.branches))
		text.WriteString(here + b.text + "\n")
		for j, l := range b.leaves {
			here, _ := fork(j, len(b.leaves))
			text.WriteString(below + here + l.text + "\n")
		}
	}
	return text.String()
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	var blob string
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print a run's events",
		Args:  takes(1, 1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			run, err := status(ctx, c, args[0])
			if err != nil {
				return err
			}
			if blob != "" {
				return a.printBlob(ctx, c, blob)
			}
			watch := api.Watch{ID: run.ID, Until: api.Now}
			if follow {
				watch.Until = api.Ended
			}
			for e, err := range api.Events.All(ctx, c, api.Tail{Watch: watch}) {
				switch {
				case err != nil:
				case a.json:
					err = printJSON(a.out, e)
				default:
					child := ""
					if e.Task != run.ID {
						child = a.out.paint(dim, e.Task+" ")
					}
					a.out.printf("%4d %s %-18s %s%s\n", e.Seq, a.out.paint(dim, e.Time.Local().Format("15:04:05.000")), e.Data.Type().Name, child, view.Line(view.Summary(e), 240))
				}
				if err != nil {
					return err
				}
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&follow, "follow", false, "keep printing until the run ends")
	cmd.Flags().StringVar(&blob, "blob", "", "print the whole output that an event names by this `HASH`")
	return cmd
}

func (a *app) printBlob(ctx context.Context, c api.Client, hash string) error {
	blob, err := api.Blob.Call(ctx, c, api.Hash{Hash: hash})
	if err == nil {
		a.answer(string(blob.Data))
	}
	return err
}
