package sqlite

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
)

// A row is a task and its number in the database, which is 0 until it is stored.
type row struct {
	n int64
	journal.Task
}

// store writes a request inside the open transaction. If the request breaks a
// rule, store writes none of it and sets its error.
func (w *writer) store(r *request) error {
	if len(r.appends) == 1 {
		return w.storeEach(r)
	}
	if err := w.Exec("SAVEPOINT request"); err != nil {
		return err
	}
	if err := w.storeEach(r); err != nil {
		return err
	}
	if r.err != nil {
		clear(w.running)
		if err := w.Exec("ROLLBACK TO request"); err != nil {
			return err
		}
	}
	return w.Exec("RELEASE request")
}

func (w *writer) storeEach(r *request) error {
	data := r.data
	for _, a := range r.appends {
		before, err := w.load(a.Task)
		if err != nil {
			return err
		}
		after, refusal := before.Admit(a)
		if refusal == nil && before.n == 0 && after.Key != "" {
			taken, err := w.Number("SELECT 1 FROM tasks WHERE key = ? AND tenant = ?", after.Key, after.Tenant)
			if err != nil {
				return err
			}
			if taken != 0 {
				refusal = journal.ErrDuplicate
			}
		}
		if refusal != nil {
			r.err = fmt.Errorf("task %s: %w", a.Task, refusal)
			return nil
		}
		n, err := w.save(before, after)
		if err != nil {
			return err
		}
		if err := w.insert(n, a, data); err != nil {
			return err
		}
		data = data[len(a.Events):]
	}
	return nil
}

func (w *writer) load(id string) (row, error) {
	if r, ok := w.running[id]; ok {
		return r, nil
	}
	var r row
	err := w.Query("SELECT n, row FROM tasks WHERE id = ?", func(s *sqlite3.Stmt) error {
		r.n = s.ColumnInt64(0)
		return json.Unmarshal(s.ColumnRawText(1), &r.Task, journal.JSON)
	}, id)
	return r, err
}

// save writes a task's row and returns its number.
func (w *writer) save(before row, t journal.Task) (int64, error) {
	t.Output, t.Pos = nil, 0 // readers take these from the last event
	data, err := json.Marshal(&t, journal.JSON)
	if err != nil {
		return 0, err
	}
	n, until := before.n, int64(0)
	if !t.Until.IsZero() {
		until = t.Until.UnixMicro()
	}
	switch {
	case n == 0:
		err = w.Exec(`INSERT INTO tasks (n, id, run, name, tenant, key, state, row)
			SELECT next, ?1, coalesce((SELECT n FROM tasks WHERE id = ?2), next), ?3, ?4, nullif(?5, ''), ?6, ?7
			FROM (SELECT coalesce(max(n), 0) + 1 AS next FROM tasks)`,
			t.ID, t.Run, t.Name, t.Tenant, t.Key, string(t.State), sqlite.Text(data))
		n = w.DB.LastInsertRowID()
	case t.State != before.State || !t.Until.Equal(before.Until):
		err = w.Exec("UPDATE tasks SET state = ?, until = nullif(?, 0), row = ? WHERE n = ?", string(t.State), until, sqlite.Text(data), n)
	default: // leaves the index pages clean
		err = w.Exec("UPDATE tasks SET row = ? WHERE n = ?", sqlite.Text(data), n)
	}
	if err == nil && t.State.Ended() && t.Follows == "" { // a thread's next turn starts from its checkpoint
		err = w.Exec("DELETE FROM checkpoints WHERE task = ?", n)
	}
	if t.State == journal.Running {
		w.running[t.ID] = row{n, t}
	} else {
		delete(w.running, t.ID)
	}
	return n, err
}

// insert writes an append's events, ledger records, blobs and checkpoint.
func (w *writer) insert(task int64, a journal.Append, data [][]byte) error {
	var e *journal.Event
	var root int64
	if a.Events[0].Run != a.Task {
		var err error
		if root, err = w.Number("SELECT run FROM tasks WHERE n = ?", task); err != nil {
			return err
		}
	}
	for i := range a.Events {
		e = &a.Events[i]
		err := w.Exec(`INSERT INTO events (task, root, seq, type, time, cause, data) VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?)`,
			task, root, e.Seq, e.Data.Type().Name, e.Time.UnixMicro(), e.Cause, sqlite.Text(data[i]))
		if err != nil {
			return err
		}
		e.Pos = w.DB.LastInsertRowID()
		if err := w.charge(task, e); err != nil {
			return err
		}
	}
	for _, blob := range a.Blobs {
		if err := w.Exec("INSERT INTO blobs (hash, data) VALUES (?, ?) ON CONFLICT (hash) DO NOTHING", blob.Hash, blob.Data); err != nil {
			return err
		}
	}
	if a.Checkpoint == nil {
		return nil
	}
	return w.Exec("REPLACE INTO checkpoints (task, seq, pos, state) VALUES (?, ?, ?, ?)", task, e.Seq, e.Pos, a.Checkpoint)
}

func (w *writer) charge(task int64, e *journal.Event) error {
	spend, ok := journal.Spent(e.Data)
	if !ok {
		return nil
	}
	u := spend.Usage
	if u == nil {
		return w.Exec("INSERT INTO usage (pos, task, time, model) VALUES (?, ?, ?, ?)", e.Pos, task, e.Time.UnixMicro(), spend.Model)
	}
	return w.Exec(`INSERT INTO usage (pos, task, time, model, input, cached, cache_write, output, usd)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		e.Pos, task, e.Time.UnixMicro(), spend.Model, u.Input, u.Cached, u.CacheWrite, u.Output, spend.USD)
}
