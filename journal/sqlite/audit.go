package sqlite

import (
	"context"
	"fmt"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
	"github.com/agentos/agentos/model"
)

// Index implements [journal.Archive].
func (s *Store) Index(ctx context.Context, f journal.Filter, after int64) ([]journal.Listing, error) {
	scan := func(row *sqlite3.Stmt) (journal.Listing, error) {
		return journal.Listing{Number: row.ColumnInt64(0), ID: row.ColumnText(1)}, nil
	}
	sql, args := selecting("n, id", f, after)
	return read(ctx, s, scan, sql+" ORDER BY n LIMIT ?", append(args, limit(f.Limit))...)
}

func scanHash(row *sqlite3.Stmt, column int) (h journal.Hash) {
	copy(h[:], row.ColumnRawBlob(column))
	return h
}

func scanTime(row *sqlite3.Stmt, column int) time.Time {
	return time.UnixMicro(row.ColumnInt64(column)).UTC()
}

// Page implements [journal.Archive].
func (s *Store) Page(ctx context.Context, task string, after int64, limit int) (p journal.Page, err error) {
	var n int64
	err = s.view(ctx, func(c *sqlite.Conn) error {
		err := c.Query(`SELECT n, row, head, (SELECT id FROM tasks WHERE n = t.run), name, tenant, key, origin, state, until, ended
			FROM tasks t WHERE id = ?`, func(row *sqlite3.Stmt) error {
			n, p.Row, p.Head = row.ColumnInt64(0), row.ColumnBlob(1, nil), scanHash(row, 2)
			p.Keys = journal.Keys{
				Run: row.ColumnText(3), Name: row.ColumnText(4), Tenant: row.ColumnText(5), Key: row.ColumnText(6), Origin: row.ColumnText(7),
				State: journal.State(row.ColumnText(8)), Until: row.ColumnInt64(9), Ended: row.ColumnInt64(10),
			}
			return nil
		}, task)
		if err != nil || n == 0 {
			return err
		}
		return c.Query(`SELECT e.pos, seq, (SELECT id FROM tasks WHERE n = coalesce(root, e.task)), e.time, cause, type, data, hash,
				(SELECT id FROM tasks WHERE n = u.task), u.time, model, input, cached, cache_write, output, usd
			FROM events e LEFT JOIN usage u ON u.pos = e.pos WHERE e.task = ? AND e.pos > ? ORDER BY e.pos LIMIT ?`, func(row *sqlite3.Stmt) error {
			p.Events = append(p.Events, scanStored(row, task))
			return nil
		}, n, after, limit)
	})
	if err == nil && n == 0 {
		err = fmt.Errorf("task %s: %w", task, journal.ErrNotFound)
	}
	return p, err
}

func scanStored(row *sqlite3.Stmt, task string) journal.Stored {
	e := journal.Stored{
		Event: journal.Event{Task: task, Pos: row.ColumnInt64(0), Seq: row.ColumnInt64(1), Run: row.ColumnText(2), Time: scanTime(row, 3), Cause: row.ColumnInt64(4)},
		Type:  row.ColumnText(5), Bytes: row.ColumnBlob(6, nil), Hash: scanHash(row, 7),
	}
	if row.ColumnType(9) == sqlite3.NULL {
		return e
	}
	e.Ledger = &journal.LedgerRow{Task: row.ColumnText(8), Time: scanTime(row, 9), Spend: journal.Spend{Model: row.ColumnText(10)}}
	for column := 11; column <= 15; column++ {
		if row.ColumnType(column) != sqlite3.NULL {
			e.Ledger.Usage = &model.Usage{Input: row.ColumnInt64(11), Cached: row.ColumnInt64(12), CacheWrite: row.ColumnInt64(13), Output: row.ColumnInt64(14)}
		}
	}
	if row.ColumnType(15) != sqlite3.NULL {
		e.Ledger.USD = new(row.ColumnFloat(15))
	}
	return e
}

// Strays implements [journal.Archive]. Tasks are numbered with no gaps, so a gap is one that is gone.
func (s *Store) Strays(ctx context.Context) ([]journal.Flaw, error) {
	scan := func(row *sqlite3.Stmt) (journal.Flaw, error) {
		return journal.Flaw{Problem: fmt.Sprint(row.ColumnText(0), ": ", row.ColumnInt64(1))}, nil
	}
	return read(ctx, s, scan, `SELECT * FROM (
		SELECT 'events that belong to no task' AS problem, count(*) AS found FROM events
			WHERE task != 0 AND task NOT IN (SELECT n FROM tasks)
		UNION ALL SELECT 'rows of the ledger that belong to no event', count(*) FROM usage u
			WHERE task NOT IN (SELECT n FROM forgotten) AND NOT EXISTS (SELECT 1 FROM events WHERE pos = u.pos AND task != 0)
		UNION ALL `+commit.WrongSums+`
		UNION ALL SELECT 'tasks that are filed wrongly as having open requests, or none', count(*) FROM tasks
			WHERE CASE WHEN json_valid(row) THEN asking != (row ->> 'approvals' != '[]') END
		UNION ALL SELECT 'tasks that are gone with no record of their deletion', max(n) - count(*)
			FROM (SELECT n FROM tasks UNION ALL SELECT n FROM forgotten)
	) WHERE found != 0`)
}
