package sqlite

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// under selects the paths that start with the first parameter: no UTF-8 has the byte FF.
const under = "path >= ?1 AND path < ?1 || x'ff'"

// Read implements [knowledge.Store].
func (s *Store) Read(ctx context.Context, path string) (knowledge.Entry, error) {
	return view(ctx, s, func(t tx) (knowledge.Entry, error) { return t.Read(ctx, path) })
}

// List implements [knowledge.Store].
func (s *Store) List(ctx context.Context, folder, after string, limit int) ([]knowledge.Entry, error) {
	prefix := knowledge.Prefix(folder)
	return view(ctx, s, func(t tx) ([]knowledge.Entry, error) {
		return t.entries("path > ? AND path < ? || x'ff' ORDER BY path LIMIT ?", max(prefix, after), prefix, cmp.Or(limit, -1))
	})
}

// Search implements [knowledge.Store].
func (s *Store) Search(ctx context.Context, q knowledge.Query) ([]knowledge.Passage, error) {
	return view(ctx, s, func(t tx) ([]knowledge.Passage, error) { return search.Search(ctx, t, q) })
}

// Neighbours implements [knowledge.Store].
func (s *Store) Neighbours(ctx context.Context, path string, hops int, folders []string, limit int) ([]knowledge.Neighbour, error) {
	return view(ctx, s, func(t tx) ([]knowledge.Neighbour, error) { return search.Walk(ctx, t, path, hops, folders, limit) })
}

// rows runs a query and decodes each row with scan.
func rows[T any](t tx, scan func(*sqlite3.Stmt) T, sql string, args ...any) (all []T, err error) {
	err = t.Query(sql, func(row *sqlite3.Stmt) error { all = append(all, scan(row)); return nil }, args...)
	return all, err
}

func scanPath(row *sqlite3.Stmt) string { return row.ColumnText(0) }

func scanRef(row *sqlite3.Stmt) search.Ref {
	return search.Ref{Path: row.ColumnText(0), Part: row.ColumnInt(1)}
}

func (t tx) entries(where string, args ...any) (all []knowledge.Entry, err error) {
	err = t.Query("SELECT entry FROM entries WHERE "+where, func(row *sqlite3.Stmt) error {
		all = append(all, knowledge.Entry{})
		return json.Unmarshal(row.ColumnRawText(0), &all[len(all)-1])
	}, args...)
	return all, err
}

func (t tx) Read(_ context.Context, path string) (knowledge.Entry, error) {
	all, err := t.entries("path = ?", path)
	if err != nil || len(all) == 0 {
		return knowledge.Entry{}, fmt.Errorf("%s: %w", path, cmp.Or(err, knowledge.ErrNotFound))
	}
	return all[0], nil
}

func (t tx) Size(_ context.Context, prefix string) (size search.Size, err error) {
	err = t.Query("SELECT passages, length FROM sizes WHERE prefix = ?", func(row *sqlite3.Stmt) error {
		size = search.Size{Passages: row.ColumnInt(0), Length: row.ColumnInt(1)}
		return nil
	}, prefix)
	return size, err
}

func (t tx) Postings(_ context.Context, prefix, term string) ([]search.Posting, error) {
	return rows(t, func(row *sqlite3.Stmt) search.Posting {
		return search.Posting{Ref: scanRef(row), Count: row.ColumnInt(2), Length: row.ColumnInt(3)}
	}, "SELECT path, part, count, length FROM postings WHERE "+under+" AND term = ?2", prefix, term)
}

func (t tx) Nearest(_ context.Context, prefix string, vector []float32, _ int) ([]search.Match, error) {
	return rows(t, func(row *sqlite3.Stmt) search.Match {
		return search.Match{Ref: scanRef(row), Score: search.Cosine(vector, search.DecodeVector(row.ColumnRawBlob(2)))}
	}, "SELECT path, part, vector FROM vectors WHERE "+under, prefix)
}

func (t tx) Backlinks(_ context.Context, path string) ([]string, error) {
	return rows(t, scanPath, "SELECT source FROM links WHERE target = ?", path)
}
