package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/knowledge"
)

// A Table is an [Index] and a [Graph] in memory. Its user keeps a change from
// running at the same time as any other call.
type Table struct {
	rows      map[string]*row
	postings  map[string]map[Ref]int
	backlinks map[string]map[string]bool
	sizes     map[string]Size
}

type row struct {
	knowledge.Entry
	parts   []Part
	vectors [][]float32
	used    time.Time
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{map[string]*row{}, map[string]map[Ref]int{}, map[string]map[string]bool{}, map[string]Size{}}
}

// Put stores a copy of an entry, version included, and of its vectors.
func (t *Table) Put(e knowledge.Entry, vectors [][]float32) {
	t.Delete(e.Path)
	r := &row{Entry: e, parts: Parts(e.Text), used: e.Updated}
	r.Links = slices.Clone(e.Links)
	for _, vector := range vectors {
		r.vectors = append(r.vectors, slices.Clone(vector))
	}
	t.rows[e.Path] = r
	for i, part := range r.parts {
		for term, count := range part.Counts {
			add(t.postings, term, Ref{e.Path, i}, count)
		}
	}
	for _, link := range e.Links {
		add(t.backlinks, link.To, e.Path, true)
	}
	t.resize(r, 1)
}

// Delete removes an entry, if there is one.
func (t *Table) Delete(path string) {
	r := t.rows[path]
	if r == nil {
		return
	}
	delete(t.rows, path)
	for i, part := range r.parts {
		for term := range part.Counts {
			remove(t.postings, term, Ref{path, i})
		}
	}
	for _, link := range r.Links {
		remove(t.backlinks, link.To, path)
	}
	t.resize(r, -1)
}

func add[K comparable, V any](sets map[string]map[K]V, name string, key K, value V) {
	if sets[name] == nil {
		sets[name] = map[K]V{}
	}
	sets[name][key] = value
}

func remove[K comparable, V any](sets map[string]map[K]V, name string, key K) {
	if delete(sets[name], key); len(sets[name]) == 0 {
		delete(sets, name)
	}
}

func (t *Table) resize(r *row, sign int) {
	change := SizeOf(r.parts)
	for _, prefix := range Prefixes(r.Path) {
		old := t.sizes[prefix]
		t.sizes[prefix] = Size{old.Passages + sign*change.Passages, old.Length + sign*change.Length}
		if t.sizes[prefix].Passages == 0 {
			delete(t.sizes, prefix)
		}
	}
}

// Version returns an entry's version, or 0 if there is none.
func (t *Table) Version(path string) (int64, error) {
	if r := t.rows[path]; r != nil {
		return r.Version, nil
	}
	return 0, nil
}

// Touch marks an entry as used, unless it has been since.
func (t *Table) Touch(path string, at time.Time) {
	if r := t.rows[path]; r != nil && at.After(r.used) {
		r.used = at
	}
}

// Surplus returns the paths that Trim of [knowledge.Store] deletes.
func (t *Table) Surplus(folder string, kind knowledge.Kind, keep int) (paths []string) {
	rows := slices.DeleteFunc(t.under(folder), func(r *row) bool { return r.Kind != kind })
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(b.used.Compare(a.used), strings.Compare(b.Path, a.Path)) })
	for _, r := range rows[min(max(keep, 0), len(rows)):] {
		paths = append(paths, r.Path)
	}
	return paths
}

func (t *Table) under(folder string) (rows []*row) {
	prefix := knowledge.Prefix(folder)
	for path, r := range t.rows {
		if strings.HasPrefix(path, prefix) {
			rows = append(rows, r)
		}
	}
	return rows
}

func (r *row) entry() knowledge.Entry {
	e := r.Entry
	e.Links = slices.Clone(e.Links)
	return e
}

// List is that of [knowledge.Store].
func (t *Table) List(folder, after string, limit int) (entries []knowledge.Entry) {
	rows := slices.DeleteFunc(t.under(folder), func(r *row) bool { return r.Path <= after })
	slices.SortFunc(rows, func(a, b *row) int { return strings.Compare(a.Path, b.Path) })
	for _, r := range rows {
		if entries = append(entries, r.entry()); len(entries) == limit {
			break
		}
	}
	return entries
}

// Read implements [Index].
func (t *Table) Read(_ context.Context, path string) (knowledge.Entry, error) {
	if r := t.rows[path]; r != nil {
		return r.entry(), nil
	}
	return knowledge.Entry{}, fmt.Errorf("%s: %w", path, knowledge.ErrNotFound)
}

// Size implements [Index].
func (t *Table) Size(_ context.Context, prefix string) (Size, error) { return t.sizes[prefix], nil }

// Postings implements [Index].
func (t *Table) Postings(_ context.Context, prefix, term string) (postings []Posting, _ error) {
	for ref, count := range t.postings[term] {
		if strings.HasPrefix(ref.Path, prefix) {
			postings = append(postings, Posting{ref, count, t.rows[ref.Path].parts[ref.Part].Length})
		}
	}
	return postings, nil
}

// Nearest implements [Index].
func (t *Table) Nearest(_ context.Context, prefix string, vector []float32, _ int) (matches []Match, _ error) {
	for _, r := range t.under(prefix) {
		for i, own := range r.vectors {
			matches = append(matches, Match{Ref{r.Path, i}, Cosine(own, vector)})
		}
	}
	return matches, nil
}

// Backlinks implements [Graph].
func (t *Table) Backlinks(_ context.Context, path string) (paths []string, _ error) {
	for source := range t.backlinks[path] {
		paths = append(paths, source)
	}
	return paths, nil
}
