package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/agentos/agentos/internal/postgres"
	"github.com/agentos/agentos/internal/transfer"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/moved"
)

// sqliteFormat is the version of the tables that tables reads.
const sqliteFormat = 1

var tables = []transfer.Table{
	{Name: "tasks", From: `SELECT id, asking, n, run, name, tenant, key, topic, origin, thread, state, until, ended, head, row AS doc,
		row ->> 'owner' AS owner, (SELECT max(pos) FROM events WHERE task = n) AS last FROM tasks`,
		Convert: func(row []any) { row[1] = row[1] != int64(0) }},
	{Name: "events", From: "SELECT * FROM events WHERE task != 0"}, // that one only keeps a pos taken
	{Name: "records", From: "SELECT name, kind, value FROM records WHERE kind != 'unscrubbed'"},
	{Name: "forgotten", From: "SELECT * FROM forgotten"},
	{Name: "usage", From: "SELECT * FROM usage"},
	{Name: "sums", From: "SELECT * FROM sums"},
	{Name: "accounts", From: "SELECT * FROM accounts"},
	{Name: "blobs", From: "SELECT * FROM blobs"},
	{Name: "uses", From: "SELECT * FROM uses"},
	{Name: "checkpoints", From: "SELECT * FROM checkpoints"},
}

// receipts is the kind of the record that a load leaves. Its name is the id in the folder's mark.
const receipts = "migration"

// A Source is a state folder, for [Store.Load].
type Source struct {
	// Journal is the path of its SQLite file.
	Journal string
	// Key is its identity key, if it has one.
	Key string
	// Also loads whatever else must come with the journal or not at all.
	Also func(context.Context, pgx.Tx) error
}

// Loaded is what [Store.Load] did.
type Loaded struct {
	// Database has no user or password.
	Database string `json:"database"`
	// Already is set if an earlier load had committed, so that nothing was copied.
	Already bool `json:"already"`
	// Rows counts those that were copied, by table.
	Rows    map[string]int64 `json:"rows"`
	Waiting []Waiting        `json:"waiting"`
}

// Waiting counts the unfinished tasks that need the same of a node.
type Waiting struct {
	Tasks  int64  `json:"tasks"`
	Origin string `json:"origin"`
	Host   string `json:"host,omitzero"`
	Label  string `json:"label,omitzero"`
}

// Load moves a SQLite journal into a database that has no runs and no other user, in one transaction. Tasks and events
// keep their numbers and hashes. The file stays, but its folder is marked so that it cannot be opened. It is
// marked first, so no crash leaves two copies that can be driven; after one, Load can be called again.
func (s *Store) Load(ctx context.Context, from Source) (done Loaded, _ error) {
	file, err := transfer.Open(from.Journal, sqliteFormat)
	if err != nil {
		return done, err
	}
	defer file.Close()
	dir := filepath.Dir(from.Journal)
	mark, err := moved.Read(dir)
	if err != nil {
		return done, err
	}
	// A store that opens meanwhile waits for the head, and so makes no cursor and no key.
	const begin = `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5min'; SET LOCAL statement_timeout = 0; LOCK TABLE head`
	tx, err := s.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin})
	if err != nil {
		return done, err
	}
	defer tx.Rollback(ctx) //nolint:errcheck // It has committed, or there is a better error.
	var tasks int64
	done.Database = postgres.Name(s.pool.Config())
	err = tx.QueryRow(ctx, "SELECT n, EXISTS (SELECT FROM records WHERE kind = $1 AND name = $2) FROM head", receipts, mark.ID).Scan(&tasks, &done.Already)
	switch {
	case err != nil || done.Already:
	case mark.Done || mark.ID != "" && mark.To != done.Database:
		return done, fmt.Errorf("%s: %w", dir, moved.Check(dir))
	case tasks > 0:
		return done, fmt.Errorf("the database %s already has runs, and two journals cannot be merged: migrate into an empty one. "+
			"If its runs do not matter, as those of `agentos doctor` do not, DROP SCHEMA agentos CASCADE deletes them", done.Database)
	default:
		mark = moved.Mark{ID: rand.Text(), To: done.Database}
		done.Rows, err = s.fill(ctx, tx, file, from, mark.ID)
	}
	if err == nil {
		done.Waiting, err = waiting(ctx, tx)
	}
	if err == nil && !done.Already {
		err = mark.Write(dir)
	}
	if err != nil {
		return done, fmt.Errorf("nothing was moved: %w", err)
	} else if err := tx.Commit(ctx); err != nil {
		return done, fmt.Errorf("the database may or may not have committed, so migrate again: %w", err)
	}
	mark.Done = true
	return done, mark.Write(dir)
}

func (s *Store) fill(ctx context.Context, tx pgx.Tx, file transfer.Source, from Source, id string) (map[string]int64, error) {
	if err := s.alone(ctx, tx); err != nil {
		return nil, err
	}
	// What a person has set up here stays, unless the folder has the same. The rest, such as cursors, is about a journal that was empty.
	rows, _ := tx.Query(ctx, "WITH old AS (DELETE FROM records RETURNING *) SELECT * FROM old WHERE kind = ANY ($1)",
		[]string{journal.Tokens, journal.Stops, journal.Identity}) // the rows have its error
	kept, err := pgx.CollectRows(rows, pgx.RowToStructByPos[journal.Record])
	if err != nil {
		return nil, err
	}
	counts, err := file.Copy(ctx, tx, schema, tables...)
	if err != nil {
		return nil, err
	}
	pos, err := file.Number("SELECT max(pos) FROM events")
	if err != nil {
		return nil, err
	}
	b := new(pgx.Batch)
	b.Queue("UPDATE head SET pos = $1, n = greatest(0, (SELECT max(n) FROM tasks), (SELECT max(n) FROM forgotten))", pos)
	for _, r := range append([]journal.Record{{Kind: receipts, Name: id, Value: from.Journal}, {Kind: journal.Identity, Name: journal.Identity, Value: from.Key}}, kept...) {
		if r.Value != "" {
			b.Queue("INSERT INTO records VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", r.Kind, r.Name, r.Value)
		}
	}
	if err = tx.SendBatch(ctx, b).Close(); err == nil {
		err = s.enqueue(ctx, tx)
	}
	if err == nil && from.Also != nil {
		err = from.Also(ctx, tx)
	}
	return counts, err
}

// alone fails if another store has the database open, since that would keep its own key and cursors.
func (s *Store) alone(ctx context.Context, tx pgx.Tx) error {
	for range 10 { // the server takes a moment to see that a client has gone
		var others bool
		_, err := tx.Exec(ctx, "SELECT pg_stat_clear_snapshot()")
		err = cmp.Or(err, tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND application_name LIKE 'agentos %' AND application_name != $1)`, s.id).Scan(&others))
		if err != nil || !others {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
	return errors.New("another AgentOS is connected to the database: stop every node, migrate, and then start them again")
}

// enqueue makes a job for each task that is ready, has a timer, or was running when its process died.
func (s *Store) enqueue(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, "DECLARE awake CURSOR FOR "+selectTasks+"WHERE state IN ('ready', 'running') OR until IS NOT NULL ORDER BY n")
	for err == nil {
		rows, _ := tx.Query(ctx, "FETCH 1000 FROM awake") // the rows have its error
		var jobs []river.InsertManyParams
		jobs, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (river.InsertManyParams, error) {
			t, err := scanTask(row)
			return jobFor(&t), err
		})
		if err != nil || len(jobs) == 0 {
			break
		}
		_, err = s.jobs.InsertManyTx(ctx, tx, jobs)
	}
	return err
}

func waiting(ctx context.Context, tx pgx.Tx) ([]Waiting, error) {
	rows, _ := tx.Query(ctx, `SELECT count(*), origin, coalesce(CASE WHEN place ->> 'pinned' = 'true' THEN place ->> 'host' END, ''), coalesce(place ->> 'label', '')
		FROM (SELECT origin, `+parsed("doc")+` -> 'place' AS place FROM tasks WHERE state = ANY ($1) AND origin != $2 OFFSET 0) t
		GROUP BY 2, 3, 4 ORDER BY 2, 3, 4`, journal.Unfinished, journal.Imported) // the rows have its error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Waiting])
}
