package agentos

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentos/agentos/journal"
)

// A Stop names one agent or workflow, or one tenant.
type Stop struct {
	Agent  string `json:"agent,omitzero"`
	Tenant string `json:"tenant,omitzero"`
	// Since says who made it and when. [Runtime.Stops] sets it.
	Since string `json:"since,omitzero"`
}

// record returns the stop as it is stored now.
func (rt *Runtime) record(ctx context.Context, s Stop) (journal.Record, error) {
	r := journal.Record{Kind: journal.Stops, Name: "agent " + s.Agent}
	if s.Tenant != "" {
		r.Name = "tenant " + s.Tenant
	}
	switch own := ActorOf(ctx).Tenant; {
	case (s.Agent == "") == (s.Tenant == ""):
		return r, invalid("a stop names either an agent or a tenant")
	case own != "" && own != s.Tenant:
		return r, forbidden("you belong to the tenant %s, and can stop only that", own)
	}
	stored, err := rt.store.Records(ctx, r.Kind, r.Name)
	return append(stored, r)[0], err
}

// Stop cancels every unfinished run that has a task of an agent or a tenant, in any
// process, and refuses new ones until [Runtime.Lift]. It returns the ids of those runs.
func (rt *Runtime) Stop(ctx context.Context, s Stop) (runs []string, _ error) {
	r, err := rt.record(ctx, s)
	if err == nil && r.Value == "" {
		r.Value = "since " + time.Now().UTC().Format(time.DateTime) + " UTC"
		if name := ActorOf(ctx).Name; name != "" {
			r.Value += ", by " + name
		}
		err = rt.store.Replace(ctx, r, "")
	}
	if err != nil && !errors.Is(err, journal.ErrConflict) {
		return nil, err
	}
	tasks, err := rt.store.Tasks(ctx, journal.Filter{Name: s.Agent, Tenant: s.Tenant, States: journal.Unfinished})
	if err != nil {
		return nil, err
	}
	for _, t := range tasks {
		runs = append(runs, t.Run)
	}
	runs = slices.Compact(slices.Sorted(slices.Values(runs)))
	var group errgroup.Group
	group.SetLimit(256)
	for _, id := range runs {
		group.Go(func() error {
			if _, err := rt.Cancel(ctx, id); !errors.Is(err, journal.ErrEnded) {
				return err
			}
			return nil
		})
	}
	return runs, group.Wait()
}

// Lift ends a stop.
func (rt *Runtime) Lift(ctx context.Context, s Stop) error {
	r, err := rt.record(ctx, s)
	switch {
	case err != nil:
		return err
	case r.Value == "":
		return invalid("%s is not stopped", r.Name)
	case ActorOf(ctx).Tenant != "":
		return forbidden("a stop can be lifted only by someone who acts for all tenants")
	}
	if err := byPerson(ctx, "lift a stop"); err != nil {
		return err
	}
	return rt.store.Replace(ctx, journal.Record{Kind: r.Kind, Name: r.Name}, r.Value)
}

// Stops lists those in force.
func (rt *Runtime) Stops(ctx context.Context) (stops []Stop, _ error) {
	records, err := rt.store.Records(ctx, journal.Stops, "")
	for _, r := range records {
		if kind, name, _ := strings.Cut(r.Name, " "); kind == "agent" {
			stops = append(stops, Stop{Agent: name, Since: r.Value})
		} else if _, err := tenantOf(ctx, name); err == nil {
			stops = append(stops, Stop{Tenant: name, Since: r.Value})
		}
	}
	return stops, err
}
