package agentos

import (
	"context"
	"errors"
	"strings"

	"github.com/agentos/agentos/journal"
)

// Delivery is what became of a message.
type Delivery string

// The ways in which [Runtime.Send] delivers.
const (
	Queued     Delivery = "queued"      // the model hears it at its next step
	Answered   Delivery = "answered"    // it answered the model's question
	FollowedUp Delivery = "followed_up" // the task had ended, so it began the next turn
)

// Send gives a run a message. It returns the run that will hear it: the same
// one, or if that has ended, a new one with its history and definition.
func (rt *Runtime) Send(ctx context.Context, id, text string) (*Run, Delivery, error) {
	t, err := rt.find(ctx, id)
	if err != nil {
		return nil, Queued, err
	}
	if strings.TrimSpace(text) == "" {
		return nil, Queued, invalid("the message is empty")
	}
	s, err := rt.status(ctx, t)
	if err != nil {
		return nil, Queued, err
	}
	for _, r := range s.Requests {
		if r.Kind == journal.Question {
			run, err := rt.Decide(ctx, r.ID, Decision{Verdict: Approve, Message: text})
			return run, Answered, err
		}
	}
	if text, err = rt.admit(ctx, t.Definition, text); err != nil {
		return nil, Queued, err
	}
	delivery, id := Queued, t.Run
	err = rt.engine.Tell(ctx, t, journal.MessageReceived{Text: text, By: ActorOf(ctx).Name})
	for i := 0; i < len(s.Children) && err == nil; i++ {
		if child := s.Children[i]; !child.State.Ended() && !child.Solo {
			_ = rt.engine.Tell(ctx, child.Task, journal.MessageReceived{Text: text, By: ActorOf(ctx).Name}) // it may have just ended
		}
	}
	if errors.Is(err, journal.ErrEnded) {
		delivery = FollowedUp
		id, err = rt.followUp(ctx, t.ID, text)
	} else if errors.Is(err, journal.ErrLanding) {
		err = invalidError{err}
	}
	run, err := rt.handle(id, err)
	return run, delivery, err
}

// Pause stops a run once the calls in flight have ended, until [Runtime.Resume].
func (rt *Runtime) Pause(ctx context.Context, id string) (*Run, error) {
	t, err := rt.find(ctx, id)
	if err != nil {
		return nil, err
	}
	return rt.handle(t.Run, rt.tell(ctx, t, journal.PauseRequested{By: ActorOf(ctx).Name}))
}

// Resume ends a run's pause, if it has one, and drives it on.
func (rt *Runtime) Resume(ctx context.Context, id string) (*Run, error) {
	t, err := rt.find(ctx, id)
	if err == nil && t.Paused {
		err = rt.tell(ctx, t, journal.ResumeRequested{By: ActorOf(ctx).Name})
	}
	return rt.drive(t.Run, err)
}

// Cancel stops a run now and for good, its processes included. Any process can
// cancel any run. Wait on the result to see it end.
func (rt *Runtime) Cancel(ctx context.Context, id string) (*Run, error) {
	t, err := rt.find(ctx, id)
	if err == nil && t.State != journal.Cancelled {
		if err = rt.tell(ctx, t, journal.CancelRequested{By: ActorOf(ctx).Name}); err == nil {
			rt.engine.Drive(t.Run)
		}
	}
	return rt.handle(t.Run, err)
}
