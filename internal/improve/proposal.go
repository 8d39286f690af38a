package improve

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
)

// maxProposals is how many of the latest are listed and watched.
const maxProposals = 100

// A State is how far a proposal has got.
type State string

// The states. A proposal is refused by its comparison, and dropped by a person or a fault.
const (
	Running     State = "running"
	Waiting     State = "waiting"
	Refused     State = "refused"
	Dropped     State = "dropped"
	Landed      State = "landed"
	RollingBack State = "rolling_back"
	RolledBack  State = "rolled_back"
)

// A Proposal is one run of the workflow. Until it has been classified, it has no tier.
type Proposal struct {
	// ID is the run's, by which it is answered and taken back.
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	State   State     `json:"state"`
	Reason  string    `json:"reason"`
	// Why is the proposer's own word.
	Why string `json:"why,omitzero"`
	Assessment
	Comparison *Comparison `json:"comparison,omitzero"`
	Watch      *Watch      `json:"watch,omitzero"`
	// Undo is the latest run that set out to take it back.
	Undo string `json:"undo,omitzero"`

	run    journal.Task
	passed Gates
}

// List returns the latest proposals for a runtime's config, newest first. It changes nothing.
func List(ctx context.Context, rt *agentos.Runtime) ([]Proposal, error) {
	runs, err := rt.Runs(ctx, journal.Filter{Name: Name, Origin: rt.File(), Limit: maxProposals})
	if err != nil {
		return nil, err
	}
	var all []Proposal
	for _, run := range runs {
		source, err := sourceAt(ctx, rt, run.Definition)
		if _, ours := sourceOf(source); err != nil {
			return nil, err
		} else if !ours || run.Fork != nil || run.State == journal.Completed && run.Changes.Files == 0 {
			continue
		}
		p, err := read(ctx, rt, run.ID)
		if err == nil && p.run.Changes.Landed {
			err = errors.Join(p.findUndo(ctx, rt), p.watch(ctx, rt))
		}
		if all = append(all, p); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// sourceAt returns the source of a definition.
func sourceAt(ctx context.Context, rt *agentos.Runtime, definition string) ([]byte, error) {
	def, err := journal.ReadDefinition(ctx, rt.Store(), definition)
	return def.Source, err
}

// read folds a run's steps into a proposal.
func read(ctx context.Context, rt *agentos.Runtime, id string) (p Proposal, _ error) {
	run, err := rt.Find(ctx, id)
	if err != nil {
		return p, err
	}
	s, err := run.Status(ctx)
	refused := false
	for _, child := range s.Children {
		done := child.State == journal.Completed
		switch {
		case child.For == "propose": // a revision begins again
			p = Proposal{}
		case child.For == "apply" && done:
			p.Why = child.Text()
		case child.For == "classify" && done:
			p.passed, err = Gates{}, errors.Join(err, json.Unmarshal(child.Output, &p.Assessment))
		case child.For == "review":
			p.passed.Review = done
		case child.For == "compare" && done:
			p.Comparison = new(Comparison)
			err = errors.Join(err, json.Unmarshal(child.Output, p.Comparison, journal.JSON))
			p.passed.Compare = p.Comparison.Won
		case child.For == "refuse":
			refused = true
		case child.For == "approve":
			p.passed.Approve = done
		}
	}
	if p.ID, p.Created, p.Reason, p.run = s.ID, s.Created, s.Reason, s.Task; p.Agent == "" {
		p.Agent = s.Title
	}
	switch {
	case s.Changes.Landed:
		p.State, p.Reason = Landed, ""
	case refused:
		p.State = Refused
	case s.State.Ended():
		p.State = Dropped
	case s.NeedsPerson():
		p.State = Waiting
	default:
		p.State = Running
	}
	return p, err
}

// findUndo follows the runs that take a proposal back, and those that take those back.
func (p *Proposal) findUndo(ctx context.Context, rt *agentos.Runtime) error {
	thread, err := rt.Store().Tasks(ctx, journal.Filter{Thread: p.ID})
	for last, i := p.ID, len(thread)-1; i >= 0; i-- {
		t := thread[i]
		if t.Undoes != last {
			continue
		} else if p.State != RolledBack {
			p.Undo = t.ID
		}
		switch done := t.State == journal.Completed; {
		case done && p.State == RolledBack:
			last, p.State = t.ID, Landed
		case done:
			last, p.State = t.ID, RolledBack
		case !t.State.Ended() && p.State == Landed:
			p.State, p.Reason = RollingBack, t.Reason
		}
	}
	return err
}
