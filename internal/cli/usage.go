package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

func (a *app) usageCommand() *cobra.Command {
	var by string
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum the ledger of tokens and cost",
		Args:  takes(0, 0),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, _ []string) error {
			sums, err := api.Usage.Call(ctx, c, journal.UsageQuery{By: journal.Grouping(strings.ToLower(by))})
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.out, sums)
			}
			var total journal.Totals
			for _, sum := range sums {
				total = total.Plus(sum.Totals)
			}
			rows := [][]string{{strings.ToUpper(by), "CALLS", "INPUT", "CACHED", "OUTPUT", "COST"}}
			for _, s := range append(sums, journal.UsageRow{Name: "total", Totals: total}) {
				rows = append(rows, []string{view.Line(s.Name, 60), fmt.Sprint(s.Calls), fmt.Sprint(s.Input), fmt.Sprint(s.Cached), fmt.Sprint(s.Output), view.Cost(s.Totals)})
			}
			a.out.printf("%s", table(rows))
			if total.Unknown > 0 {
				a.out.printf("The usage of %s is unknown: interrupted, or not reported by the provider.\n", view.Count(total.Unknown, "call"))
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&by, "by", string(journal.ByModel), "group by model, agent, tenant or day (UTC)")
	return cmd
}
