package agentos

import (
	"cmp"
	"context"
	"errors"

	"github.com/agentos/agentos/journal"
)

// maxFlaws is how many flaws a report lists.
const maxFlaws = 100

// An AuditQuery says what to audit. The zero AuditQuery is everything that the actor may see.
type AuditQuery struct {
	// Run is the id of a run, or of one of its tasks.
	Run    string `json:"run,omitzero"`
	Tenant string `json:"tenant,omitzero"`
	// Against holds the entries of an earlier audit. Each task that has a head there must
	// still hold the same events, unless it has been forgotten. The chain has no key,
	// so only this shows a journal that someone has rewritten together with its hashes.
	Against []journal.Entry `json:"against,omitzero"`
}

// An AuditReport is the verdict of an audit, which has passed if Flawed is 0.
type AuditReport struct {
	Tasks  int64 `json:"tasks"`
	Events int64 `json:"events"`
	// Flaws lists the first 100 of the Flawed.
	Flawed int64          `json:"flawed"`
	Flaws  []journal.Flaw `json:"flaws"`
	// Matched and Forgotten count the heads of the earlier audit.
	Matched   int64 `json:"matched,omitzero"`
	Forgotten int64 `json:"forgotten,omitzero"`
}

// Audit verifies journals, and passes each, if that is not nil, the entries that
// say who allowed what and why: task by task, oldest first. What it finds
// is in the report, and an error means that it could not finish.
func (rt *Runtime) Audit(ctx context.Context, q AuditQuery, each func(journal.Entry) error) (AuditReport, error) {
	if each == nil {
		each = func(journal.Entry) error { return nil }
	}
	a := &audit{Verifier: journal.Verifier{Store: rt.store}, each: each}
	var err error
	if a.scope.Tenant, err = tenantOf(ctx, q.Tenant); err == nil && q.Run != "" {
		a.scope.Run, err = rt.runToAudit(ctx, q.Run, a.scope.Tenant)
	}
	if err == nil {
		err = rt.eachTask(ctx, a.scope, func(id string) error { return a.task(ctx, id) })
	}
	if err == nil && a.scope.Run+a.scope.Tenant == "" {
		err = a.strays(ctx)
	}
	if err == nil && q.Against != nil {
		err = a.against(ctx, q.Against)
	}
	return a.report, err
}

// runToAudit is find, except that a run's whole id works even if its row cannot be read.
func (rt *Runtime) runToAudit(ctx context.Context, id, tenant string) (string, error) {
	if found, err := rt.store.Index(ctx, journal.Filter{Run: id, Tenant: tenant, Limit: 1}, 0); len(found) > 0 || err != nil {
		return id, err
	}
	t, err := rt.findOf(ctx, id, tenant)
	return t.Run, err
}

type audit struct {
	journal.Verifier
	scope  journal.Filter
	each   func(journal.Entry) error
	report AuditReport
}

func (a *audit) flaw(f journal.Flaw) error {
	if a.report.Flawed++; a.report.Flawed <= maxFlaws {
		a.report.Flaws = append(a.report.Flaws, f)
	}
	return a.each(journal.Entry{Kind: journal.FlawFound, Task: f.Task, Seq: f.Seq, Reason: f.Problem})
}

func (a *audit) task(ctx context.Context, id string) error {
	var decisions journal.Decisions
	var refused error
	t, hash, err := a.Verify(ctx, id, func(before journal.Task, e journal.Event) error {
		a.report.Events++
		if entry, ok := decisions.Apply(before, e); ok {
			refused = a.each(entry)
		}
		return refused
	})
	flaw, flawed := errors.AsType[*journal.Flaw](err)
	switch {
	case refused != nil:
		return refused
	case errors.Is(err, journal.ErrNotFound): // forgotten meanwhile
		return nil
	case flawed:
		a.report.Tasks++
		return a.flaw(*flaw)
	case err != nil:
		return err
	}
	a.report.Tasks++
	head := t.Entry(journal.ChainHead)
	head.Hash = hash.String()
	return a.each(head)
}

func (a *audit) strays(ctx context.Context) error {
	flaws, err := a.Store.Strays(ctx)
	for i := 0; i < len(flaws) && err == nil; i++ {
		err = a.flaw(flaws[i])
	}
	return err
}

func (a *audit) against(ctx context.Context, earlier []journal.Entry) error {
	heads := 0
	for _, e := range earlier {
		if e.Kind != journal.ChainHead || cmp.Or(a.scope.Run, e.Run) != e.Run || !a.sees(e.Tenant) {
			continue
		}
		heads++
		if err := a.compare(ctx, e); err != nil {
			return err
		}
	}
	if heads == 0 {
		return invalid("the export has no head of any task under audit, so there is nothing to compare")
	}
	return nil
}

func (a *audit) sees(tenant string) bool { return a.scope.Tenant == "" || a.scope.Tenant == tenant }

// compare looks for an earlier head. What that says of its tenant is not taken on trust.
func (a *audit) compare(ctx context.Context, head journal.Entry) error {
	page, err := a.Store.Page(ctx, head.Task, 0, 0)
	if err == nil && !a.sees(page.Keys.Tenant) {
		err = journal.ErrNotFound
	} else if err == nil {
		err = a.Reaches(ctx, head.Task, head.Seq, head.Hash)
	}
	if flaw, ok := errors.AsType[*journal.Flaw](err); ok {
		return a.flaw(*flaw)
	} else if !errors.Is(err, journal.ErrNotFound) {
		a.report.Matched++
		return err
	}
	stone, err := a.Store.Tombstone(ctx, head.Task)
	if errors.Is(err, journal.ErrNotFound) || err == nil && !a.sees(stone.Tenant) {
		return a.flaw(journal.Flaw{Task: head.Task, Problem: "it is in the export, and is gone with no record of its deletion"})
	} else if err != nil {
		return err
	}
	a.report.Forgotten++
	return a.each(journal.Entry{Kind: journal.TaskForgotten, Time: stone.At, Run: head.Run, Task: stone.Task, Tenant: stone.Tenant, By: stone.By})
}
