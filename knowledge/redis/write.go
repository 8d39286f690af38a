package redis

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

var (
	//go:embed write.lua
	source string
	script = redis.NewScript(source)
	keys   = []string{entriesKey, versionsKey, indexKey, linesKey, vectorsKey, sizesKey, usedKey, commitsKey}
)

// Commit implements [knowledge.Store].
func (s *Store) Commit(ctx context.Context, id string, writes []knowledge.Write) error {
	if err := knowledge.Check(writes); err != nil {
		return err
	}
	args := []any{"commit", id, len(writes)}
	var vectors []any
	for _, w := range writes {
		args = append(args, w.Path, w.Version)
		if w.Delete {
			args = append(args, "", "", "")
			continue
		}
		w.Version = 0
		entry, err := json.Marshal(w.Entry)
		if err != nil {
			return err
		}
		lines := record(w.Entry)
		for part, vector := range w.Vectors {
			line := fmt.Sprintf("%s%s\t%d", vectorHead(len(vector)), w.Path, part)
			lines = append(lines, "\n"+line...)
			vectors = append(vectors, line, search.EncodeVector(vector))
		}
		args = append(args, entry, w.Updated.UnixMicro(), lines)
	}
	stale, err := script.Run(ctx, s.client, keys, append(args, vectors...)...).StringSlice()
	if len(stale) > 0 {
		return &knowledge.Conflict{Paths: stale}
	}
	return err
}

// record returns an entry's size and its lines in the index, as the script reads them.
func record(e knowledge.Entry) []byte {
	parts := search.Parts(e.Text)
	size := search.SizeOf(parts)
	lines := fmt.Appendf(nil, "%d %d\n%s\n%s", size.Passages, size.Length, pathHead+e.Path, kindHead(e.Kind)+e.Path)
	for _, link := range e.Links {
		lines = append(lines, "\n"+linkHead(link.To)+e.Path...)
	}
	for i, part := range parts {
		for term, count := range part.Counts {
			lines = fmt.Appendf(lines, "\n%s%s\t%d\t%d\t%d", termHead(term), e.Path, i, count, part.Length)
		}
	}
	return lines
}

// Touch implements [knowledge.Store].
func (s *Store) Touch(ctx context.Context, at time.Time, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	uses := redis.ZAddArgs{XX: true, GT: true}
	for _, path := range paths {
		uses.Members = append(uses.Members, redis.Z{Score: float64(at.UnixMicro()), Member: path})
	}
	return s.client.ZAddArgs(ctx, usedKey, uses).Err()
}

// Trim implements [knowledge.Store].
func (s *Store) Trim(ctx context.Context, folder string, kind knowledge.Kind, keep int) error {
	from, to := span(kindHead(kind), folder)
	return script.Run(ctx, s.client, keys, "trim", from, to, max(keep, 0)).Err()
}
