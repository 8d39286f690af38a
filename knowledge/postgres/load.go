package postgres

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/internal/transfer"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// sqliteFormat is the version of the tables that tables reads.
const sqliteFormat = 1

var (
	tables = []transfer.Table{
		{Name: "entries", From: "SELECT CAST(path AS BLOB) AS path, used, version, entry, CAST(kind AS BLOB) AS kind, passages, length FROM entries",
			Convert: func(row []any) { row[1] = time.UnixMicro(row[1].(int64)) }},
		{Name: "postings", From: "SELECT CAST(term AS BLOB) AS term, CAST(path AS BLOB) AS path, part, count, length FROM postings"},
		{Name: "links", From: "SELECT CAST(target AS BLOB) AS target, CAST(source AS BLOB) AS path FROM links"},
		{Name: "sizes", From: "SELECT CAST(prefix AS BLOB) AS prefix, passages, length FROM sizes"},
		{Name: "commits", From: "SELECT CAST(id AS BLOB) AS id FROM commits", Convert: func(row []any) { row[0] = commitKey(row[0].([]byte)) }},
	}
	vectors = transfer.Table{
		Name: "vectors", From: "SELECT CAST(path AS BLOB) AS path, vector AS embedding, part, length(vector) / 4 AS dimensions FROM vectors",
		Convert: func(row []any) { row[1] = onTheWire(search.DecodeVector(row[1].([]byte))) },
	}
)

// onTheWire returns a vector in pgvector's binary form: its length, two bytes that are not used, and its numbers.
func onTheWire(vector []float32) []byte {
	data := binary.BigEndian.AppendUint32(nil, uint32(len(vector))<<16)
	for _, x := range vector {
		data = binary.BigEndian.AppendUint32(data, math.Float32bits(x))
	}
	return data
}

// Load copies a SQLite store into a schema that has no entries, as part of a transaction, and returns how many it
// had. Versions and the ids of commits come too, so a task that has read the one store can commit to the other.
func Load(ctx context.Context, tx pgx.Tx, name, path string) (int64, error) {
	if err := schema(name).check(); err != nil {
		return 0, err
	}
	file, err := transfer.Open(path, sqliteFormat)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	entries, err := schema(name).load(ctx, tx, file)
	if err != nil {
		err = fmt.Errorf("load %s into the schema %s: %w", path, name, err)
	}
	return entries, err
}

func (s schema) load(ctx context.Context, tx pgx.Tx, file transfer.Source) (int64, error) {
	version, err := file.Number("SELECT version FROM last_version")
	if err != nil || version == 0 { // it was never written to
		return 0, err
	}
	var used bool
	if _, err = tx.Exec(ctx, s.sql(lock)); err == nil {
		err = s.migrate(ctx, tx)
	}
	if err == nil {
		err = tx.QueryRow(ctx, s.sql(`SELECT EXISTS (SELECT FROM agentos_knowledge.entries)`)).Scan(&used)
	}
	if err != nil {
		return 0, err
	} else if used {
		return 0, fmt.Errorf("that already has entries: delete them, or run DROP SCHEMA %s CASCADE", s)
	}
	all := tables
	embedded, err := file.Number("SELECT 1 FROM vectors LIMIT 1")
	if embedded > 0 {
		all, err = append(all, vectors), s.createVectors(ctx, tx)
	}
	if err == nil {
		_, err = tx.Exec(ctx, s.sql(`WITH old AS (DELETE FROM agentos_knowledge.commits) UPDATE agentos_knowledge.state SET version = greatest(version, $1)`), version)
	}
	if err != nil {
		return 0, err
	}
	counts, err := file.Copy(ctx, tx, string(s), all...)
	return counts["entries"], err
}
