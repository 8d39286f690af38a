package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// Read implements [knowledge.Store].
func (s *Store) Read(ctx context.Context, path string) (knowledge.Entry, error) {
	return index{s.schema, s.pool}.Read(ctx, path)
}

// List implements [knowledge.Store].
func (s *Store) List(ctx context.Context, folder, after string, limit int) ([]knowledge.Entry, error) {
	from, to := span(folder)
	rows, _ := s.pool.Query(ctx, s.sql(`SELECT entry, version FROM agentos_knowledge.entries
		WHERE path >= $1 AND path < $2 AND path > $3 ORDER BY path LIMIT nullif($4::bigint, 0)`), from, to, []byte(after), max(limit, 0))
	return pgx.CollectRows(rows, scanEntry)
}

// Search implements [knowledge.Store]. It sees the store as it was at one moment.
func (s *Store) Search(ctx context.Context, q knowledge.Query) (found []knowledge.Passage, err error) {
	err = pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		found, err = search.Search(ctx, index{s.schema, tx}, q)
		return err
	})
	return found, err
}

// Neighbours implements [knowledge.Store].
func (s *Store) Neighbours(ctx context.Context, path string, hops int, folders []string, limit int) ([]knowledge.Neighbour, error) {
	return search.Walk(ctx, index{s.schema, s.pool}, path, hops, folders, limit)
}

// span returns the range of the paths under a folder. No path holds the byte 0xff.
func span(folder string) (from, to []byte) {
	return []byte(knowledge.Prefix(folder)), []byte(knowledge.Prefix(folder) + "\xff")
}

// An index is a [search.Index] and a [search.Graph] on a pool or a transaction.
type index struct {
	schema
	db interface {
		Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
		QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	}
}

func (x index) Read(ctx context.Context, path string) (knowledge.Entry, error) {
	rows, _ := x.db.Query(ctx, x.sql(`SELECT entry, version FROM agentos_knowledge.entries WHERE path = $1`), []byte(path))
	e, err := pgx.CollectOneRow(rows, scanEntry)
	if errors.Is(err, pgx.ErrNoRows) {
		err = fmt.Errorf("%s: %w", path, knowledge.ErrNotFound)
	}
	return e, err
}

func scanEntry(row pgx.CollectableRow) (e knowledge.Entry, err error) {
	var data []byte
	if err = row.Scan(&data, &e.Version); err == nil {
		err = json.Unmarshal(data, &e)
	}
	return e, err
}

func (x index) Size(ctx context.Context, prefix string) (size search.Size, err error) {
	err = x.db.QueryRow(ctx, x.sql(`SELECT passages, length FROM agentos_knowledge.sizes WHERE prefix = $1`), []byte(prefix)).Scan(&size.Passages, &size.Length)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return size, err
}

func (x index) Postings(ctx context.Context, prefix, term string) ([]search.Posting, error) {
	from, to := span(prefix)
	rows, _ := x.db.Query(ctx, x.sql(`SELECT convert_from(path, 'UTF8'), part, count, length FROM agentos_knowledge.postings
		WHERE term = $1 AND path >= $2 AND path < $3`), []byte(term), from, to)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (p search.Posting, err error) {
		err = row.Scan(&p.Path, &p.Part, &p.Count, &p.Length)
		return p, err
	})
}

func (x index) Backlinks(ctx context.Context, path string) ([]string, error) {
	rows, _ := x.db.Query(ctx, x.sql(`SELECT convert_from(path, 'UTF8') FROM agentos_knowledge.links WHERE target = $1`), []byte(path))
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
