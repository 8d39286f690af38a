package redis

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// page is the most entries or vectors in one reply, so that none holds up the server.
const page = 500

// Read implements [knowledge.Store].
func (s *Store) Read(ctx context.Context, path string) (knowledge.Entry, error) {
	found, err := s.entries(ctx, []string{path})
	if len(found) == 0 {
		return knowledge.Entry{}, cmp.Or(err, fmt.Errorf("%s: %w", path, knowledge.ErrNotFound))
	}
	return found[0], nil
}

// entries returns those that exist, each read in one step with its version.
func (s *Store) entries(ctx context.Context, paths []string) ([]knowledge.Entry, error) {
	tx := s.client.TxPipeline()
	texts, versions := tx.HMGet(ctx, entriesKey, paths...), tx.HMGet(ctx, versionsKey, paths...)
	if _, err := tx.Exec(ctx); err != nil {
		return nil, err
	}
	var found []knowledge.Entry
	for i, value := range texts.Val() {
		if text, ok := value.(string); ok {
			e := knowledge.Entry{Version: number(versions.Val()[i])}
			if err := json.Unmarshal([]byte(text), &e); err != nil {
				return nil, fmt.Errorf("read %s: %w", paths[i], err)
			}
			found = append(found, e)
		}
	}
	return found, nil
}

// number returns a hash's field, which is 0 if it is missing.
func number(field any) int64 {
	text, _ := field.(string)
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// List implements [knowledge.Store].
func (s *Store) List(ctx context.Context, folder, after string, limit int) ([]knowledge.Entry, error) {
	var all []knowledge.Entry
	for limit <= 0 || len(all) < limit {
		n := page
		if limit > 0 {
			n = min(n, limit-len(all))
		}
		paths, err := s.lines(ctx, pathHead, folder, after, n)
		if err != nil {
			return nil, err
		}
		if len(paths) == 0 {
			break
		}
		found, err := s.entries(ctx, paths)
		if err != nil {
			return nil, err
		}
		all, after = append(all, found...), paths[len(paths)-1]
	}
	return all, nil
}

// lines returns what follows a head in its lines under a folder, from after one: up to n of them, or all for 0.
func (s *Store) lines(ctx context.Context, head, folder, after string, n int) ([]string, error) {
	from, to := span(head, folder)
	if after >= knowledge.Prefix(folder) {
		from = "(" + head + after
	}
	lines, err := s.client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: indexKey, ByLex: true, Start: from, Stop: to, Count: int64(n)}).Result()
	for i := range lines {
		lines[i] = lines[i][len(head):]
	}
	return lines, err
}

// Search implements [knowledge.Store].
func (s *Store) Search(ctx context.Context, q knowledge.Query) ([]knowledge.Passage, error) {
	return search.Search(ctx, index{s}, q)
}

// Neighbours implements [knowledge.Store].
func (s *Store) Neighbours(ctx context.Context, path string, hops int, folders []string, limit int) ([]knowledge.Neighbour, error) {
	return search.Walk(ctx, index{s}, path, hops, folders, limit)
}

// An index is a [search.Index] and a [search.Graph].
type index struct{ *Store }

func (x index) Size(ctx context.Context, prefix string) (search.Size, error) {
	totals, err := x.client.HMGet(ctx, sizesKey, "passages "+prefix, "length "+prefix).Result()
	if err != nil {
		return search.Size{}, err
	}
	return search.Size{Passages: int(number(totals[0])), Length: int(number(totals[1]))}, nil
}

func (x index) Postings(ctx context.Context, prefix, term string) ([]search.Posting, error) {
	lines, err := x.lines(ctx, termHead(term), prefix, "", 0)
	postings := make([]search.Posting, len(lines))
	for i, line := range lines {
		p := &postings[i]
		p.Path = parse(line, &p.Part, &p.Count, &p.Length)
	}
	return postings, err
}

// Nearest reads every vector under the prefix, since a server without modules cannot compare them.
func (x index) Nearest(ctx context.Context, prefix string, vector []float32, _ int) ([]search.Match, error) {
	head := vectorHead(len(vector))
	lines, err := x.lines(ctx, head, prefix, "", 0)
	var matches []search.Match
	for lines := range slices.Chunk(lines, page) {
		var fields []string
		for _, line := range lines {
			fields = append(fields, head+line)
		}
		values, err := x.client.HMGet(ctx, vectorsKey, fields...).Result()
		if err != nil {
			return nil, err
		}
		for i, value := range values {
			data, _ := value.(string) // One deleted meanwhile scores 0.
			m := search.Match{Score: search.Cosine(vector, search.DecodeVector([]byte(data)))}
			m.Path = parse(lines[i], &m.Part)
			matches = append(matches, m)
		}
	}
	return matches, err
}

func (x index) Backlinks(ctx context.Context, path string) ([]string, error) {
	return x.lines(ctx, linkHead(path), "", "", 0)
}

// parse returns the path in a line, and sets the numbers that follow it.
func parse(line string, numbers ...*int) string {
	path, rest, _ := strings.Cut(line, "\t")
	for _, n := range numbers {
		var field string
		field, rest, _ = strings.Cut(rest, "\t")
		*n, _ = strconv.Atoi(field)
	}
	return path
}
