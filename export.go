package agentos

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"regexp"
	"slices"

	"github.com/agentos/agentos/journal"
)

// exportFormat is the version of an export.
const exportFormat = 1

// A Piece is one line of an export: its head, an event, a blob, or its end.
type Piece struct {
	Format int           `json:"agentos_export,omitzero"`
	Run    string        `json:"run,omitzero"`
	Event  journal.Event `json:"event,omitzero"`
	Blob   []byte        `json:"blob,omitzero"`
	// Pieces counts those before the end.
	Pieces int `json:"pieces,omitzero"`
}

// Export yields all that the run needs to be replayed elsewhere, the turns before it included.
func (r *Run) Export(ctx context.Context) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		count, more := 0, true
		emit := func(p Piece) { count, more = count+1, more && yield(p, nil) }
		var runs []string
		for id := r.ID; id != ""; {
			t, err := r.rt.store.Task(ctx, id)
			if err == nil && t.ID != t.Run {
				t, err = r.rt.store.Task(ctx, t.Run)
			}
			if err != nil {
				yield(Piece{}, err)
				return
			}
			runs, id = append(runs, t.ID), cmp.Or(t.Follows, t.Undoes)
		}
		emit(Piece{Format: exportFormat, Run: r.ID})
		seen := map[string]bool{}
		for _, run := range slices.Backward(runs) {
			for e, err := range (&Run{run, r.rt}).Follow(ctx, 0, nil) {
				if err == nil && e.Pos != 0 {
					err = journal.Walk(e.Data, seen, r.rt.blobs(ctx), func(data []byte) { emit(Piece{Blob: append([]byte{}, data...)}) })
					emit(Piece{Event: e})
				}
				if err != nil && more {
					yield(Piece{}, err)
				}
				if err != nil || !more {
					return
				}
			}
		}
		emit(Piece{Pieces: count})
	}
}

// Import stores the runs of an export that are not here yet, and returns the one that was exported.
// They never go on: one that was unfinished ends as cancelled. They can be read, replayed and forked.
func (rt *Runtime) Import(ctx context.Context, pieces []Piece) (*Run, error) {
	if err := administers(ctx, "import a run"); err != nil || !ActorOf(ctx).owns() {
		return nil, cmp.Or(err, forbidden("only an admin of all tenants can import a run"))
	}
	switch n := len(pieces); {
	case n == 0 || pieces[0].Format == 0:
		return nil, invalid("this is not an export of a run")
	case pieces[0].Format > exportFormat:
		return nil, invalid("its format is version %d, and this AgentOS reads up to %d: upgrade AgentOS", pieces[0].Format, exportFormat)
	case pieces[n-1].Pieces != n-1:
		return nil, invalid("the export is cut short, or has lost a line")
	}
	in := importing{rt: rt, blobs: map[string][]byte{}, tasks: map[string]journal.Task{}, had: map[string]bool{}, seen: map[string]bool{}}
	for _, p := range pieces {
		if p.Blob != nil {
			in.blobs[journal.NewBlob(p.Blob).Hash] = p.Blob
		}
	}
	for _, p := range pieces {
		if p.Event.Data != nil {
			if err := in.add(ctx, p.Event); err != nil {
				return nil, invalid("event %d of task %.40s: %w", p.Event.Seq, p.Event.Task, err)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(in.tasks)) {
		if err := in.close(ctx, in.tasks[id]); err != nil {
			return nil, invalidError{err}
		}
	}
	if run := pieces[0].Run; !in.had[run] && in.tasks[run].ID == "" {
		return nil, invalid("the export lacks the run that it names")
	} else if len(in.appends) > 0 {
		if err := rt.store.Append(ctx, in.appends...); err != nil {
			return nil, err
		}
	}
	return rt.Find(ctx, pieces[0].Run)
}

type importing struct {
	rt      *Runtime
	blobs   map[string][]byte
	tasks   map[string]journal.Task
	had     map[string]bool // by run
	seen    map[string]bool // by blob
	appends []journal.Append
}

func (in *importing) add(ctx context.Context, e journal.Event) error {
	if created, ok := e.Data.(journal.TaskCreated); ok {
		if _, err := in.rt.store.Task(ctx, e.Task); e.Task == e.Run && !errors.Is(err, journal.ErrNotFound) {
			in.had[e.Run] = true
			return err
		} else if !taskID.MatchString(e.Task) || e.Task != e.Run && in.tasks[e.Run].ID == "" && !in.had[e.Run] {
			return errors.New("it is not a task of a run in this export")
		}
		created.Origin, created.Key, created.Topic = journal.Imported, "", ""
		e.Data = created
	}
	if in.had[e.Run] {
		return nil
	}
	t := in.tasks[e.Task]
	a := journal.Append{Task: e.Task, After: t.Seq, Epoch: t.Epoch, Events: []journal.Event{e}}
	err := journal.Walk(e.Data, in.seen, func(hash string) ([]byte, error) {
		if in.blobs[hash] == nil {
			return nil, errors.New("its blob " + hash + " is missing, or has been changed")
		}
		return in.blobs[hash], nil
	}, func(data []byte) { a.Blobs = append(a.Blobs, journal.NewBlob(data)) })
	if err == nil {
		in.tasks[e.Task], _, err = t.Admit(a)
	}
	in.appends = append(in.appends, a)
	return err
}

// close ends a task that was unfinished.
func (in *importing) close(ctx context.Context, t journal.Task) error {
	if t.State.Ended() {
		return nil
	}
	ended := journal.TaskEnded{State: journal.Cancelled, Reason: "imported while " + string(t.State) + ": " + t.Reason}
	for _, p := range []journal.Payload{journal.CancelRequested{By: "its import"}, journal.TaskClaimed{}, ended} {
		if err := in.add(ctx, journal.Event{Task: t.ID, Run: t.Run, Time: t.Updated, Data: p}); err != nil {
			return err
		}
	}
	return nil
}

var taskID = regexp.MustCompile(`^[a-z2-7]{12}$`)
