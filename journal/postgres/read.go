package postgres

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// read runs a query and decodes each row with scan. Text that no column can hold matches nothing.
func read[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) (all []T, err error) {
	err = s.patiently(ctx, func() (err error) {
		rows, _ := s.pool.Query(ctx, sql, args...) // the rows have its error
		all, err = pgx.AppendRows([]T(nil), rows, scan)
		return err
	})
	if err != nil && code(err) != notText {
		return nil, fmt.Errorf("read the journal in PostgreSQL: %w", err)
	}
	return all, nil
}

// readOne is read for the one row that has a key.
func readOne[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql, what, key string) (v T, err error) {
	all, err := read(ctx, s, scan, sql, key)
	if len(all) == 0 {
		return v, cmp.Or(err, fmt.Errorf("%s %s: %w", what, key, journal.ErrNotFound))
	}
	return all[0], nil
}

const selectEvents = "SELECT e.pos, e.seq, t.id, r.id, t.name, e.time, e.cause, e.type, e.data FROM events e JOIN tasks t ON t.n = e.task JOIN tasks r ON r.n = t.run "

// micros is a time as a column has it.
type micros time.Time

func (m *micros) Scan(src any) error {
	n, _ := src.(int64) // or null
	*m = micros(time.UnixMicro(n).UTC())
	return nil
}

func scanEvent(row pgx.CollectableRow) (e journal.Event, err error) {
	var name string
	var data []byte
	if err := row.Scan(&e.Pos, &e.Seq, &e.Task, &e.Run, &e.Agent, (*micros)(&e.Time), &e.Cause, &name, &data); err != nil {
		return e, err
	}
	return commit.DecodeEvent(e, name, data)
}

// Events implements [journal.Store].
func (s *Store) Events(ctx context.Context, q journal.Query) ([]journal.Event, error) {
	// Comparing rows makes only the index of that column fit, where the planner might walk all events by pos.
	part := func(column string) string {
		return fmt.Sprintf(`(SELECT * FROM events WHERE (%[1]s, pos) > ((SELECT n FROM tasks WHERE id = $1), $2) AND %[1]s <= (SELECT n FROM tasks WHERE id = $1)
			AND $4 IN ('', type) ORDER BY %[1]s, pos LIMIT nullif($3, 0))`, column)
	}
	from := part("task")
	if q.Task == "" {
		from = "(" + from + " UNION ALL " + part("root") + ")"
	}
	return read(ctx, s, scanEvent, `SELECT e.pos, e.seq, t.id, (SELECT id FROM tasks WHERE n = t.run), t.name, e.time, e.cause, e.type, e.data
		FROM `+from+` e, LATERAL (SELECT id, run, name FROM tasks WHERE n = e.task LIMIT 1) t ORDER BY 1 LIMIT nullif($3, 0)`, cmp.Or(q.Task, q.Run), q.After, q.Limit, q.Type)
}

// Feed implements [journal.Store].
func (s *Store) Feed(ctx context.Context, q journal.FeedQuery) ([]journal.Event, int64, error) {
	latest, err := read(ctx, s, pgx.RowTo[int64], "SELECT pos FROM head")
	if err != nil {
		return nil, 0, err
	} else if q.Span == 0 || latest[0] <= q.After {
		return nil, latest[0], nil
	}
	origin, through := "t.origin = $4", min(latest[0], q.After+q.Span)
	if q.AllOrigins {
		origin, q.Origin = "t.origin != $4", journal.Imported
	}
	events, err := read(ctx, s, scanEvent, selectEvents+"WHERE e.pos > $1 AND e.pos <= $2 AND e.type = ANY ($3) AND "+origin+" ORDER BY e.pos", q.After, through, q.Types, q.Origin)
	return events, through, err
}

// Census implements [journal.Store].
func (s *Store) Census(ctx context.Context) (map[journal.State]int64, error) {
	counts, err := read(ctx, s, pgx.RowTo[int64], `SELECT (SELECT count(*) FROM tasks WHERE state = w.state)
		FROM unnest($1::text[]) WITH ORDINALITY w(state, i) ORDER BY i`, journal.Unfinished)
	census := map[journal.State]int64{}
	for i, n := range counts {
		census[journal.Unfinished[i]] = n
	}
	return census, err
}

const (
	selectTasks = "SELECT doc, CASE state WHEN 'completed' THEN (SELECT data FROM events WHERE pos = last) END, last FROM tasks t "
	selectBrief = "SELECT doc, NULL, last FROM tasks t "
)

func scanTask(row pgx.CollectableRow) (journal.Task, error) {
	var doc, last []byte
	var pos int64
	if err := row.Scan(&doc, &last, &pos); err != nil {
		return journal.Task{}, err
	}
	return commit.DecodeTask(doc, last, pos)
}

// Task implements [journal.Store].
func (s *Store) Task(ctx context.Context, id string) (journal.Task, error) {
	return readOne(ctx, s, scanTask, selectTasks+"WHERE id = $1", "task", id)
}

// Tasks implements [journal.Store].
func (s *Store) Tasks(ctx context.Context, f journal.Filter) ([]journal.Task, error) {
	sql, args := selecting(f, 0, "DESC")
	from := selectTasks
	if f.Brief {
		from = selectBrief
	}
	return read(ctx, s, scanTask, from+"WHERE n IN ("+sql+") ORDER BY n DESC", args...)
}

// Usage implements [journal.Store].
func (s *Store) Usage(ctx context.Context, q journal.UsageQuery) ([]journal.UsageRow, error) {
	sql, err := commit.SelectUsage(q, "to_char(date '1970-01-01' + day::int, 'YYYY-MM-DD')")
	if err != nil {
		return nil, err
	}
	scan := func(row pgx.CollectableRow) (u journal.UsageRow, err error) {
		err = row.Scan(&u.Name, &u.Day, &u.Input, &u.Cached, &u.CacheWrite, &u.Output, &u.Calls, &u.Unknown, &u.Unpriced, &u.USD)
		return u, err
	}
	return read(ctx, s, scan, sql, q.Since.UnixMicro(), q.Tenant)
}

// Account implements [journal.Store].
func (s *Store) Account(ctx context.Context, name string) (journal.Account, error) {
	found, err := read(ctx, s, scanAccount, selectAccounts, []string{name})
	return append(found, journal.Posting{})[0].Account, err
}

// Blob implements [journal.Store].
func (s *Store) Blob(ctx context.Context, hash string) ([]byte, error) {
	return readOne(ctx, s, pgx.RowTo[[]byte], "SELECT data FROM blobs WHERE hash = $1", "blob", hash)
}

// Checkpoint implements [journal.Store].
func (s *Store) Checkpoint(ctx context.Context, task string) (journal.Checkpoint, error) {
	return readOne(ctx, s, pgx.RowToStructByPos[journal.Checkpoint], "SELECT seq, pos, c.state FROM checkpoints c JOIN tasks ON n = task WHERE id = $1", "checkpoint of", task)
}
