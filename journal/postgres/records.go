package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/journal"
)

// Records implements [journal.Store].
func (s *Store) Records(ctx context.Context, kind, name string) ([]journal.Record, error) {
	return read(ctx, s, pgx.RowToStructByPos[journal.Record], "SELECT kind, name, value FROM records WHERE kind = $1 AND ($2 = '' OR name = $2) ORDER BY name", kind, name)
}

// Replace implements [journal.Store]. It waits for no append.
func (s *Store) Replace(ctx context.Context, r journal.Record, old string) error {
	sql, args := "UPDATE records SET value = $4 WHERE kind = $1 AND name = $2 AND value = $3", []any{r.Kind, r.Name, old, r.Value}
	switch {
	case old == "" && r.Value == "":
		sql, args = "SELECT WHERE NOT EXISTS (SELECT FROM records WHERE kind = $1 AND name = $2)", args[:2]
	case old == "":
		sql, args = "INSERT INTO records VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", append(args[:2], r.Value)
	case r.Value == "":
		sql, args = "DELETE FROM records WHERE kind = $1 AND name = $2 AND value = $3", args[:3]
	}
	done, err := s.pool.Exec(ctx, sql, args...)
	if err != nil {
		return fmt.Errorf("write the journal in PostgreSQL: %w", err)
	} else if done.RowsAffected() == 0 {
		return journal.ErrConflict
	}
	return nil
}
