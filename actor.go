package agentos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// An Actor is who asks the runtime for something. A context without one acts as
// the program itself, which has no name, sees every tenant and holds every role.
type Actor struct {
	// Name goes on the record, and is the caller of the runs that it starts.
	Name string `json:"name"`
	// Tenant, if set, is the only one whose runs, usage and memory it can reach.
	Tenant string `json:"tenant,omitzero"`
	// Roles say which requests it may answer, of those that name a role.
	Roles []string `json:"roles"`
}

// The roles that the runtime knows. Any other is an approver's: it may answer the
// requests that name no role, its own, or one below it in [Controls.Roles].
const (
	Viewer   = "viewer"   // reads
	Operator = "operator" // also starts and steers runs, and answers questions and tasks that are stuck
	Admin    = control.Admin
)

// Holds reports whether the actor has a role. An admin has all.
func (a Actor) Holds(role string) bool {
	return slices.Contains(a.Roles, role) || slices.Contains(a.Roles, Admin)
}

// Approves reports whether it has an approver's role.
func (a Actor) Approves() bool {
	return slices.ContainsFunc(a.Roles, func(role string) bool { return role != Viewer && role != Operator })
}

type actorKey struct{}

// As returns a context that acts for someone.
func As(ctx context.Context, a Actor) context.Context {
	a.Name = strings.ToValidUTF8(a.Name, "\uFFFD")
	return context.WithValue(ctx, actorKey{}, a)
}

// ActorOf returns who a context acts for.
func ActorOf(ctx context.Context) Actor {
	if a, ok := ctx.Value(actorKey{}).(Actor); ok {
		return a
	}
	return Actor{Roles: []string{Admin}}
}

func forbidden(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrForbidden, fmt.Sprintf(format, args...))
}

// tenantOf returns the tenant that a call is about, or "" if neither it nor its actor names one.
func tenantOf(ctx context.Context, named string) (string, error) {
	own := ActorOf(ctx).Tenant
	if own != "" && named != "" && named != own {
		return "", forbidden("you belong to the tenant %s", own)
	}
	return cmp.Or(own, named), nil
}

// byPerson refuses what no agent may do.
func byPerson(ctx context.Context, what string) error {
	if task := tool.Caller(ctx); task != "" {
		return forbidden("only a person can %s, and this comes from a tool of task %s", what, task)
	}
	return nil
}

// administers refuses what only a person who is an admin may do.
func administers(ctx context.Context, what string) error {
	if !ActorOf(ctx).Holds(Admin) {
		return forbidden("only an admin can %s", what)
	}
	return byPerson(ctx, what)
}

// owns reports whether the actor is an admin of all tenants.
func (a Actor) owns() bool { return a.Holds(Admin) && a.Tenant == "" }

// authorise checks that an actor may give an answer, and returns the role that it
// escalates to, if any. Anyone may pass a request up.
func authorise(ctx context.Context, controls *control.Snapshot, r journal.Request, d Decision) (role string, _ error) {
	if err := byPerson(ctx, "answer a request"); err != nil {
		return "", err
	}
	who, above := ActorOf(ctx), controls.Above(r.Role)
	holds := func(role string) bool { return role == r.Role || slices.Contains(above, role) }
	switch passes := d.Verdict == Escalate && d.Model == ""; {
	case passes && len(above) == 0:
		return "", invalid("request %s is with %s already, and no role is above that", r.ID, r.Role)
	case passes && (r.Role != "" || controls.Roles != nil) && d.Role != "" && !slices.Contains(above, d.Role):
		return "", invalid("request %s can only go up to %s, not to %q", r.ID, strings.Join(above, " or "), d.Role)
	case passes:
		return cmp.Or(d.Role, above[0]), nil
	case r.Role != "" && !slices.ContainsFunc(who.Roles, holds):
		return "", forbidden("request %s needs the role %s", r.ID, strings.Join(append([]string{r.Role}, above...), " or "))
	case r.Role == "" && len(who.Roles) > 0 && !who.Approves() && (!who.Holds(Operator) || r.Kind != journal.Question && r.Kind != journal.Stuck && r.Kind != journal.Result):
		return "", forbidden("request %s needs an approver's role", r.ID)
	case who.Tenant != "" && d.Verdict == Approve && r.Budget != nil && r.Role != "":
		return "", forbidden("the %s budget can be raised only by an admin of all tenants", r.Budget.Scope)
	}
	return d.Role, nil
}
