package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/view"
)

func (a *app) policyCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "policy",
		Short: "Explain decisions, and try a policy on past runs",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	root.AddCommand(a.explainCommand(), a.tryCommand(), a.policyDiffCommand())
	return root
}

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain ID",
		Short: "Explain each decision of a run, or the one behind a request",
		Args:  takes(1, 1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			shown := 0
			for x, err := range api.Decisions.All(ctx, c, api.ID{ID: args[0]}) {
				if err == nil && (x.Request == args[0] || !strings.Contains(args[0], "-")) {
					shown, err = shown+1, a.explanation(x)
				}
				if err != nil {
					return err
				}
			}
			if shown == 0 {
				a.err.printf("The policy has made no decision on %s.\n", view.Plain(args[0]))
			}
			return nil
		}),
	}
}

func (a *app) tryCommand() *cobra.Command {
	var q agentos.Question
	var vars []string
	cmd := &cobra.Command{
		Use:   "try AGENT TOOL [ARGS]",
		Short: "Explain what would be decided on a call with some JSON arguments",
		Args:  takes(2, 3),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			q.Agent, q.Tool, q.Args = args[0], args[1], []byte(append(args, "{}")[2])
			if q.Vars, err = parseVars(vars); err != nil {
				return err
			}
			l := a.loader()
			l.Only, l.Keyless = q.Agent, func(error) {}
			return a.reach(cmd.Context(), func() (agentos.Config, error) { return a.load(l) }, func(c api.Client) error {
				x, err := api.Try.Call(cmd.Context(), c, q)
				if err != nil {
					return err
				}
				return a.explanation(x)
			})
		},
	}
	cmd.Flags().StringVar(&q.Tenant, "tenant", "", "as a run for this `TENANT`")
	cmd.Flags().StringArrayVar(&vars, "var", nil, "with a variable, as `NAME=VALUE`")
	cmd.Flags().BoolVar(&q.Untrusted, "untrusted", false, "after untrusted text has been read")
	return cmd
}

func (a *app) policyDiffCommand() *cobra.Command {
	var latest int
	cmd := &cobra.Command{
		Use:   "diff [FILE]",
		Short: "Show what a config's policy would have changed on this workspace's past runs",
		Long:  "Show what a config's policy would have changed on this workspace's past runs.\n\nFILE is a draft of the config. The default is the config as it is now.",
		Args:  takes(0, 1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			runs, err := allRuns(ctx, c, api.Search{Origin: a.origin()}, latest)
			if err != nil {
				return err
			}
			a.file = append(args, a.file)[0]
			cfg, err := a.bare()
			if err != nil {
				return err
			}
			draft, err := cfg.Origin.Controls()
			if err != nil {
				return usageError{err}
			}
			return a.policyDiff(ctx, c, runs, *draft)
		}),
	}
	cmd.Flags().IntVar(&latest, "runs", 1000, "look at the latest `N` runs")
	return cmd
}

func (a *app) policyDiff(ctx context.Context, c api.Client, runs []agentos.Status, draft agentos.Controls) error {
	var decisions, changed int64
	for _, s := range runs {
		for x, err := range api.Compare.All(ctx, c, api.Draft{ID: s.ID, Controls: draft}) {
			if decisions++; err == nil && x.Changed() {
				changed, err = changed+1, a.explanation(x)
			}
			if err != nil {
				return err
			}
		}
	}
	a.err.printf("%d of %s in %s would change.\n", changed, view.Count(decisions, "decision"), view.Count(int64(len(runs)), "run"))
	return nil
}

func (a *app) explanation(x agentos.Explanation) error {
	o, f := a.out, x.Facts
	if a.json {
		return printJSON(o, x)
	}
	what := o.paint(bold, view.Line(cmp.Or(f.Tool, "commit"), 64)) + " " + view.Line(string(f.Args)+strings.Join(f.Paths, " "), 200)
	if x.Task != "" {
		what += o.paint(dim, fmt.Sprintf(" · %s event %d · %s", x.Task, x.Seq, x.Time.Local().Format(time.DateTime)))
	}
	facts := []string{"agent " + f.Agent, "tenant " + f.Tenant}
	for _, fact := range [][2]string{{"workflow", f.Workflow}, {"caller", f.Caller}, {"effect", string(f.Effect)}, {"resource", f.Resource}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+" "+fact[1])
		}
	}
	if facts = append(facts, "confidence "+view.Share(f.Confidence)); f.Untrusted {
		facts = append(facts, "after untrusted text")
	}
	if f.FollowUp {
		facts = append(facts, "a follow-up")
	}
	o.printf("%s\n  %s\n", what, o.paint(dim, view.Line(strings.Join(facts, " · "), 400)))
	if x.Now != nil {
		o.printf("  was %s\n  now %s\n", verdict(o, x.Decision), verdict(o, *x.Now))
		return nil
	}
	for _, t := range x.Trials {
		result := "no"
		if t.Error != "" {
			result = "error"
		} else if t.Matches {
			result = "yes"
		}
		o.printf("  rule %-3d %-5s %s\n", t.Number, result, view.Line(t.When, 200))
	}
	o.printf("  → %s\n", verdict(o, x.Decision))
	return nil
}

func verdict(o *output, d control.Decision) string {
	text := o.paint(map[control.Action]style{agentos.Allow: green, agentos.Ask: yellow, agentos.Deny: red}[d.Action], string(d.Action))
	if d.Action == agentos.Ask && d.Role != "" {
		text += " " + view.Line(d.Role, 64)
	}
	if d.Results != nil {
		text += ", with only the fields " + view.Line(fmt.Sprint(d.Results), 200)
	}
	return fmt.Sprintf("%s: %s %s", text, view.Line(d.Reason, 400), o.paint(dim, fmt.Sprintf("(policy %.8s)", d.Policy)))
}
