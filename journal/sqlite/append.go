package sqlite

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// store writes a request inside the open transaction, unless it breaks a rule.
func (w *writer) store(r *commit.Request) error {
	if r.Other != nil {
		return r.Other()
	}
	writes, postings, err := r.Admit(w)
	for i := 0; i < len(writes) && err == nil; i++ {
		if err = w.save(writes[i].Before, writes[i].After); err == nil {
			err = w.insert(writes[i].After.N, writes[i].Append, writes[i].Payloads)
		}
	}
	if err != nil {
		return err
	}
	return w.post(postings)
}

// Keyed implements [commit.Tables].
func (w *writer) Keyed(tenant, key string) (bool, error) {
	taken, err := w.Number("SELECT 1 FROM tasks WHERE key = ? AND tenant = ?", key, tenant)
	return taken != 0, err
}

// Started implements [commit.Tables].
func (w *writer) Started(task *commit.Row, after int64) (bool, error) {
	newer, err := w.Number("SELECT 1 FROM events WHERE root = (SELECT run FROM tasks WHERE n = ?1) AND pos > ?2 AND type = ?3 AND task != ?1 LIMIT 1",
		task.N, after, journal.ToolStarted{}.Type().Name)
	return newer != 0, err
}

// Row implements [commit.Tables].
func (w *writer) Row(id string) (*commit.Row, error) {
	if r := w.running[id]; r != nil {
		return r, nil
	}
	r := new(commit.Row)
	return r, w.Query("SELECT n, row, head FROM tasks WHERE id = ?", func(s *sqlite3.Stmt) error {
		r.N, r.Head = s.ColumnInt64(0), scanHash(s, 2)
		return json.Unmarshal(s.ColumnRawText(1), &r.Task, journal.JSON)
	}, id)
}

// save writes a task's row, and gives it its number.
func (w *writer) save(before, t *commit.Row) error {
	data, err := t.Encode()
	if err != nil {
		return err
	}
	n, head, k, asking := before.N, t.Head, t.Keys(), min(len(t.Requests), 1)
	switch {
	case n == 0:
		err = w.Exec(`INSERT INTO tasks (n, id, run, name, tenant, key, state, row, head, origin, until, ended, asking, topic, thread)
			SELECT next, ?1, coalesce((SELECT n FROM tasks WHERE id = ?2), next), ?3, ?4, nullif(?5, ''), ?6, ?7, ?8, ?9, nullif(?10, 0), nullif(?11, 0), ?13, nullif(?14, ''),
				(SELECT coalesce(r.thread, r.n) FROM tasks t JOIN tasks r ON r.n = t.run WHERE t.id = ?12 AND ?1 = ?2)
			FROM (SELECT max(coalesce((SELECT max(n) FROM tasks), 0), coalesce((SELECT max(n) FROM forgotten), 0)) + 1 AS next)`,
			t.ID, k.Run, k.Name, k.Tenant, k.Key, string(k.State), sqlite.Text(data), head[:], k.Origin, k.Until, k.Ended, cmp.Or(t.Follows, t.Undoes), asking, t.Topic)
		n = w.DB.LastInsertRowID()
	case t.State != before.State || !t.Until.Equal(before.Until) || len(t.Requests) != len(before.Requests):
		err = w.Exec("UPDATE tasks SET state = ?, until = nullif(?, 0), ended = nullif(?, 0), asking = ?, row = ?, head = ? WHERE n = ?",
			string(k.State), k.Until, k.Ended, asking, sqlite.Text(data), head[:], n)
	default: // leaves the index pages clean
		err = w.Exec("UPDATE tasks SET row = ?, head = ? WHERE n = ?", sqlite.Text(data), head[:], n)
	}
	if err == nil && t.State.Ended() && t.Follows == "" { // a thread's next turn starts from its checkpoint
		err = w.Exec("DELETE FROM checkpoints WHERE task = ?", n)
	}
	if t.N = n; t.State == journal.Running {
		w.running[t.ID] = t
	} else {
		delete(w.running, t.ID)
	}
	return err
}

// insert writes an append's events, ledger records, blobs and checkpoint.
func (w *writer) insert(task int64, a journal.Append, data []commit.Payload) error {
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
		err := w.Exec(`INSERT INTO events (task, root, seq, type, time, cause, data, hash) VALUES (?, nullif(?, 0), ?, ?, ?, ?, ?, ?)`,
			task, root, e.Seq, e.Data.Type().Name, e.Time.UnixMicro(), e.Cause, sqlite.Text(data[i].Bytes), data[i].Hash[:])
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
	for _, hash := range a.Uses() {
		if err := w.Exec("INSERT OR IGNORE INTO uses VALUES (?, ?)", cmp.Or(root, task), hash); err != nil {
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
