package redis

import (
	"fmt"
	"slices"
	"testing"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/servertest"
	"github.com/agentos/agentos/knowledge/knowledgetest"
)

func TestStore(t *testing.T) {
	knowledgetest.Run(t, func(t *testing.T) func() (knowledge.Store, error) {
		url := testenv.Valkey(t)
		return func() (knowledge.Store, error) { return Open(t.Context(), url) }
	})
}

func TestWrongURLs(t *testing.T) { servertest.WrongURLs(t, "redis", Open) }

func TestManyPagesAreReadAndLeaveNothingBehind(t *testing.T) {
	s, ctx := open(t), t.Context()
	writes := make([]knowledge.Write, 2*page+1)
	for i := range writes {
		writes[i].Entry = knowledge.Entry{Path: fmt.Sprintf("a/b/%04d", i), Text: "word", Kind: "two\tlines\n", Links: []knowledge.Link{{To: "c"}}}
		writes[i].Vectors = [][]float32{{float32(i / (2 * page)), 1}}
	}
	if err := s.Commit(ctx, "", writes); err != nil {
		t.Fatal(err)
	}
	for limit, want := range map[int]int{0: len(writes), page + 1: page + 1} {
		if all, err := s.List(ctx, "a", "", limit); len(all) != want || all[want-1].Path != writes[want-1].Path {
			t.Errorf("listed %d, want %d: %v", len(all), want, err)
		}
	}
	found, err := s.Search(ctx, knowledge.Query{Folders: []string{"a"}, Vector: []float32{1, 0}})
	if len(found) != 1 || found[0].Path != writes[2*page].Path {
		t.Errorf("found %v, %v; want the last entry", found, err)
	}
	if err := s.Trim(ctx, "a", writes[0].Kind, 0); err != nil {
		t.Fatal(err)
	}
	if left := s.client.Keys(ctx, "*").Val(); !slices.Equal(left, []string{versionsKey}) || s.client.HLen(ctx, versionsKey).Val() != 1 {
		t.Errorf("left %v, want only the last version", left)
	}
}

func BenchmarkSearch(b *testing.B) { servertest.Search(b, open(b)) }

func open(t testing.TB) *Store {
	s, err := Open(t.Context(), testenv.Valkey(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}
