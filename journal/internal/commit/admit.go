package commit

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/journal"
)

// A Row is a task, its number in the database, which is 0 until it is stored, and the hash of its last event.
type Row struct {
	N    int64
	Head journal.Hash
	journal.Task
}

// Encode returns the row's task as it is stored. Readers take its Output and Pos from its last event.
func (r *Row) Encode() ([]byte, error) {
	r.Output, r.Pos = nil, 0
	return json.Marshal(&r.Task, journal.JSON)
}

// Tables are a store's, as the open transaction has left them so far.
type Tables interface {
	// Row returns the zero Row for a task that is not there.
	Row(id string) (*Row, error)
	Keyed(tenant, key string) (bool, error)
	// Started reports whether another task of a task's run has started a call after a Pos.
	Started(task *Row, after int64) (bool, error)
	Account(name string) (journal.Account, error)
}

// A Write is an append that has been admitted. Its After is the Before of the request's next write to the task.
type Write struct {
	journal.Append
	Before, After *Row
	Payloads      []Payload
}

// Admit returns what a store must write for a request. If the request breaks a rule, that is nothing, and its Err says why.
func (r *Request) Admit(tables Tables) (writes []Write, postings []journal.Posting, err error) {
	var pending map[string]*Row
	if len(r.Appends) > 1 {
		pending = make(map[string]*Row, len(r.Appends))
	}
	row := func(id string) (*Row, error) {
		if row := pending[id]; row != nil {
			return row, nil
		}
		return tables.Row(id)
	}
	payloads := r.payloads
	r.Err = nil
	for _, a := range r.Appends {
		w := Write{Append: a, After: new(Row), Payloads: payloads[:len(a.Events)]}
		if w.Before, err = row(a.Task); err != nil {
			return nil, nil, err
		}
		if a.Spare && w.Before.State.Ended() {
			for i := range a.Events {
				a.Events[i].Pos = 0 // an earlier try may have set it
			}
			payloads = payloads[len(a.Events):]
			continue
		}
		var posted []journal.Posting
		var refusal error
		w.After.Task, posted, refusal = w.Before.Admit(a)
		if postings = append(postings, posted...); refusal == nil {
			if refusal, err = w.refuse(tables, row, postings); err != nil {
				return nil, nil, err
			}
		}
		if refusal != nil {
			r.Err = fmt.Errorf("task %s: %w", a.Task, refusal)
			return nil, nil, nil
		}
		w.After.Head = w.Before.Head
		for i := range a.Events {
			w.After.Head = w.After.Head.Link(&a.Events[i], a.Events[i].Data.Type().Name, w.Payloads[i].digest)
			w.Payloads[i].Hash = w.After.Head
		}
		if writes, payloads = append(writes, w), payloads[len(a.Events):]; pending != nil {
			pending[a.Task] = w.After
		}
	}
	return writes, postings, nil
}

// refuse applies the rules that span tasks.
func (w Write) refuse(tables Tables, row func(string) (*Row, error), postings []journal.Posting) (refusal, _ error) {
	t, fresh := w.After, w.Before.Seq == 0
	if fresh && t.Key != "" {
		if taken, err := tables.Keyed(t.Tenant, t.Key); taken || err != nil {
			return journal.ErrDuplicate, err
		}
	}
	if id := cmp.Or(t.Follows, t.Undoes); fresh && id != "" {
		if earlier, err := row(id); err != nil || earlier.Seq == 0 {
			return fmt.Errorf("the earlier task %s: %w", id, journal.ErrNotFound), err
		}
	}
	if w.Tallied != nil {
		if newer, err := tables.Started(w.Before, *w.Tallied); newer || err != nil {
			return journal.ErrConflict, err
		}
	}
	for _, c := range w.Caps {
		name := t.Account(c.Scope, t.Hold.Day)
		account, err := tables.Account(name)
		if err != nil {
			return nil, err
		}
		if over := c.Check(name, account, postings, t.Hold.Amount); over != nil {
			return over, nil
		}
	}
	return nil, nil
}
