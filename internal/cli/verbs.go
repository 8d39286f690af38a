package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

func (a *app) verdictCommands() []*cobra.Command {
	verb := func(verdict journal.Verdict, short, message string) (*cobra.Command, *agentos.Decision) {
		d := &agentos.Decision{Verdict: verdict}
		var drive driveFlags
		cmd := &cobra.Command{
			Use:   string(verdict) + " ID",
			Short: short,
			Long:  short + ", then go on as resume does.\n\nID is a request's, or a run's if it has only one open.",
			Args:  takes(1, 1),
			RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
				run, err := api.Decide.Call(ctx, c, api.Verdict{ID: args[0], Decision: *d})
				if err != nil {
					return err
				} else if verdict == agentos.Reject {
					defer a.offerCase(run)
				}
				return a.drive(ctx, c, run.ID, drive)
			}),
		}
		cmd.Flags().StringVarP(&d.Message, "message", "m", "", message)
		cmd.Flags().BoolVar(&d.All, "all", false, "answer every open request, except calls in doubt")
		drive.add(cmd)
		return cmd, d
	}
	approve, d := verb(agentos.Approve, "Let a call go ahead, or an escalated run try again", "the answer to a question, or a remark for the record")
	approve.Flags().BoolVar(&d.Happened, "happened", false, "the call in doubt took effect")
	approve.Flags().BoolVar(&d.Retry, "retry", false, "the call in doubt did not take effect: run it again")
	approve.Flags().Int64Var(&d.More.Tokens, "tokens", 0, "raise the budget that has run out by `N` tokens")
	approve.Flags().Float64Var(&d.More.USD, "usd", 0, "raise the budget that has run out by so many `DOLLARS`")
	reject, _ := verb(agentos.Reject, "Fail the run", "the reason")
	revise, d := verb(agentos.Revise, "Decline a call and tell the model what to do instead", "the feedback for the model")
	revise.Flags().StringVar(&d.Step, "step", "", "in a workflow, redo this `STEP` and all that follow it")
	escalate, d := verb(agentos.Escalate, "Pass a request to a higher role or a stronger model", "a remark for whoever gets it")
	escalate.Flags().StringVar(&d.Role, "role", "", "the `ROLE` that should decide (default: the next of the chain)")
	escalate.Flags().StringVar(&d.Model, "model", "", "decline the request, and go on with this `MODEL`")
	return []*cobra.Command{approve, reject, revise, escalate}
}

func (a *app) resumeCommand() *cobra.Command {
	var drive driveFlags
	cmd := &cobra.Command{
		Use:   "resume [ID]",
		Short: "Drive a run on, or every unfinished run that nobody has",
		Args:  takes(0, 1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			if len(args) == 0 {
				return a.resumeAll(ctx, c, drive)
			}
			run, err := api.Resume.Call(ctx, c, api.ID{ID: args[0]})
			if err != nil {
				return err
			}
			return a.drive(ctx, c, run.ID, drive)
		}),
	}
	drive.add(cmd)
	return cmd
}

// maxResumed is how many runs a bare resume drives at once.
const maxResumed = 64

// resumeAll ends no pause. Its status is that of the run which did worst.
func (a *app) resumeAll(ctx context.Context, c api.Client, f driveFlags) error {
	if f.detach {
		return misuse("resume --detach only ends a pause, so it needs the ID of a run")
	}
	runs, err := allRuns(ctx, c, api.Search{States: journal.Unfinished}, 0)
	if err != nil {
		return err
	}
	runs = slices.DeleteFunc(runs, func(s agentos.Status) bool { return s.State == journal.Running && !s.Orphaned || s.Elsewhere })
	if len(runs) == 0 {
		a.err.printf("Nothing to resume.\n")
		return nil
	}
	interrupted, stop := a.onInterrupt(ctx, c)
	defer stop()
	var wg sync.WaitGroup
	slots, errs := make(chan struct{}, maxResumed), make([]error, len(runs))
	for i, s := range slices.Backward(runs) {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			errs[i] = a.attend(ctx, interrupted, c, s.ID, time.Duration(f.wait), len(runs) > 1)
		})
	}
	wg.Wait()
	rank := func(err error) int {
		if code, ok := errors.AsType[exit](err); ok || err == nil {
			return slices.Index([]exit{exitOK, exitWaiting, exitFailed, exitUsage}, code)
		}
		return 4
	}
	return slices.MaxFunc(errs, func(x, y error) int { return cmp.Compare(rank(x), rank(y)) })
}

func (a *app) sendCommand() *cobra.Command {
	var drive driveFlags
	cmd := &cobra.Command{
		Use:   "send ID TEXT",
		Short: "Tell a run something; an ended one gets a follow-up",
		Args:  takes(2, -1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			sent, err := api.Send.Call(ctx, c, api.Message{ID: args[0], Text: strings.Join(args[1:], " ")})
			if err != nil {
				return err
			}
			if sent.Delivery == agentos.Queued && drive.wait == 0 {
				return a.acknowledge(ctx, c, sent.Run.ID, strings.TrimSpace("hears it at its next step\n"+a.waits(a.err, sent.Run)))
			}
			return a.drive(ctx, c, sent.Run.ID, drive)
		}),
	}
	drive.add(cmd)
	return cmd
}

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pause ID",
		Short: "Stop a run at the next safe point",
		Args:  takes(1, 1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			run, err := api.Pause.Call(ctx, c, api.ID{ID: args[0]})
			if err != nil {
				return err
			}
			return a.acknowledge(ctx, c, run.ID, "starts nothing new until: "+a.command("resume "+run.ID))
		}),
	}
}

// cancelTimeout is how long cancel waits for a run's worker to end it.
const cancelTimeout = 15 * time.Second

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a run now, its processes included",
		Args:  takes(1, 1),
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			run, err := api.Cancel.Call(ctx, c, api.ID{ID: args[0]})
			if err != nil {
				return err
			}
			waiting, stop := context.WithTimeout(ctx, cancelTimeout)
			defer stop()
			s, err := api.Run.Call(waiting, c, api.Watch{ID: run.ID, Until: api.Ended})
			if errors.Is(err, context.DeadlineExceeded) {
				return a.acknowledge(ctx, c, run.ID, "the cancel is on record, but its worker has not answered yet")
			} else if err != nil {
				return err
			}
			return a.acknowledge(ctx, c, run.ID, view.Line(s.Reason, 1000))
		}),
	}
}
