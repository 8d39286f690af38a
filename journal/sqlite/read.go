package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// use lends a reader's connection to fn.
func (s *Store) use(ctx context.Context, fn func(*sqlite.Conn) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	c, open := <-s.readers
	if !open {
		return commit.ErrClosed
	}
	defer func() { s.readers <- c }()
	if c == nil {
		c, err = sqlite.Connect(s.path)
	}
	if err == nil {
		err = fn(c)
	}
	if err != nil {
		return fmt.Errorf("read journal %s: %w", s.path, err)
	}
	return nil
}

// view is use for several queries that must see one moment.
func (s *Store) view(ctx context.Context, fn func(*sqlite.Conn) error) error {
	return s.use(ctx, func(c *sqlite.Conn) error { return c.View(func() error { return fn(c) }) })
}

// read runs a query and decodes each row with scan.
func read[T any](ctx context.Context, s *Store, scan func(*sqlite3.Stmt) (T, error), sql string, args ...any) (all []T, err error) {
	err = s.use(ctx, func(c *sqlite.Conn) error {
		return c.Query(sql, func(row *sqlite3.Stmt) error {
			v, err := scan(row)
			all = append(all, v)
			return err
		}, args...)
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// readOne is read for the one row that has a key.
func readOne[T any](ctx context.Context, s *Store, scan func(*sqlite3.Stmt) (T, error), sql, what, key string) (v T, err error) {
	all, err := read(ctx, s, scan, sql, key)
	if err != nil {
		return v, err
	}
	if len(all) == 0 {
		return v, fmt.Errorf("%s %s: %w", what, key, journal.ErrNotFound)
	}
	return all[0], nil
}

func limit(n int) int64 { return int64(cmp.Or(n, -1)) }

// Events implements [journal.Store].
func (s *Store) Events(ctx context.Context, q journal.Query) ([]journal.Event, error) {
	const columns = `SELECT e.pos, e.seq, t.id, r.id, t.name, e.time, e.cause, e.type, e.data FROM tasks `
	sql := columns + `t JOIN tasks r ON r.n = t.run CROSS JOIN events e ON e.task = t.n WHERE t.id = ?1 AND e.pos > ?2 AND ?4 IN ('', e.type)`
	if q.Task == "" {
		sql += ` UNION ALL ` + columns + `r CROSS JOIN events e ON e.root = r.n CROSS JOIN tasks t ON t.n = e.task WHERE r.id = ?1 AND e.pos > ?2 AND ?4 IN ('', e.type)`
	}
	return read(ctx, s, scanEvent, sql+" ORDER BY 1 LIMIT ?3", cmp.Or(q.Task, q.Run), q.After, limit(q.Limit), q.Type)
}

// Feed implements [journal.Store].
func (s *Store) Feed(ctx context.Context, q journal.FeedQuery) (events []journal.Event, through int64, err error) {
	err = s.use(ctx, func(c *sqlite.Conn) (err error) {
		through, err = c.Number("SELECT coalesce(max(pos), 0) FROM events")
		return err
	})
	if err != nil || q.Span == 0 || through <= q.After {
		return nil, through, err
	}
	through = min(through, q.After+q.Span)
	origin := "t.origin = ?"
	if q.AllOrigins {
		origin, q.Origin = "t.origin != ?", journal.Imported
	}
	events, err = read(ctx, s, scanEvent, `SELECT e.pos, e.seq, t.id, r.id, t.name, e.time, e.cause, e.type, e.data
		FROM events e CROSS JOIN tasks t ON t.n = e.task CROSS JOIN tasks r ON r.n = t.run
		WHERE e.pos > ? AND e.pos <= ? AND instr(?, ' ' || e.type || ' ') AND `+origin+` ORDER BY e.pos`,
		q.After, through, " "+strings.Join(q.Types, " ")+" ", q.Origin)
	return events, through, err
}

// Census implements [journal.Store].
func (s *Store) Census(ctx context.Context) (map[journal.State]int64, error) {
	counts := map[journal.State]int64{}
	return counts, s.use(ctx, func(c *sqlite.Conn) (err error) {
		for _, state := range journal.Unfinished {
			if counts[state], err = c.Number("SELECT count(*) FROM tasks INDEXED BY "+byState+" WHERE state = ?", string(state)); err != nil {
				break
			}
		}
		return err
	})
}

func scanEvent(row *sqlite3.Stmt) (e journal.Event, err error) {
	e = journal.Event{
		Pos: row.ColumnInt64(0), Seq: row.ColumnInt64(1),
		Task: row.ColumnText(2), Run: row.ColumnText(3), Agent: row.ColumnText(4),
		Time: scanTime(row, 5), Cause: row.ColumnInt64(6),
	}
	return commit.DecodeEvent(e, row.ColumnText(7), row.ColumnRawText(8))
}

const (
	selectTasks = `SELECT row, CASE state WHEN 'completed' THEN data END, pos
	FROM tasks CROSS JOIN events ON pos = (SELECT max(pos) FROM events WHERE task = n) `
	selectBrief = "SELECT row, NULL, (SELECT max(pos) FROM events WHERE task = n) FROM tasks "
)

func scanTask(row *sqlite3.Stmt) (journal.Task, error) {
	return commit.DecodeTask(row.ColumnRawText(0), row.ColumnRawText(1), row.ColumnInt64(2))
}

// Task implements [journal.Store].
func (s *Store) Task(ctx context.Context, id string) (journal.Task, error) {
	return readOne(ctx, s, scanTask, selectTasks+"WHERE id = ?", "task", id)
}

// Tasks implements [journal.Store].
func (s *Store) Tasks(ctx context.Context, f journal.Filter) ([]journal.Task, error) {
	sql, args := newest(f)
	from := selectTasks
	if f.Brief {
		from = selectBrief
	}
	return read(ctx, s, scanTask, from+"WHERE n IN ("+sql+") ORDER BY n DESC", args...)
}

// Usage implements [journal.Store].
func (s *Store) Usage(ctx context.Context, q journal.UsageQuery) ([]journal.UsageRow, error) {
	sql, err := commit.SelectUsage(q, "date(day * 86400, 'unixepoch')")
	if err != nil {
		return nil, err
	}
	return read(ctx, s, scanUsage, sql, q.Since.UnixMicro(), q.Tenant)
}

func scanUsage(row *sqlite3.Stmt) (journal.UsageRow, error) {
	t := journal.Totals{
		Input: row.ColumnInt64(2), Cached: row.ColumnInt64(3), CacheWrite: row.ColumnInt64(4), Output: row.ColumnInt64(5),
		Calls: row.ColumnInt64(6), Unknown: row.ColumnInt64(7), Unpriced: row.ColumnInt64(8),
	}
	if row.ColumnType(9) != sqlite3.NULL {
		t.USD = new(row.ColumnFloat(9))
	}
	return journal.UsageRow{Name: row.ColumnText(0), Day: row.ColumnText(1), Totals: t}, nil
}

// Blob implements [journal.Store].
func (s *Store) Blob(ctx context.Context, hash string) ([]byte, error) {
	scan := func(row *sqlite3.Stmt) ([]byte, error) { return row.ColumnBlob(0, nil), nil }
	return readOne(ctx, s, scan, "SELECT data FROM blobs WHERE hash = ?", "blob", hash)
}

// Checkpoint implements [journal.Store].
func (s *Store) Checkpoint(ctx context.Context, task string) (journal.Checkpoint, error) {
	scan := func(row *sqlite3.Stmt) (journal.Checkpoint, error) {
		return journal.Checkpoint{Seq: row.ColumnInt64(0), Pos: row.ColumnInt64(1), State: row.ColumnBlob(2, nil)}, nil
	}
	return readOne(ctx, s, scan, "SELECT seq, pos, c.state FROM checkpoints c JOIN tasks ON n = task WHERE id = ?", "checkpoint of", task)
}
