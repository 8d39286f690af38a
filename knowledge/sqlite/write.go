package sqlite

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// Commit implements [knowledge.Store].
func (s *Store) Commit(ctx context.Context, id string, writes []knowledge.Write) error {
	if err := knowledge.Check(writes); err != nil {
		return err
	}
	return s.update(ctx, func(t tx) error {
		if id != "" {
			if err := t.Exec("INSERT OR IGNORE INTO commits VALUES (?)", id); err != nil || t.DB.Changes() == 0 {
				return err
			}
		}
		err := knowledge.CheckVersions(writes, func(path string) (int64, error) {
			return t.Number("SELECT version FROM entries WHERE path = ?", path)
		})
		if err != nil {
			return err
		}
		version, err := t.Number("UPDATE last_version SET version = version + 1 RETURNING version")
		if err != nil {
			return err
		}
		for _, w := range writes {
			if err := errors.Join(ctx.Err(), t.delete(w.Path)); err != nil {
				return err
			}
			if w.Version = version; !w.Delete {
				if err := t.insert(w); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Touch implements [knowledge.Store].
func (s *Store) Touch(ctx context.Context, at time.Time, paths []string) error {
	return s.update(ctx, func(t tx) error {
		b := batch{tx: t}
		for _, path := range paths {
			b.exec("UPDATE entries SET used = ?1 WHERE path = ?2 AND used < ?1", at.UnixMicro(), path)
		}
		return b.err
	})
}

// Trim implements [knowledge.Store].
func (s *Store) Trim(ctx context.Context, folder string, kind knowledge.Kind, keep int) error {
	return s.update(ctx, func(t tx) error {
		paths, err := rows(t, scanPath, "SELECT path FROM entries WHERE "+under+" AND kind = ?2 ORDER BY used DESC, path DESC LIMIT -1 OFFSET ?3",
			knowledge.Prefix(folder), string(kind), keep)
		for i := 0; err == nil && i < len(paths); i++ {
			err = t.delete(paths[i])
		}
		return err
	})
}

// A batch runs statements until one fails.
type batch struct {
	tx  tx
	err error
}

func (b *batch) exec(sql string, args ...any) {
	if b.err == nil {
		b.err = b.tx.Exec(sql, args...)
	}
}

func (b *batch) resize(path string, passages, length int) {
	for _, prefix := range search.Prefixes(path) {
		b.exec("INSERT INTO sizes VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET passages = passages + ?2, length = length + ?3", prefix, passages, length)
		if passages < 0 {
			b.exec("DELETE FROM sizes WHERE prefix = ? AND passages = 0", prefix)
		}
	}
}

func (t tx) insert(w knowledge.Write) error {
	data, err := json.Marshal(w.Entry)
	b, parts, terms := batch{t, err}, search.Parts(w.Text), map[string]bool{}
	for i, part := range parts {
		for term, count := range part.Counts {
			terms[term] = true
			b.exec("INSERT INTO postings VALUES (?, ?, ?, ?, ?)", term, w.Path, i, count, part.Length)
		}
	}
	for i, vector := range w.Vectors {
		b.exec("INSERT INTO vectors VALUES (?, ?, ?)", w.Path, i, search.EncodeVector(vector))
	}
	for _, link := range w.Links {
		b.exec("INSERT OR IGNORE INTO links VALUES (?, ?)", w.Path, link.To)
	}
	size := search.SizeOf(parts)
	b.resize(w.Path, size.Passages, size.Length)
	b.exec("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", w.Path, w.Version, string(w.Kind), w.Updated.UnixMicro(),
		size.Passages, size.Length, sqlite.Text(data), strings.Join(slices.Sorted(maps.Keys(terms)), " "))
	return b.err
}

func (t tx) delete(path string) error {
	var passages, length int
	var terms string
	err := t.Query("SELECT passages, length, terms FROM entries WHERE path = ?", func(row *sqlite3.Stmt) error {
		passages, length, terms = row.ColumnInt(0), row.ColumnInt(1), row.ColumnText(2)
		return nil
	}, path)
	if err != nil || passages == 0 {
		return err
	}
	b := batch{tx: t}
	for term := range strings.FieldsSeq(terms) {
		b.exec("DELETE FROM postings WHERE term = ? AND path = ?", term, path)
	}
	b.resize(path, -passages, -length)
	b.exec("DELETE FROM vectors WHERE path = ?", path)
	b.exec("DELETE FROM links WHERE source = ?", path)
	b.exec("DELETE FROM entries WHERE path = ?", path)
	return b.err
}
