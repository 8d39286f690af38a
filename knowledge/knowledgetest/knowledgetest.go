// Package knowledgetest is the suite that every [knowledge.Store] passes.
//
// Beyond the protocol's comments it fixes that: a folder is the same with or
// without its last slash; a limit of 0 is none, or 10 for a search; no folders
// hold nothing; paths sort by their bytes; times are kept to the microsecond;
// Touch never moves a use back; and Trim keeps the later path in a tie.
package knowledgetest

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentos/agentos/knowledge"
)

// Run checks a back end. Each call of create makes an empty store, and returns
// a function that opens another handle on it. The suite closes the handles.
func Run(t *testing.T, create func(*testing.T) func() (knowledge.Store, error)) {
	for _, test := range []struct {
		name string
		run  func(store)
	}{
		{"RoundTrip", roundTrip}, {"List", list}, {"Versions", versions}, {"AllOrNone", allOrNone},
		{"Invalid", invalid}, {"CommitIDs", commitIDs}, {"NoLostUpdate", noLostUpdate}, {"TouchAndTrim", touchAndTrim},
		{"Links", links}, {"Words", words}, {"Ranking", ranking}, {"Passages", passages},
		{"Isolation", isolation}, {"Vectors", vectors},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(store{T: t, open: create(t)}.another()) })
	}
}

// A store is a handle whose errors fail a test.
type store struct {
	*testing.T
	knowledge.Store
	open func() (knowledge.Store, error)
}

var (
	epoch      = time.Date(2026, 3, 4, 5, 6, 7, 8000, time.UTC)
	everywhere = []string{""}
)

func (s store) another() store {
	s.Helper()
	var err error
	s.Store, err = s.open()
	s.must(err)
	s.Cleanup(func() { s.must(s.Close()) })
	return s
}

func (s store) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func equal[T any](s store, what string, got, want T) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func put(path, text string, links ...knowledge.Link) knowledge.Write {
	return knowledge.Write{Entry: knowledge.Entry{
		Path: path, Version: knowledge.AnyVersion, Text: text, Kind: knowledge.Semantic, Links: links, Updated: epoch,
	}}
}

func drop(path string) knowledge.Write {
	return knowledge.Write{Entry: knowledge.Entry{Path: path, Version: knowledge.AnyVersion}, Delete: true}
}

func over(version int64, w knowledge.Write) knowledge.Write {
	w.Version = version
	return w
}

func (s store) commit(writes ...knowledge.Write) {
	s.Helper()
	s.must(s.Commit(s.Context(), "", writes))
}

func (s store) conflicts(id string, paths []string, writes ...knowledge.Write) {
	s.Helper()
	err := s.Commit(s.Context(), id, writes)
	conflict, ok := errors.AsType[*knowledge.Conflict](err)
	if !ok {
		s.Fatalf("got %v, want a conflict over %v", err, paths)
	}
	equal(s, "stale paths", slices.Sorted(slices.Values(conflict.Paths)), paths)
}

func (s store) read(path string) knowledge.Entry {
	s.Helper()
	e, err := s.Read(s.Context(), path)
	s.must(err)
	return e
}

func (s store) lists(folder, after string, limit int, want ...string) {
	s.Helper()
	entries, err := s.List(s.Context(), folder, after, limit)
	s.must(err)
	var got []string
	for _, e := range entries {
		got = append(got, e.Path)
	}
	equal(s, "list of "+folder, got, want)
}

func (s store) holds(want ...string) {
	s.Helper()
	s.lists("", "", 0, want...)
}

func (s store) search(q knowledge.Query) []knowledge.Passage {
	s.Helper()
	found, err := s.Search(s.Context(), q)
	s.must(err)
	for i, p := range found {
		if !(p.Score > 0) || i > 0 && p.Score > found[i-1].Score {
			s.Errorf("result %d for %q has the score %v", i, q.Text, p.Score)
		}
	}
	return found
}

func (s store) answers(q knowledge.Query, want ...string) {
	s.Helper()
	var got []string
	for _, p := range s.search(q) {
		got = append(got, p.Path)
	}
	equal(s, "search for "+q.Text, got, want)
}

func (s store) finds(text string, want ...string) {
	s.Helper()
	s.answers(knowledge.Query{Folders: everywhere, Text: text, Limit: 10}, want...)
}
