package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

func (a *app) psCommand() *cobra.Command {
	var all, watch, quiet, onlyNodes bool
	var search api.Search
	var limit int
	cmd := &cobra.Command{
		Use:   "ps",
		Short: "List unfinished runs: their state, why they wait and who has them",
		Args:  takes(0, 0),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, _ []string) error {
			if search.Brief, search.States = !a.json, journal.Unfinished; all {
				search.States = nil
			}
			for ; ; time.Sleep(time.Second) {
				var runs []agentos.Status
				var nodes []journal.Node
				var err error
				if !onlyNodes {
					runs, err = allRuns(ctx, c, search, limit)
				}
				if err == nil && (onlyNodes || !a.json && !quiet) {
					nodes, err = api.Nodes.Call(ctx, c, api.Nothing{})
				}
				if err != nil {
					return err
				}
				if watch && a.out.terminal && !a.json {
					a.out.printf("\x1b[H\x1b[2J")
				}
				if onlyNodes {
					err = a.listNodes(nodes)
				} else if err = a.list(runs, all, quiet); len(nodes) > 0 {
					a.out.printf("\n%s", a.nodeTable(nodes))
				}
				if len(runs) == limit && limit > 0 {
					a.err.printf("These are the latest %d. --limit 0 lists all.\n", limit)
				}
				if err != nil || !watch || a.out.failure != nil {
					return err
				}
			}
		}),
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "include ended runs")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "print it again every second")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "print only their ids")
	cmd.Flags().IntVar(&limit, "limit", 1000, "list at most the latest `N`; 0 is all")
	cmd.Flags().StringVar(&search.Name, "name", "", "only the runs of this `AGENT` or workflow")
	cmd.Flags().StringVar(&search.Tenant, "tenant", "", "only the runs of this `TENANT`")
	cmd.Flags().BoolVar(&onlyNodes, "nodes", false, "list only the nodes of the cluster")
	for _, ofRuns := range []string{"all", "limit", "name", "quiet", "tenant"} {
		cmd.MarkFlagsMutuallyExclusive("nodes", ofRuns)
	}
	return cmd
}

// allRuns reads pages until it has so many runs, or with 0 all.
func allRuns(ctx context.Context, c api.Client, search api.Search, most int) (runs []agentos.Status, _ error) {
	for {
		if search.Limit = api.MaxPage; most != 0 {
			search.Limit = min(search.Limit, most-len(runs))
		}
		page, err := api.Runs.Call(ctx, c, search)
		if runs, search.Cursor = append(runs, page.Runs...), page.Next; err != nil || page.Next == "" || len(runs) == most {
			return runs, err
		}
	}
}

func (a *app) list(runs []agentos.Status, all, quiet bool) error {
	switch {
	case a.json:
		return printJSON(a.out, runs)
	case quiet:
		for _, s := range runs {
			a.out.printf("%s\n", s.ID)
		}
		return nil
	case len(runs) == 0 && all:
		a.err.printf("No runs yet.\n")
		return nil
	case len(runs) == 0:
		a.err.printf("No unfinished runs. --all lists the ended ones.\n")
		return nil
	}
	rows := [][]string{{"ID", "NAME", a.out.paint(normal, "STATE"), "STEP", "FOR", "COST", "WHO", "WHY"}}
	for _, s := range runs {
		rows = append(rows, []string{
			s.ID, view.Line(s.Name, 24), a.out.paint(stateStyle(s.State), string(s.State)), fmt.Sprint(s.Step),
			view.Span(time.Since(s.Updated)), view.Cost(s.Usage), view.Line(view.Holder(s), 32), view.Line(s.Reason, 200),
		})
	}
	if slices.ContainsFunc(runs, func(s agentos.Status) bool { return s.Tenant != runs[0].Tenant }) {
		rows[0] = slices.Insert(rows[0], 2, "TENANT")
		for i, s := range runs {
			rows[i+1] = slices.Insert(rows[i+1], 2, view.Line(s.Tenant, 24))
		}
	}
	text := table(rows)
	if a.out.overflows(text) {
		text = a.whyBelow(rows, runs)
	}
	a.out.printf("%s", a.out.fit(text))
	return nil
}

// whyBelow is the list for a narrow window: the last column gets lines of its own.
func (a *app) whyBelow(rows [][]string, runs []agentos.Status) string {
	for i, row := range rows {
		rows[i] = row[:len(row)-1]
	}
	lines := strings.SplitAfter(table(rows), "\n")
	for i, s := range runs {
		if s.State != journal.Completed {
			lines[i+1] += a.out.wrap("  └ "+view.Line(s.Reason, 200)) + "\n"
		}
	}
	return strings.Join(lines, "")
}

func (a *app) listNodes(nodes []journal.Node) error {
	switch {
	case a.json:
		return printJSON(a.out, nodes)
	case len(nodes) == 0:
		a.err.printf("No nodes. Each `agentos serve` with AGENTOS_DATABASE is one, and a token of one tenant sees none.\n")
	default:
		a.out.printf("%s", a.nodeTable(nodes))
	}
	return nil
}

func (a *app) nodeTable(nodes []journal.Node) string {
	rows := [][]string{{"HOST", "PROCESS", "RUNNING", "SEEN", "LABELS"}}
	for _, n := range nodes {
		seen := view.Span(time.Since(n.Seen)) + " ago"
		if n.Silent {
			seen += ", silent"
		}
		rows = append(rows, []string{
			view.Line(n.Host, 32), view.Line(view.Process(n.Worker), 32), fmt.Sprintf("%d of %d", n.Running, n.Slots), seen,
			cmp.Or(view.Line(strings.Join(n.Labels, ","), 200), "-"),
		})
	}
	return a.out.fit(table(rows))
}
