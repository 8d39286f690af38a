package cli

import (
	"context"
	"errors"
	"iter"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// driveFlags are the flags of the commands that drive a run.
type driveFlags struct {
	detach bool
	wait   duration
}

func (f *driveFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.detach, "detach", false, "only record it, and leave the running to resume")
	cmd.Flags().Var(&f.wait, "wait", "wait this `TIME` for people too, such as 2h")
}

type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	parsed, err := config.ParseDuration(text)
	*d = duration(parsed)
	return err
}

// onInterrupt returns a context that ends at Ctrl-C, which also parks the runs
// that this process drives. A second Ctrl-C kills the process, as safely as any crash.
func (a *app) onInterrupt(ctx context.Context, c api.Client) (context.Context, func()) {
	interrupted, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	disarm := context.AfterFunc(interrupted, func() {
		restore()
		c.Drain()
	})
	return interrupted, func() { disarm(); restore() }
}

// drive takes a run as far as it goes, prints it, and returns its exit status.
func (a *app) drive(ctx context.Context, c api.Client, id string, f driveFlags) error {
	if f.detach {
		return a.acknowledge(ctx, c, id, "")
	}
	interrupted, stop := a.onInterrupt(ctx, c)
	defer stop()
	return a.attend(ctx, interrupted, c, id, time.Duration(f.wait), false)
}

// acknowledge prints a run that the command has changed but does not drive.
func (a *app) acknowledge(ctx context.Context, c api.Client, id string, message string) error {
	s, err := status(ctx, c, id)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.out, s)
	case message == "":
		a.out.printf("%s\n", id)
	default:
		a.err.printf("%s: %s\n", id, message)
	}
	return nil
}

// attend drives a run and shows its progress. Where it waits for a person,
// attend asks one if there is a terminal, or else waits as long as it may.
// One of a crowd of runs gets plain lines and no questions.
func (a *app) attend(ctx, interrupted context.Context, c api.Client, id string, wait time.Duration, crowd bool) error {
	c.Known = true
	s, err := status(ctx, c, id)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(wait)
	watch, following := api.Watch{ID: id, Until: api.Rest, Horizon: deadline}, ctx
	if c.Runtime == nil {
		following = interrupted // the server's run goes on
	}
	asks := a.in.terminal && a.err.screen && !a.json && !crowd
	p := a.newProgress(interrupted, s, crowd)
	if c.Runtime == nil { // a server does not wait for its client to watch
		if err := p.catchUp(recorded(ctx, c, id)); err != nil {
			return err
		}
	}
	for {
		var failure error
		for e, err := range api.Events.All(following, c, api.Tail{Watch: watch, After: p.pos}) {
			if failure = err; err == nil {
				p.show(e)
			}
		}
		p.rest()
		c.Known = failure == nil
		if s, err = status(ctx, c, id); err != nil {
			return err
		}
		switch {
		case errors.Is(failure, agentos.ErrElsewhere):
			return a.acknowledge(ctx, c, id, "left for its own program to run: "+view.Plain(failure.Error()))
		case failure != nil && !errors.Is(failure, agentos.ErrClosed) && following.Err() == nil:
			a.complain(failure)
			a.err.printf("Nothing on record is lost. Once that is fixed: %s\n", a.command("resume "+id))
			if errors.Is(failure, agentos.ErrInvalid) {
				return exitUsage
			}
			return exitFailed
		case s.State.Ended() || interrupted.Err() != nil:
		case !watch.Enough(s):
			continue // someone has answered already
		case asks && slices.ContainsFunc(s.Requests, view.ForPerson):
			if asks, err = a.ask(ctx, interrupted, c, s); err != nil {
				return err
			}
			continue
		case time.Now().Before(deadline):
			a.err.printf("%s", a.waits(a.err, s))
			until, cancel := context.WithDeadline(interrupted, deadline)
			err := awaitNews(until, c, s)
			if cancel(); err != nil {
				return err
			}
			continue
		}
		return a.conclude(ctx, c, s, p)
	}
}

// awaitNews returns when something has happened to a run since s, or ctx ends.
func awaitNews(ctx context.Context, c api.Client, s agentos.Status) error {
	for _, err := range api.Events.All(ctx, c, api.Tail{Watch: api.Watch{ID: s.ID}, After: s.Pos}) {
		if ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func status(ctx context.Context, c api.Client, id string) (agentos.Status, error) {
	return api.Run.Call(ctx, c, api.Watch{ID: id})
}

// recorded yields the events that a run has now.
func recorded(ctx context.Context, c api.Client, id string) iter.Seq2[journal.Event, error] {
	return api.Events.All(ctx, c, api.Tail{Watch: api.Watch{ID: id, Until: api.Now}})
}

// conclude prints where a run has got to, and returns its exit status.
func (a *app) conclude(ctx context.Context, c api.Client, s agentos.Status, p *progress) error {
	if !a.json && (s.Changes.Landed || commits(s)) {
		a.preview(ctx, c, s.ID)
	}
	switch {
	case a.json:
		if err := printJSON(a.out, s); err != nil {
			return err
		}
	case s.State == journal.Completed && !p.printed(s.Text()):
		a.answer(s.Text())
	}
	a.err.printf("%s\n%s", a.headline(a.err, s), a.waits(a.err, s))
	switch {
	case s.State == journal.Completed:
		return nil
	case s.State.Ended():
		return exitFailed
	}
	return exitWaiting
}

// answer prints text as it is, unless a terminal would obey it.
func (a *app) answer(text string) {
	if a.out.screen {
		text = view.Plain(text)
	}
	if len(text) == 0 || text[len(text)-1] != '\n' {
		text += "\n"
	}
	a.out.printf("%s", text)
}
