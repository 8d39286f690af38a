package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/acp"
)

func (a *app) acpCommand() *cobra.Command {
	var start startFlags
	cmd := &cobra.Command{
		Use:   "acp NAME",
		Short: "Serve an agent to an editor, on stdin and stdout",
		Long:  "Serve an agent or a workflow to an editor, over the Agent Client Protocol. The config is looked for from each session's folder.",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, restore := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
			defer restore()
			context.AfterFunc(ctx, restore)
			acp.Serve(ctx, func(ctx context.Context, folder string, fn func(api.Client, api.NewRun) error) error {
				there := &app{file: a.file, home: a.home, database: a.database, server: a.server, dir: folder, err: a.err}
				return there.starting(context.WithoutCancel(ctx), args[0], start, func(c api.Client, run api.NewRun, _ string) error { return fn(c, run) })
			}, os.Stdin, os.Stdout)
			return nil
		},
	}
	start.add(cmd)
	return cmd
}
