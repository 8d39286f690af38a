package sqlite

import (
	"context"

	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// Records implements [journal.Store].
func (s *Store) Records(ctx context.Context, kind, name string) ([]journal.Record, error) {
	scan := func(row *sqlite3.Stmt) (journal.Record, error) {
		return journal.Record{Kind: kind, Name: row.ColumnText(0), Value: row.ColumnText(1)}, nil
	}
	if name != "" {
		return read(ctx, s, scan, "SELECT name, value FROM records WHERE kind = ? AND name = ?", kind, name)
	}
	return read(ctx, s, scan, "SELECT name, value FROM records WHERE kind = ? ORDER BY name", kind)
}

// Replace implements [journal.Store].
func (s *Store) Replace(ctx context.Context, record journal.Record, old string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w, r := s.writer, new(commit.Request)
	r.Other = func() error {
		same, err := w.Number("SELECT coalesce((SELECT value FROM records WHERE kind = ? AND name = ?), '') = ?", record.Kind, record.Name, old)
		switch {
		case err != nil:
			return err
		case same == 0:
			r.Err = journal.ErrConflict
			return nil
		case record.Value == "":
			return w.Exec("DELETE FROM records WHERE kind = ? AND name = ?", record.Kind, record.Name)
		}
		return w.Exec("REPLACE INTO records VALUES (?, ?, ?)", record.Kind, record.Name, record.Value)
	}
	return w.Submit(r)
}
