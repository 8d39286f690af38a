package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// The table of vectors is made when the first is written, so that a server
// without pgvector can do everything else. The extension may be in any schema.
const (
	extensionSchema = `SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'`
	tableExists     = `EXISTS (SELECT FROM pg_tables WHERE schemaname = 'agentos_knowledge' AND tablename = 'vectors')`
)

func (s schema) createVectors(ctx context.Context, tx pgx.Tx) error {
	var exists bool
	if err := tx.QueryRow(ctx, s.sql(`SELECT `+tableExists)).Scan(&exists); err != nil || exists {
		return err
	}
	// The stores in other schemas need the same extension.
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('agentos pgvector')); CREATE EXTENSION IF NOT EXISTS vector`); err != nil {
		return fmt.Errorf("vectors need pgvector: install it on the server (on Debian, apt install postgresql-VERSION-pgvector) "+
			"and run CREATE EXTENSION vector in this database as a superuser, or use no embedding model: %w", err)
	}
	var extension string
	if err := tx.QueryRow(ctx, extensionSchema).Scan(&extension); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, s.sql(`CREATE TABLE agentos_knowledge.vectors (
		path       bytea REFERENCES agentos_knowledge.entries ON DELETE CASCADE,
		part       int,
		dimensions int NOT NULL,
		embedding  `+extension+`.vector NOT NULL,
		PRIMARY KEY (path, part))`))
	return err
}

func (s schema) insertVectors(ctx context.Context, tx pgx.Tx, writes []knowledge.Write) error {
	var batch pgx.Batch
	for _, w := range writes {
		for part, vector := range w.Vectors {
			batch.Queue(s.sql(`INSERT INTO agentos_knowledge.vectors VALUES ($1, $2, $3, $4::real[])`), []byte(w.Path), part, len(vector), vector)
		}
	}
	if batch.Len() == 0 {
		return nil
	}
	if err := s.createVectors(ctx, tx); err != nil {
		return err
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// Nearest is exact. An approximate index covers all folders, so one tenant's
// vectors could crowd out another's.
func (x index) Nearest(ctx context.Context, prefix string, vector []float32, n int) ([]search.Match, error) {
	var extension string
	if err := x.db.QueryRow(ctx, x.sql(extensionSchema+` AND `+tableExists)).Scan(&extension); errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	from, to := span(prefix)
	rows, _ := x.db.Query(ctx, x.sql(`SELECT convert_from(path, 'UTF8'), part, `+extension+`.cosine_distance(embedding, $1::real[]::`+extension+`.vector) AS distance
		FROM agentos_knowledge.vectors WHERE dimensions = $2 AND path >= $3 AND path < $4
		ORDER BY distance, path, part LIMIT $5`), vector, len(vector), from, to, n)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (m search.Match, err error) {
		var distance float64
		err = row.Scan(&m.Path, &m.Part, &distance)
		m.Score = 1 - distance
		return m, err
	})
}
