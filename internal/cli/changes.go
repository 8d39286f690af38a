package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
)

// previewLines is how much of its diff a run prints as it ends.
const previewLines = 120

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff ID",
		Short: "Print what a run has changed, or has staged so far",
		Args:  takes(1, 1),
		RunE: a.onRuns(func(ctx context.Context, rt *agentos.Runtime, args []string) error {
			run, err := rt.Find(ctx, args[0])
			if err != nil {
				return err
			}
			diff, err := run.Diff(ctx)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(a.out, struct {
					ID   string `json:"id"`
					Diff string `json:"diff"`
				}{run.ID, diff})
			case diff == "":
				a.err.printf("Run %s has changed no files.\n", run.ID)
			case a.out.terminal:
				a.out.printf("%s", paintDiff(a.out, diff))
			default:
				a.out.printf("%s", diff)
			}
			return nil
		}),
	}
}

func (a *app) undoCommand() *cobra.Command {
	var drive driveFlags
	cmd := &cobra.Command{
		Use:   "undo ID",
		Short: "Take back the changes that a run has landed",
		Args:  takes(1, 1),
		RunE: a.onRuns(func(ctx context.Context, rt *agentos.Runtime, args []string) error {
			run, err := rt.Undo(ctx, args[0])
			if err != nil {
				return err
			}
			return a.drive(ctx, rt, run, drive)
		}),
	}
	drive.add(cmd)
	return cmd
}

// preview shows the start of a run's diff beside its progress.
func (a *app) preview(ctx context.Context, run *agentos.Run) {
	diff, err := run.Diff(ctx)
	if err != nil {
		a.complain(err)
	}
	if lines := strings.SplitAfterN(diff, "\n", previewLines+1); len(lines) > previewLines && lines[previewLines] != "" {
		diff = strings.Join(lines[:previewLines], "") + "… " + a.command("diff "+run.ID) + " has the rest\n"
	}
	if diff != "" {
		a.err.printf("\n%s\n", a.err.fit(paintDiff(a.err, diff)))
	}
}

func paintDiff(o *output, diff string) string {
	var text strings.Builder
	for l := range strings.Lines(plain(diff)) {
		s := dim
		switch {
		case strings.HasPrefix(l, "+++ "), strings.HasPrefix(l, "--- "):
			s = bold
		case l[0] == '+':
			s = green
		case l[0] == '-':
			s = red
		case l[0] == '@':
			s = cyan
		case l[0] == ' ':
			s = normal
		}
		text.WriteString(o.paint(s, strings.TrimSuffix(l, "\n")) + "\n")
	}
	return text.String()
}
