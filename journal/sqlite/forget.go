package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// unscrubbed is the kind and the name of a record that exists from a deletion until the next scrub.
const unscrubbed = "unscrubbed"

// doomed selects the numbers of the runs whose ids are in the first parameter.
const doomed = `(SELECT n FROM tasks WHERE n = run AND id IN (SELECT value FROM json_each(?1)))`

// Forget implements [journal.Archive].
func (s *Store) Forget(ctx context.Context, runs []string, by string, at time.Time) error {
	list, err := json.Marshal(runs)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	w, r, ids := s.writer, new(commit.Request), sqlite.Text(list)
	r.Other = func() (err error) {
		if r.Err, err = w.refuseToForget(ids); r.Err != nil || err != nil {
			return err
		}
		return w.erase(ids, runs, by, at)
	}
	return w.Submit(r)
}

func (w *writer) refuseToForget(ids sqlite.Text) (refusal, err error) {
	err = w.Query("SELECT id, state FROM tasks WHERE run IN "+doomed, func(row *sqlite3.Stmt) error {
		if state := journal.State(row.ColumnText(1)); !state.Ended() {
			refusal = fmt.Errorf("task %s is %s: %w", row.ColumnText(0), state, journal.ErrUnfinished)
		}
		return nil
	}, ids)
	if refusal != nil || err != nil {
		return refusal, err
	}
	err = w.Query(`WITH threads AS (SELECT coalesce(thread, n) FROM tasks WHERE n IN `+doomed+`)
		SELECT id FROM tasks WHERE (n IN threads OR thread IN threads) AND n NOT IN `+doomed+` LIMIT 1`, func(row *sqlite3.Stmt) error {
		refusal = fmt.Errorf("run %s is of the same thread: %w", row.ColumnText(0), journal.ErrConflict)
		return nil
	}, ids)
	return refusal, err
}

func (w *writer) erase(ids sqlite.Text, runs []string, by string, at time.Time) (err error) {
	const tasks = "(SELECT n FROM tasks WHERE run IN " + doomed + ")"
	// This zeroes the rows where they now lie, at once. Only deletions pay for it.
	if err := w.DB.Exec("PRAGMA secure_delete = ON"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.DB.Exec("PRAGMA secure_delete = OFF")) }()
	last, err := w.Number("SELECT max(pos) FROM events")
	exec := func(sql string, args ...any) {
		if err == nil {
			err = w.Exec(sql, args...)
		}
	}
	if err == nil {
		err = w.saveAccounts()
	}
	for _, run := range runs {
		name := commit.RunAccount(run)
		delete(w.accounts, name)
		exec("DELETE FROM accounts WHERE name = ?", name)
	}
	exec("INSERT INTO forgotten SELECT n, id, name, tenant, ?2, ?3 FROM tasks WHERE run IN "+doomed, ids, by, at.UnixMicro())
	exec(`DELETE FROM blobs WHERE hash IN (SELECT hash FROM uses WHERE run IN `+doomed+`)
		AND NOT EXISTS (SELECT 1 FROM uses WHERE hash = blobs.hash AND run NOT IN `+doomed+`)`, ids)
	exec("DELETE FROM uses WHERE run IN "+doomed, ids)
	exec("DELETE FROM usage WHERE task IN (SELECT n FROM tasks WHERE origin = ?2 AND run IN "+doomed+")", ids, journal.Imported)
	exec("DELETE FROM checkpoints WHERE task IN "+tasks, ids)
	exec("DELETE FROM events WHERE task = 0 OR task IN "+tasks, ids)
	exec("INSERT OR IGNORE INTO events VALUES (?, 0, NULL, 0, '', 0, 0, '', x'')", last)
	exec("DELETE FROM tasks WHERE run IN "+doomed, ids)
	exec("REPLACE INTO records VALUES (?1, ?1, ?2)", unscrubbed, rand.Text())
	return err
}

// Scrub implements [journal.Archive]. It rewrites the whole file.
func (s *Store) Scrub(ctx context.Context) error {
	due, err := s.Records(ctx, unscrubbed, unscrubbed)
	if len(due) == 0 {
		return err
	}
	if err := s.writer.Submit(&commit.Request{Alone: s.writer.Scrub}); err != nil {
		return fmt.Errorf("scrub journal %s: %w", s.path, err)
	}
	err = s.Replace(ctx, journal.Record{Kind: unscrubbed, Name: unscrubbed}, due[0].Value)
	if errors.Is(err, journal.ErrConflict) { // whoever has deleted more since scrubs again
		return nil
	}
	return err
}

// Tombstone implements [journal.Archive].
func (s *Store) Tombstone(ctx context.Context, task string) (journal.Tombstone, error) {
	scan := func(row *sqlite3.Stmt) (journal.Tombstone, error) {
		return journal.Tombstone{Task: task, Tenant: row.ColumnText(0), By: row.ColumnText(1), At: scanTime(row, 2)}, nil
	}
	return readOne(ctx, s, scan, "SELECT tenant, who, time FROM forgotten WHERE id = ?", "deletion of", task)
}
