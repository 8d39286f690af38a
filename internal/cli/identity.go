package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos/identity"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
)

func (a *app) identityCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "identity [TOKEN]",
		Short: "Print the public key for calls' tokens, or verify one",
		Args:  takes(0, 1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			keys, err := api.Keys.Call(ctx, c, api.Nothing{})
			if err != nil {
				return err
			} else if len(args) == 0 {
				a.answer(string(keys))
				return nil
			}
			who, err := identity.Verify(strings.TrimSpace(args[0]), keys)
			if err != nil {
				return err
			} else if a.json {
				return printJSON(a.out, who)
			}
			a.out.printf("%s@%s calls %s in run %s, for %s of tenant %s, until %s\n", view.Line(who.Agent, 100), who.Definition, view.Line(who.Tool, 100), who.Run,
				view.Line(cmp.Or(who.Caller, "a program"), 100), view.Line(who.Tenant, 256), who.Expires.Local().Format(time.DateTime))
			return nil
		}),
	}
}
