package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// locked runs change in a transaction beside which nothing writes to the journal.
func (s *Store) locked(ctx context.Context, change func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.vital, pgx.TxOptions{BeginQuery: "BEGIN; " + lockHead}, change)
}

// Forget implements [journal.Archive].
func (s *Store) Forget(ctx context.Context, runs []string, by string, at time.Time) error {
	return s.locked(ctx, func(tx pgx.Tx) error {
		var roots, tasks []int64
		err := tx.QueryRow(ctx, `SELECT array_agg(DISTINCT r.n), array_agg(t.n) FROM tasks r JOIN tasks t ON t.run = r.n WHERE r.id = ANY ($1)`, runs).Scan(&roots, &tasks)
		if err == nil {
			err = refuseToForget(ctx, tx, roots, tasks)
		}
		if err != nil {
			return err
		}
		accounts := make([]string, len(runs))
		for i, run := range runs {
			accounts[i] = commit.RunAccount(run)
		}
		b := new(pgx.Batch)
		b.Queue("DELETE FROM accounts WHERE name = ANY ($1)", accounts)
		b.Queue("INSERT INTO forgotten SELECT n, id, name, tenant, $2, $3 FROM tasks WHERE n = ANY ($1)", tasks, by, at.UnixMicro())
		b.Queue(`WITH unused AS (DELETE FROM uses WHERE run = ANY ($1) RETURNING hash)
			DELETE FROM blobs b WHERE hash IN (SELECT hash FROM unused) AND NOT EXISTS (SELECT FROM uses WHERE hash = b.hash AND run != ALL ($1))`, roots)
		b.Queue("DELETE FROM usage WHERE pos IN (SELECT pos FROM tasks JOIN events ON task = n WHERE n = ANY ($1) AND origin = $2)", tasks, journal.Imported)
		b.Queue("DELETE FROM checkpoints WHERE task = ANY ($1)", tasks)
		b.Queue("DELETE FROM events WHERE task = ANY ($1)", tasks)
		b.Queue("DELETE FROM tasks WHERE n = ANY ($1)", tasks)
		return tx.SendBatch(ctx, b).Close()
	})
}

func refuseToForget(ctx context.Context, tx pgx.Tx, roots, tasks []int64) error {
	var id, state string
	err := tx.QueryRow(ctx, "SELECT id, state FROM tasks WHERE n = ANY ($1) AND state || '' = ANY ($2) LIMIT 1", tasks, journal.Unfinished).Scan(&id, &state)
	if err == nil {
		return fmt.Errorf("task %s is %s: %w", id, state, journal.ErrUnfinished)
	} else if errors.Is(err, pgx.ErrNoRows) {
		err = tx.QueryRow(ctx, `WITH threads(n) AS (SELECT ARRAY(SELECT coalesce(thread, n) FROM tasks WHERE n = ANY ($1)))
			SELECT id FROM (SELECT t.id, t.n FROM threads JOIN tasks t ON t.n = ANY (threads.n)
				UNION ALL SELECT t.id, t.n FROM threads JOIN tasks t ON t.thread = ANY (threads.n)) turns WHERE n != ALL ($1) LIMIT 1`, roots).Scan(&id)
	}
	if err == nil {
		return fmt.Errorf("run %s is of the same thread: %w", id, journal.ErrConflict)
	} else if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}

// Scrub implements [journal.Archive]. It does nothing: the server's files, log and backups are its operator's.
func (*Store) Scrub(context.Context) error { return nil }

// Tombstone implements [journal.Archive].
func (s *Store) Tombstone(ctx context.Context, task string) (journal.Tombstone, error) {
	scan := func(row pgx.CollectableRow) (t journal.Tombstone, err error) {
		err = row.Scan(&t.Task, &t.Tenant, &t.By, (*micros)(&t.At))
		return t, err
	}
	return readOne(ctx, s, scan, "SELECT id, tenant, who, time FROM forgotten WHERE id = $1", "deletion of", task)
}
