package agentos

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/engine"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

type (
	// An Action is [Allow], [Ask] or [Deny].
	Action = control.Action
	// Facts are what a policy decides on.
	Facts = control.Call
	// A Trial is what one rule makes of the facts.
	Trial = control.Trial
	// A PolicyDecision is an action and the reason for it.
	PolicyDecision = control.Decision
)

// An Explanation is one decision of a policy: its facts, the rules that were tried and its outcome.
type Explanation struct {
	// Task, Seq and Time name the event that records it, if it was a real one.
	Task string    `json:"task,omitzero"`
	Seq  int64     `json:"seq,omitzero"`
	Time time.Time `json:"time,omitzero"`
	// Request is the one that it opened.
	Request  string         `json:"request,omitzero"`
	Facts    Facts          `json:"facts"`
	Trials   []Trial        `json:"rules"`
	Decision PolicyDecision `json:"decision"`
	// Now is what a draft would decide on the same facts.
	Now *PolicyDecision `json:"now,omitzero"`
}

// Changed reports whether the decision would now go another way.
func (e Explanation) Changed() bool {
	return e.Now != nil && (e.Now.Action != e.Decision.Action || e.Now.Action == Ask && e.Now.Role != e.Decision.Role ||
		!slices.EqualFunc(e.Now.Results, e.Decision.Results, slices.Equal))
}

// Decisions explains each decision that the policy has made in a run, by the snapshot then in
// force. With a draft, it also says what that would have decided.
func (r *Run) Decisions(ctx context.Context, draft *Controls) iter.Seq2[Explanation, error] {
	now, invalidDraft := control.Compile(*cmp.Or(draft, &Controls{}), r.rt.catalogue().mask)
	return replaying(ctx, r, func(f *engine.Frame, emit func(Explanation)) error {
		if invalidDraft != nil {
			return invalidError{invalidDraft}
		} else if !f.Decides {
			return nil
		}
		facts, governed, err := f.Facts(f.Program)
		if !governed || err != nil {
			return err
		}
		then, err := f.Controls(ctx)
		if err != nil {
			return err
		}
		x := explain(then, facts)
		if asked, ok := f.Data.(journal.ApprovalRequested); ok {
			x.Request = asked.ID
		}
		if x.Task, x.Seq, x.Time = f.Task, f.Seq, f.Time; draft != nil {
			x.Now = new(now.Decide(facts))
		}
		emit(x)
		return nil
	}, nil)
}

func explain(s *control.Snapshot, facts control.Call) Explanation {
	return Explanation{Facts: facts, Trials: s.Explain(facts), Decision: s.Decide(facts)}
}

// A Question is a call that no task has made.
type Question struct {
	Agent     string            `json:"agent"`
	Tool      string            `json:"tool"`
	Args      jsontext.Value    `json:"args,omitzero"`
	Tenant    string            `json:"tenant,omitzero"`
	Vars      map[string]string `json:"vars,omitempty"`
	Untrusted bool              `json:"untrusted,omitzero"`
}

// Explain says what the controls in force would decide on a call, were it the first of a run.
func (rt *Runtime) Explain(ctx context.Context, q Question) (x Explanation, err error) {
	a, err := rt.catalogue().agent(q.Agent)
	if err != nil {
		return x, err
	}
	if q.Tenant, err = tenantOf(ctx, q.Tenant); err != nil {
		return x, err
	}
	definition, _, err := rt.withSets(ctx, a)
	if err != nil {
		return x, err
	}
	program, err := rt.engine.Define(definition)
	if err != nil {
		return x, err
	}
	created := journal.TaskCreated{Tenant: cmp.Or(q.Tenant, DefaultTenant), Vars: q.Vars, Caller: ActorOf(ctx).Name, Workflow: a.def.Plan != nil}
	facts, err := kernel.Suppose(program, created, model.Call{Name: q.Tool, Args: q.Args})
	if err != nil {
		return x, invalidError{err}
	}
	facts.Untrusted = q.Untrusted
	controls, err := rt.catalogue().governor.inForce()
	if err != nil {
		return x, err
	}
	return explain(controls, facts), nil
}

// Keys returns the JWKS with which the token of any call from this state folder, or this cluster, can be verified.
func (rt *Runtime) Keys() ([]byte, error) {
	signer, err := rt.engine.Signer()
	if err != nil {
		return nil, err
	}
	return signer.Keys(), nil
}
