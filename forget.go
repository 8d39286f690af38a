package agentos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/agentos/agentos/internal/memory"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
)

// forgetAtOnce is how many threads' deletions may share a commit.
const forgetAtOnce = 64

// A ForgetQuery selects runs by exactly one of Runs, Var and OlderThan. A run
// takes its whole thread along: the turns before and after it, and its undos.
type ForgetQuery struct {
	Runs []string    `json:"runs,omitempty"`
	Var  journal.Var `json:"var,omitzero"`
	// OlderThan selects the threads whose runs all ended longer ago than this.
	OlderThan time.Duration `json:"older_than_ns,omitzero"`
	Tenant    string        `json:"tenant,omitzero"`
	// DryRun only says which runs would go.
	DryRun bool `json:"dry_run,omitzero"`
}

// Forgotten is what [Runtime.Forget] did.
type Forgotten struct {
	Runs []string `json:"runs"`
	// Kept are the runs that were selected, and are still there.
	Kept []Kept `json:"kept,omitempty"`
}

// Kept says why a thread's runs could not be forgotten.
type Kept struct {
	Runs   []string `json:"runs"`
	Reason string   `json:"reason"`
}

// Forget deletes ended runs from the state folder, with their blobs, their stages and
// what they wrote to memory. Their usage stays, and so does a record of who deleted them.
// It needs the role [Admin].
//
// If a run that is selected by id or variable has not ended, nothing is deleted and the
// error is [journal.ErrUnfinished]. After any other error, or a crash, call it again.
func (rt *Runtime) Forget(ctx context.Context, q ForgetQuery) (Forgotten, error) {
	ways := slices.DeleteFunc([]bool{len(q.Runs) > 0, q.Var.Name != "", q.OlderThan != 0}, func(given bool) bool { return !given })
	if len(ways) != 1 || q.OlderThan < 0 {
		return Forgotten{}, invalid("say what to forget by exactly one of: the ids of runs, a variable, or an age above zero")
	}
	tenant, err := tenantOf(ctx, q.Tenant)
	if err = cmp.Or(err, byPerson(ctx, "forget runs")); err != nil {
		return Forgotten{}, err
	}
	if !ActorOf(ctx).Holds(Admin) {
		return Forgotten{}, forbidden("forgetting runs needs the role %s", Admin)
	}
	f := &forgetting{rt: rt, filter: journal.Filter{Roots: true, Tenant: tenant, Var: q.Var}}
	if q.OlderThan > 0 {
		f.filter.Ended = time.Now().Add(-q.OlderThan)
	}
	if err := f.gather(ctx, q.Runs); err != nil {
		return Forgotten{}, err
	}
	return f.finish(ctx, ActorOf(ctx).Name, q.DryRun)
}

type forgetting struct {
	rt     *Runtime
	filter journal.Filter
	// oneOrigin makes the filter's Origin count even if it is empty.
	oneOrigin bool
	// unattended leaves out the journal's scrub, which would hold up every writer at a time that nobody chose.
	unattended bool
	threads    []*doomed
	seen       map[string]bool
}

// doomed is a thread on its way out. It stays if it has an error.
type doomed struct {
	runs   []string
	tenant string
	// staged has the ids of the tasks that have a stage, by workspace.
	staged map[string][]string
	wrote  []writer
	err    error
}

// A writer is a task that has committed to memory, or begun to.
type writer struct {
	task, run, definition string
}

// gather finds the threads of some runs, or else of those that match the filter.
func (f *forgetting) gather(ctx context.Context, ids []string) error {
	f.seen = map[string]bool{}
	if len(ids) == 0 {
		return f.rt.eachTask(ctx, f.filter, func(id string) error { return f.add(ctx, id) })
	}
	for _, id := range ids {
		if stone, err := f.rt.store.Tombstone(ctx, id); err == nil && (f.filter.Tenant == "" || f.filter.Tenant == stone.Tenant) {
			continue // only the scrub may be left to do
		}
		t, err := f.rt.findOf(ctx, id, f.filter.Tenant)
		if err == nil && t.ID != t.Run {
			err = invalid("%s is only a step of run %s, which is forgotten as a whole: name that", t.ID, t.Run)
		}
		if err == nil {
			err = f.add(ctx, t.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add takes in a run's thread, unless that has a run which is too young.
func (f *forgetting) add(ctx context.Context, run string) error {
	if f.seen[run] {
		return nil
	}
	roots, err := f.rt.store.Tasks(ctx, journal.Filter{Thread: run})
	if len(roots) == 0 {
		return err
	}
	d, byAge := &doomed{tenant: roots[0].Tenant, staged: map[string][]string{}}, !f.filter.Ended.IsZero()
	for _, t := range slices.Backward(roots) {
		f.seen[t.ID], d.runs = true, append(d.runs, t.ID)
	}
	for _, root := range roots {
		tasks, err := f.rt.store.Tasks(ctx, journal.Filter{Run: root.ID})
		if err != nil {
			return err
		}
		for _, t := range tasks {
			switch {
			case byAge && (!t.State.Ended() || !t.Updated.Before(f.filter.Ended) || f.oneOrigin && root.Origin != f.filter.Origin):
				return nil
			case !t.State.Ended():
				return unfinished(run, t)
			case d.err == nil:
				d.err = f.traces(ctx, d, t)
			}
		}
	}
	f.threads = append(f.threads, d)
	return nil
}

func unfinished(selected string, t journal.Task) error {
	which := "run " + t.Run
	if t.Run != selected {
		which += ", of the same thread as " + selected + ","
	}
	return invalid("nothing was forgotten, because %s is %s: %w. Cancel it or let it finish first", which, t.State, journal.ErrUnfinished)
}

// traces notes where a task may have left something outside the journal.
func (f *forgetting) traces(ctx context.Context, d *doomed, t journal.Task) error {
	if t.Definition == "" || t.Origin == journal.Imported {
		return nil
	}
	p, err := f.rt.engine.Program(ctx, t.Definition)
	if err != nil {
		return err
	}
	if p.Stage != nil {
		d.staged[p.Stage.Dir] = append(d.staged[p.Stage.Dir], t.ID)
	}
	commits, err := f.rt.store.Events(ctx, journal.Query{Task: t.ID, Type: journal.MemoryCommitting{}.Type().Name, Limit: 1})
	if len(commits) > 0 {
		d.wrote = append(d.wrote, writer{t.ID, t.Run, t.Definition})
	}
	return err
}

// finish deletes the threads. The journal goes last, since it alone says what else there is to delete.
func (f *forgetting) finish(ctx context.Context, by string, dry bool) (done Forgotten, err error) {
	f.forgetMemory(ctx, dry)
	if !dry {
		f.forgetStages(ctx)
		var deleting errgroup.Group
		deleting.SetLimit(forgetAtOnce)
		for _, d := range f.threads {
			if d.err == nil {
				deleting.Go(func() error { d.err = f.rt.store.Forget(ctx, d.runs, by, time.Now()); return nil })
			}
		}
		if err = deleting.Wait(); !f.unattended {
			err = errors.Join(err, f.rt.store.Scrub(ctx))
		}
	}
	for _, d := range f.threads {
		if d.err == nil {
			done.Runs = append(done.Runs, d.runs...)
		} else if done.Kept = append(done.Kept, Kept{d.runs, d.err.Error()}); len(done.Kept) <= maxFlaws {
			err = errors.Join(err, fmt.Errorf("%s cannot be forgotten yet: %w", strings.Join(d.runs, ", "), d.err))
		}
	}
	return done, err
}

// forgetMemory deletes nothing of a thread until it has reached all of that thread's stores.
func (f *forgetting) forgetMemory(ctx context.Context, dry bool) {
	banks, scrubs := map[string]func() (memory.Bank, error){}, map[knowledge.Scrubber][]*doomed{}
	for _, d := range f.threads {
		for _, w := range d.wrote {
			if banks[w.definition] == nil {
				banks[w.definition] = sync.OnceValues(func() (memory.Bank, error) { return f.rt.bankOf(ctx, w.definition) })
			}
			if _, err := banks[w.definition](); err != nil && d.err == nil {
				d.err = fmt.Errorf("task %s wrote to memory, which cannot be reached from here: %w", w.task, err)
			}
		}
		for i := 0; i < len(d.wrote) && d.err == nil && !dry; i++ {
			w := d.wrote[i]
			bank, _ := banks[w.definition]()
			bank.Tenant, bank.Run = d.tenant, w.run
			var paths []string
			if paths, d.err = f.rt.written(ctx, w.task); d.err == nil {
				d.err = bank.Forget(ctx, w.task, paths)
			}
			if s, ok := bank.Store.(knowledge.Scrubber); ok {
				scrubs[s] = append(scrubs[s], d)
			}
		}
	}
	for s, threads := range scrubs {
		holdBack(threads, s.Scrub(ctx))
	}
}

// holdBack keeps some threads if there is an error.
func holdBack(threads []*doomed, err error) {
	for _, d := range threads {
		d.err = cmp.Or(d.err, err)
	}
}

// bankOf opens the memory of a definition's agent, in the store of the config that it came from.
func (rt *Runtime) bankOf(ctx context.Context, definition string) (memory.Bank, error) {
	p, err := rt.engine.Program(ctx, definition)
	if err != nil {
		return memory.Bank{}, err
	}
	b, err := rt.engine.Bind(ctx, definition)
	if err != nil {
		return memory.Bank{}, err
	}
	bank, err := b.Memory(ctx)
	bank.Agent = p.Name
	return bank, err
}

// written returns the paths that a task asked to remember something under.
func (rt *Runtime) written(ctx context.Context, task string) (paths []string, _ error) {
	for q := (journal.Query{Task: task, Type: journal.ToolFinished{}.Type().Name, Limit: indexPage}); ; {
		events, err := rt.store.Events(ctx, q)
		for _, e := range events {
			if q.After = e.Pos; e.Data.(journal.ToolFinished).Memory != nil {
				for _, w := range e.Data.(journal.ToolFinished).Memory.Writes {
					paths = append(paths, w.Path)
				}
			}
		}
		if len(events) < q.Limit {
			return paths, err
		}
	}
}

func (f *forgetting) forgetStages(ctx context.Context) {
	type place struct{ dir, tenant string }
	places := map[place][]*doomed{}
	for _, d := range f.threads {
		for dir := range d.staged {
			if at := (place{dir, d.tenant}); d.err == nil {
				places[at] = append(places[at], d)
			}
		}
	}
	for at, threads := range places {
		var tasks []string
		for _, d := range threads {
			tasks = append(tasks, d.staged[at.dir]...)
		}
		holdBack(threads, f.rt.engine.Workspace(&journal.Stage{Dir: at.dir}).Purge(ctx, at.tenant, tasks))
	}
}
