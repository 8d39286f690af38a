// Package search ranks passages and walks links for every back end, which has
// only to store what [Parts] returns and to fetch it as an [Index].
package search

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agentos/agentos/knowledge"
)

// An Index is what [Search] needs of a back end. A prefix is "" or ends in a
// slash, and selects the paths that start with it.
type Index interface {
	Read(ctx context.Context, path string) (knowledge.Entry, error)
	// Size counts what is under a prefix.
	Size(ctx context.Context, prefix string) (Size, error)
	// Postings returns the passages under a prefix that hold a term, in any order.
	Postings(ctx context.Context, prefix, term string) ([]Posting, error)
	// Nearest returns, in any order, at least the n passages under a prefix that are
	// most like a vector, among those that have one of its length.
	Nearest(ctx context.Context, prefix string, vector []float32, n int) ([]Match, error)
}

// A Ref names a passage.
type Ref struct {
	Path string
	Part int
}

// A Size is a number of passages and the sum of their lengths.
type Size struct{ Passages, Length int }

// A Posting says that a passage of some [Part.Length] holds a term Count times.
type Posting struct {
	Ref
	Count, Length int
}

// A Match is a passage and its score, which from [Index.Nearest] is the [Cosine].
type Match struct {
	Ref
	Score float64
}

const (
	defaultLimit = 10
	maxLimit     = 1000
	// minDepth is the fewest candidates that each ranking considers.
	minDepth = 100
)

// Search implements [knowledge.Store]. It asks the index about the query's
// folders alone, so that nothing outside them changes a score. No folders hold nothing.
func Search(ctx context.Context, index Index, q knowledge.Query) ([]knowledge.Passage, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	limit := min(cmp.Or(max(q.Limit, 0), defaultLimit), maxLimit)
	prefixes, depth := disjoint(q.Folders), max(minDepth, 2*limit)
	ranked, err := rankWords(ctx, index, prefixes, queryTerms(q.Text), depth)
	if err != nil {
		return nil, err
	}
	if len(q.Vector) > 0 {
		near, err := rankVectors(ctx, index, prefixes, q.Vector, depth)
		if err != nil {
			return nil, err
		}
		ranked = fuse(ranked, near)
	}
	return fetch(ctx, index, ranked, limit)
}

// fetch returns the first passages that exist. A neighbour may never have, and
// any may have been deleted since it was ranked.
func fetch(ctx context.Context, index Index, ranked []Match, limit int) ([]knowledge.Passage, error) {
	var passages []knowledge.Passage
	entries, texts := map[string]knowledge.Entry{}, map[string][]string{}
	for _, m := range ranked {
		if _, ok := entries[m.Path]; !ok {
			e, err := index.Read(ctx, m.Path)
			if err == nil {
				texts[m.Path] = knowledge.Split(e.Text)
			} else if !errors.Is(err, knowledge.ErrNotFound) {
				return nil, err
			}
			entries[m.Path] = e
		}
		if m.Part < len(texts[m.Path]) {
			p := knowledge.Passage{Entry: entries[m.Path], Part: m.Part, Score: m.Score}
			p.Text = texts[m.Path][m.Part]
			if passages = append(passages, p); len(passages) == limit {
				break
			}
		}
	}
	return passages, nil
}

// best sorts matches and returns the first n.
func best(matches []Match, n int) []Match {
	slices.SortFunc(matches, func(a, b Match) int {
		if a.Score != b.Score {
			return cmp.Compare(b.Score, a.Score)
		}
		return cmp.Or(strings.Compare(a.Path, b.Path), a.Part-b.Part)
	})
	return matches[:min(n, len(matches))]
}

// disjoint returns the folders' prefixes, without those that are inside another.
func disjoint(folders []string) []string {
	var prefixes []string
	for _, folder := range folders {
		prefixes = append(prefixes, knowledge.Prefix(folder))
	}
	slices.Sort(prefixes)
	var outer []string
	for _, prefix := range prefixes {
		if !knowledge.Under(prefix, outer...) {
			outer = append(outer, prefix)
		}
	}
	return outer
}

// Prefixes returns every prefix that selects a path, from "" on, for a back end that keeps a [Size] of each.
func Prefixes(path string) []string {
	prefixes := []string{""}
	for i := range len(path) {
		if path[i] == '/' {
			prefixes = append(prefixes, path[:i+1])
		}
	}
	return prefixes
}
