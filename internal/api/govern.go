package api

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
)

// Usage sums the ledger.
var Usage = op("GET /v1/usage", "sum the ledger", View, 0, func(ctx context.Context, rt *agentos.Runtime, in journal.UsageQuery) ([]journal.UsageRow, error) {
	in.By = cmp.Or(in.By, journal.ByModel)
	return rt.Usage(ctx, in)
})

// Balances says how the shared budgets stand.
var Balances = op("GET /v1/budgets", "read the shared budgets", View, 0, func(ctx context.Context, rt *agentos.Runtime, _ Nothing) ([]agentos.Balance, error) {
	return rt.Balances(ctx)
})

// Nodes lists those of the cluster. There are none on one machine, or for a caller of one tenant.
var Nodes = op("GET /v1/nodes", "list the cluster's nodes", View, 0, func(ctx context.Context, rt *agentos.Runtime, _ Nothing) ([]journal.Node, error) {
	return rt.Nodes(ctx)
})

// Decisions explains each decision of a run.
var Decisions = stream("GET /v1/runs/{id}/decisions", "explain a run's decisions", View, 0, onRun(func(ctx context.Context, run *agentos.Run, _ ID) (iter.Seq2[agentos.Explanation, error], error) {
	return run.Decisions(ctx, nil), nil
}))

// A Draft is controls to try on a run.
type Draft struct {
	ID       string           `json:"id"`
	Controls agentos.Controls `json:"controls"`
}

// Compare is Decisions with what a draft would have decided.
var Compare = stream("POST /v1/runs/{id}/comparison", "try a policy on a run", Administer, textLimit, onRun(func(ctx context.Context, run *agentos.Run, in Draft) (iter.Seq2[agentos.Explanation, error], error) {
	return run.Decisions(ctx, &in.Controls), nil
}))

// Try explains what would be decided on a call.
var Try = op("POST /v1/policy/trial", "try a call on the policy", Operate, usualLimit, func(ctx context.Context, rt *agentos.Runtime, in agentos.Question) (agentos.Explanation, error) {
	return rt.Explain(ctx, in)
})

// Keys returns the JWKS for calls' tokens.
var Keys = op("GET /v1/keys", "read the key for calls' tokens", View, 0, func(_ context.Context, rt *agentos.Runtime, _ Nothing) (jsontext.Value, error) {
	return rt.Keys()
})

// Stops lists those in force.
var Stops = op("GET /v1/stops", "list stops", View, 0, func(ctx context.Context, rt *agentos.Runtime, _ Nothing) ([]agentos.Stop, error) {
	return rt.Stops(ctx)
})

// Stop returns the ids of the runs that it has cancelled.
var Stop = op("POST /v1/stops", "stop an agent or a tenant", Operate, usualLimit, func(ctx context.Context, rt *agentos.Runtime, in agentos.Stop) ([]string, error) {
	return rt.Stop(ctx, in)
})

// Lift ends a stop.
var Lift = op("DELETE /v1/stops", "lift a stop", Own, 0, func(ctx context.Context, rt *agentos.Runtime, in agentos.Stop) (Nothing, error) {
	return Nothing{}, rt.Lift(ctx, in)
})

// A Finding is one entry of an audit or, at its end, the report.
type Finding struct {
	Entry  *journal.Entry       `json:"entry,omitzero"`
	Report *agentos.AuditReport `json:"report,omitzero"`
}

// Audit verifies journals.
var Audit = stream("POST /v1/audit", "audit the journal", Administer, filesLimit, func(ctx context.Context, rt *agentos.Runtime, q agentos.AuditQuery) (iter.Seq2[Finding, error], error) {
	return func(yield func(Finding, error) bool) {
		errEnough := errors.New("enough")
		report, err := rt.Audit(ctx, q, func(e journal.Entry) error {
			if !yield(Finding{Entry: &e}, nil) {
				return errEnough
			}
			return nil
		})
		if !errors.Is(err, errEnough) {
			yield(Finding{Report: &report}, err)
		}
	}, nil
})

// Forget deletes ended runs. Those that it had to keep are in the result, and are no error.
var Forget = op("POST /v1/forget", "forget runs", Administer, usualLimit, func(ctx context.Context, rt *agentos.Runtime, in agentos.ForgetQuery) (agentos.Forgotten, error) {
	done, err := rt.Forget(ctx, in)
	if len(done.Kept) > 0 {
		err = nil
	}
	return done, err
})

// Me returns who the caller is.
var Me = op("GET /v1/me", "say who you are", View, 0, func(ctx context.Context, _ *agentos.Runtime, _ Nothing) (agentos.Actor, error) {
	return agentos.ActorOf(ctx), nil
})

// NewToken is what a token is issued for.
type NewToken struct {
	agentos.Actor
	Expires time.Time `json:"expires,omitzero"`
}

// Issued is a token with its secret, which is shown only once.
type Issued struct {
	agentos.Token
	Secret string `json:"token"`
}

// Issue makes a token.
var Issue = op("POST /v1/tokens", "issue a token", Administer, usualLimit, func(ctx context.Context, rt *agentos.Runtime, in NewToken) (Issued, error) {
	t, secret, err := rt.Issue(ctx, agentos.Token{Actor: in.Actor, Expires: in.Expires})
	return Issued{t, secret}, err
})

// Tokens lists tokens and sessions.
var Tokens = op("GET /v1/tokens", "list tokens", Administer, 0, func(ctx context.Context, rt *agentos.Runtime, _ Nothing) ([]agentos.Token, error) {
	return rt.Tokens(ctx)
})

// Revoke deletes the token that has an id, or all of a name.
var Revoke = op("DELETE /v1/tokens/{id}", "revoke a token", Administer, 0, func(ctx context.Context, rt *agentos.Runtime, in ID) ([]agentos.Token, error) {
	return rt.Revoke(ctx, in.ID)
})
