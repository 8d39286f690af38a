package postgres

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// Commit implements [knowledge.Store].
func (s *Store) Commit(ctx context.Context, id string, writes []knowledge.Write) error {
	if err := knowledge.Check(writes); err != nil {
		return err
	}
	var paths [][]byte
	for _, w := range writes {
		paths = append(paths, []byte(w.Path))
	}
	puts := slices.DeleteFunc(slices.Clone(writes), func(w knowledge.Write) bool { return w.Delete })
	parts := make([][]search.Part, len(puts))
	for i, w := range puts {
		parts[i] = search.Parts(w.Text)
	}
	return s.write(ctx, func(tx pgx.Tx) error {
		if id != "" {
			tag, err := tx.Exec(ctx, s.sql(`INSERT INTO agentos_knowledge.commits VALUES ($1) ON CONFLICT DO NOTHING`), commitKey([]byte(id)))
			if err != nil || tag.RowsAffected() == 0 {
				return err
			}
		}
		change := growth{}
		versions, err := s.remove(ctx, tx, paths, change)
		if err != nil {
			return err
		}
		// A conflict rolls the removal back.
		if err := knowledge.CheckVersions(writes, func(path string) (int64, error) { return versions[path], nil }); err != nil {
			return err
		}
		if err := s.insert(ctx, tx, puts, parts, change); err != nil {
			return err
		}
		return s.resize(ctx, tx, change)
	})
}

// commitKey is short enough for an index, however long the id.
func commitKey(id []byte) []byte {
	sum := sha256.Sum256(id)
	return sum[:]
}

// Touch implements [knowledge.Store].
func (s *Store) Touch(ctx context.Context, at time.Time, paths []string) error {
	var keys [][]byte
	for _, path := range paths {
		keys = append(keys, []byte(path))
	}
	return s.write(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, s.sql(`UPDATE agentos_knowledge.entries SET used = $1 WHERE path = ANY($2) AND used < $1`), at, keys)
		return err
	})
}

// Trim implements [knowledge.Store].
func (s *Store) Trim(ctx context.Context, folder string, kind knowledge.Kind, keep int) error {
	from, to := span(folder)
	return s.write(ctx, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, s.sql(`SELECT path FROM agentos_knowledge.entries WHERE path >= $1 AND path < $2 AND kind = $3
			ORDER BY used DESC, path DESC OFFSET $4`), from, to, []byte(kind), max(keep, 0))
		paths, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
		if err != nil || len(paths) == 0 {
			return err
		}
		change := growth{}
		if _, err := s.remove(ctx, tx, paths, change); err != nil {
			return err
		}
		return s.resize(ctx, tx, change)
	})
}

// remove deletes entries with all that indexes them, and returns their versions.
func (s schema) remove(ctx context.Context, tx pgx.Tx, paths [][]byte, change growth) (map[string]int64, error) {
	rows, _ := tx.Query(ctx, s.sql(`WITH
		postings AS (DELETE FROM agentos_knowledge.postings WHERE path = ANY($1)),
		links AS (DELETE FROM agentos_knowledge.links WHERE path = ANY($1))
		DELETE FROM agentos_knowledge.entries WHERE path = ANY($1) RETURNING path, version, -passages, -length`), paths)
	versions := map[string]int64{}
	var path []byte
	var version int64
	var size search.Size
	_, err := pgx.ForEachRow(rows, []any{&path, &version, &size.Passages, &size.Length}, func() error {
		versions[string(path)] = version
		change.add(string(path), size)
		return nil
	})
	return versions, err
}

func (s schema) insert(ctx context.Context, tx pgx.Tx, puts []knowledge.Write, parts [][]search.Part, change growth) error {
	var version int64
	if err := tx.QueryRow(ctx, s.sql(`UPDATE agentos_knowledge.state SET version = version + 1 RETURNING version`)).Scan(&version); err != nil {
		return err
	}
	var entries, links, postings [][]any
	for i, w := range puts {
		w.Version = 0 // It has a column of its own.
		data, err := json.Marshal(w.Entry)
		if err != nil {
			return err
		}
		path, size := []byte(w.Path), search.SizeOf(parts[i])
		change.add(w.Path, size)
		entries = append(entries, []any{path, version, data, []byte(w.Kind), w.Updated, size.Passages, size.Length})
		for _, link := range w.Links {
			links = append(links, []any{[]byte(link.To), path})
		}
		for n, part := range parts[i] {
			for term, count := range part.Counts {
				postings = append(postings, []any{[]byte(term), path, n, count, part.Length})
			}
		}
	}
	for _, table := range []struct {
		name    string
		columns []string
		rows    [][]any
	}{
		{"entries", []string{"path", "version", "entry", "kind", "used", "passages", "length"}, entries},
		{"links", []string{"target", "path"}, links},
		{"postings", []string{"term", "path", "part", "count", "length"}, postings},
	} {
		if _, err := tx.CopyFrom(ctx, pgx.Identifier{string(s), table.name}, table.columns, pgx.CopyFromRows(table.rows)); err != nil {
			return err
		}
	}
	return s.insertVectors(ctx, tx, puts)
}

// growth is what a transaction adds to the size of each prefix.
type growth map[string]search.Size

func (g growth) add(path string, size search.Size) {
	for _, prefix := range search.Prefixes(path) {
		g[prefix] = search.Size{Passages: g[prefix].Passages + size.Passages, Length: g[prefix].Length + size.Length}
	}
}

func (s schema) resize(ctx context.Context, tx pgx.Tx, g growth) error {
	var batch pgx.Batch
	for prefix, size := range g {
		batch.Queue(s.sql(`INSERT INTO agentos_knowledge.sizes AS s VALUES ($1, $2, $3)
			ON CONFLICT (prefix) DO UPDATE SET passages = s.passages + $2, length = s.length + $3`), []byte(prefix), size.Passages, size.Length)
		if size.Passages < 0 {
			batch.Queue(s.sql(`DELETE FROM agentos_knowledge.sizes WHERE prefix = $1 AND passages = 0`), []byte(prefix))
		}
	}
	return tx.SendBatch(ctx, &batch).Close()
}
