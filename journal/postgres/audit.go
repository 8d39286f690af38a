package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
	"github.com/agentos/agentos/model"
)

// Index implements [journal.Archive].
func (s *Store) Index(ctx context.Context, f journal.Filter, after int64) ([]journal.Listing, error) {
	sql, args := selecting(f, after, "ASC")
	return read(ctx, s, pgx.RowToStructByPos[journal.Listing], "SELECT n, id FROM tasks WHERE n IN ("+sql+") ORDER BY n", args...)
}

// Page implements [journal.Archive].
func (s *Store) Page(ctx context.Context, task string, after int64, limit int) (p journal.Page, err error) {
	var n int64
	var head []byte
	err = pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		k := &p.Keys
		err := tx.QueryRow(ctx, `SELECT n, doc, head, coalesce((SELECT id FROM tasks WHERE n = t.run), ''), name, tenant, coalesce(key, ''), origin, state,
			coalesce(until, 0), coalesce(ended, 0) FROM tasks t WHERE id = $1`, task).
			Scan(&n, &p.Row, &head, &k.Run, &k.Name, &k.Tenant, &k.Key, &k.Origin, &k.State, &k.Until, &k.Ended)
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT e.pos, seq, $4::text, coalesce((SELECT id FROM tasks WHERE n = coalesce(root, e.task)), ''), e.time, cause, type, data, hash,
				coalesce((SELECT id FROM tasks WHERE n = u.task), ''), u.time, model, num_nonnulls(input, cached, cache_write, output, usd) > 0,
				coalesce(input, 0), coalesce(cached, 0), coalesce(cache_write, 0), coalesce(output, 0), usd
			FROM (SELECT * FROM events WHERE (task, pos) > ($1, $2) AND task <= $1 ORDER BY task, pos LIMIT $3) e
			LEFT JOIN usage u ON u.pos = e.pos ORDER BY e.pos`, n, after, limit, task) // the rows have its error
		p.Events, err = pgx.CollectRows(rows, scanStored)
		return err
	})
	if copy(p.Head[:], head); errors.Is(err, pgx.ErrNoRows) || code(err) == notText {
		err = fmt.Errorf("task %s: %w", task, journal.ErrNotFound)
	}
	return p, err
}

func scanStored(row pgx.CollectableRow) (e journal.Stored, err error) {
	var hash []byte
	var ledger journal.LedgerRow
	var charged *string
	var counted bool
	var u model.Usage
	err = row.Scan(&e.Pos, &e.Seq, &e.Task, &e.Run, (*micros)(&e.Time), &e.Cause, &e.Type, &e.Bytes, &hash,
		&ledger.Task, (*micros)(&ledger.Time), &charged, &counted, &u.Input, &u.Cached, &u.CacheWrite, &u.Output, &ledger.USD)
	if copy(e.Hash[:], hash); counted {
		ledger.Usage = &u
	}
	if charged != nil {
		ledger.Model, e.Ledger = *charged, &ledger
	}
	return e, err
}

// Strays implements [journal.Archive]. Tasks are numbered with no gaps, so a gap is one that is gone.
func (s *Store) Strays(ctx context.Context) ([]journal.Flaw, error) {
	scan := func(row pgx.CollectableRow) (f journal.Flaw, err error) {
		err = row.Scan(&f.Problem)
		return f, err
	}
	return read(ctx, s, scan, `SELECT problem || ': ' || found FROM (
		SELECT 'events that belong to no task' AS problem, count(*) AS found FROM events WHERE NOT EXISTS (SELECT FROM tasks WHERE n = task)
		UNION ALL SELECT 'rows of the ledger that belong to no event', count(*) FROM usage u
			WHERE NOT EXISTS (SELECT FROM forgotten WHERE n = u.task) AND NOT EXISTS (SELECT FROM events WHERE pos = u.pos)
		UNION ALL `+commit.WrongSums+`
		UNION ALL SELECT 'tasks that are filed wrongly as having open requests, or none', count(*) FROM tasks
			WHERE CASE WHEN doc IS JSON THEN asking != (`+parsed("doc")+` ->> 'approvals' != '[]') END
		UNION ALL SELECT 'tasks that are gone with no record of their deletion', n - (SELECT count(*) FROM tasks) - (SELECT count(*) FROM forgotten) FROM head
	) counts WHERE found != 0`)
}
