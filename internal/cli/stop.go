package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
)

func (a *app) stopCommand() *cobra.Command {
	var stop agentos.Stop
	var lift bool
	cmd := &cobra.Command{
		Use:   "stop",
		Short: "Cancel everything of an agent or a tenant, and refuse new runs",
		Long:  "Cancel everything of an agent or a tenant, and refuse new runs until --lift.\n\nWith no flag, list the stops in force.",
		Args:  takes(0, 0),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, _ []string) error {
			if lift {
				_, err := api.Lift.Call(ctx, c, stop)
				return err
			} else if stop == (agentos.Stop{}) {
				return a.listStops(ctx, c)
			}
			runs, err := api.Stop.Call(ctx, c, stop)
			if err != nil {
				return err
			}
			waiting, cancel := context.WithTimeout(ctx, cancelTimeout)
			defer cancel()
			var slow []string
			for _, id := range runs {
				if _, err := api.Run.Call(waiting, c, api.Watch{ID: id, Until: api.Ended}); err != nil {
					slow = append(slow, id)
				}
			}
			if a.err.printf("Cancelled %s. Nothing new starts until: %s\n", view.Count(int64(len(runs)), "run"), view.Plain(a.command("stop --lift "+stopFlag(stop)))); slow != nil {
				a.err.printf("The cancel is on record, but these have not ended yet: %s\n", strings.Join(slow, " "))
			}
			if past, err := allRuns(ctx, c, api.Search{Name: stop.Agent, Tenant: stop.Tenant}, 1); len(runs)+len(past) == 0 && err == nil {
				a.err.printf("%sNo run has ever had that name: check its spelling.\n", a.err.paint(yellow, "! "))
			}
			if a.json {
				return printJSON(a.out, runs)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&stop.Agent, "agent", "", "the `NAME` of an agent or a workflow")
	cmd.Flags().StringVar(&stop.Tenant, "tenant", "", "the `NAME` of a tenant")
	cmd.Flags().BoolVar(&lift, "lift", false, "let it run again")
	return cmd
}

func stopFlag(s agentos.Stop) string {
	if s.Agent != "" {
		return "--agent " + shellWord(s.Agent)
	}
	return "--tenant " + shellWord(s.Tenant)
}

func (a *app) listStops(ctx context.Context, c api.Client) error {
	stops, err := api.Stops.Call(ctx, c, api.Nothing{})
	if a.json && err == nil {
		return printJSON(a.out, stops)
	} else if len(stops) == 0 && err == nil {
		a.err.printf("Nothing is stopped. --agent NAME or --tenant NAME stops one.\n")
	}
	for _, s := range stops {
		a.out.printf("%s %s\n", view.Line(stopFlag(s), 300)[2:], view.Line(s.Since, 200))
	}
	return err
}
