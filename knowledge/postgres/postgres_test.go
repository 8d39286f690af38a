package postgres

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/servertest"
	"github.com/agentos/agentos/knowledge/knowledgetest"
	"github.com/agentos/agentos/knowledge/sqlite"
)

func TestStore(t *testing.T) {
	url := testenv.Postgres(t)
	admin := open(t, url)
	empty := func(t *testing.T) {
		admin.exec(t, `DROP SCHEMA agentos_knowledge CASCADE; DROP EXTENSION IF EXISTS vector`)
	}
	knowledgetest.Run(t, func(t *testing.T) func() (knowledge.Store, error) {
		empty(t)
		return func() (knowledge.Store, error) { return Open(t.Context(), url) }
	})

	t.Run("StartTogether", func(t *testing.T) {
		empty(t)
		var group errgroup.Group
		for i := range 8 {
			group.Go(func() error {
				s, err := Open(t.Context(), url)
				if err != nil {
					return err
				}
				defer s.Close()
				return s.Commit(t.Context(), "", withVector(fmt.Sprint(i)))
			})
		}
		must(t, group.Wait())
		if all, err := admin.List(t.Context(), "", "", 0); len(all) != 8 {
			t.Errorf("%d entries, want 8: %v", len(all), err)
		}
	})

	t.Run("WithoutPgvector", func(t *testing.T) {
		empty(t)
		admin.exec(t, `CREATE USER plain; GRANT CREATE ON DATABASE postgres TO plain`)
		s := open(t, strings.Replace(url, "postgres@", "plain@", 1))
		if err := s.Commit(t.Context(), "id", withVector("a")); !strings.Contains(fmt.Sprint(err), "CREATE EXTENSION vector") {
			t.Errorf("got %v, want advice", err)
		}
		if _, err := s.Read(t.Context(), "a"); !errors.Is(err, knowledge.ErrNotFound) {
			t.Errorf("the failed commit left its entry: %v", err)
		}
		finds := func(want string) {
			t.Helper()
			found, err := s.Search(t.Context(), knowledge.Query{Folders: []string{""}, Text: "word", Vector: []float32{1, 0}})
			if len(found) != 1 || found[0].Path != want {
				t.Errorf("found %v, %v; want %s", found, err, want)
			}
		}
		must(t, s.Commit(t.Context(), "", []knowledge.Write{{Entry: knowledge.Entry{Path: "b", Text: "word"}}}))
		finds("b")

		admin.exec(t, `CREATE SCHEMA "Add-ons"; GRANT USAGE ON SCHEMA "Add-ons" TO plain; CREATE EXTENSION vector SCHEMA "Add-ons"`)
		must(t, s.Trim(t.Context(), "", "", 0))
		must(t, s.Commit(t.Context(), "id", withVector("a")))
		finds("a")
	})

	t.Run("Load", func(t *testing.T) {
		path, linked := filepath.Join(t.TempDir(), "memory.db"), withVector("a")
		linked[0].Text, linked[0].Links = "word", []knowledge.Link{{To: "b"}}
		from, err := sqlite.Open(path)
		must(t, err)
		must(t, errors.Join(from.Commit(t.Context(), "first", linked), from.Commit(t.Context(), "", withVector("b"))))
		want, err := from.Neighbours(t.Context(), "b", 1, []string{""}, 0)
		must(t, errors.Join(err, from.Close()))
		must(t, pgx.BeginFunc(t.Context(), admin.pool, func(tx pgx.Tx) error { _, err := Load(t.Context(), tx, "loaded", path); return err }))
		s, err := OpenIn(t.Context(), url, "loaded")
		must(t, err)
		defer s.Close()
		must(t, s.Commit(t.Context(), "first", linked)) // it would conflict, if its id were not known
		if got, err := s.Neighbours(t.Context(), "b", 1, []string{""}, 0); len(got) != 1 || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
		must(t, s.Commit(t.Context(), "", withVector("c")))
		if e, err := s.Read(t.Context(), "c"); e.Version != 3 {
			t.Errorf("the next version is %d: %v", e.Version, err)
		}
		if _, err := OpenIn(t.Context(), url, "Not a name"); !strings.Contains(fmt.Sprint(err), "cannot name a schema") {
			t.Errorf("got %v", err)
		}
	})

	t.Run("NewerSchema", func(t *testing.T) {
		admin.exec(t, `UPDATE agentos_knowledge.state SET migrations = migrations + 1`)
		if _, err := Open(t.Context(), url); !strings.Contains(fmt.Sprint(err), "upgrade") {
			t.Errorf("got %v, want advice to upgrade", err)
		}
	})
}

func TestWrongURLs(t *testing.T) { servertest.WrongURLs(t, "postgres", Open) }

func BenchmarkSearch(b *testing.B) { servertest.Search(b, open(b, testenv.Postgres(b))) }

func withVector(path string) []knowledge.Write {
	return []knowledge.Write{{Entry: knowledge.Entry{Path: path}, Vectors: [][]float32{{1, 0}}}}
}

func open(t testing.TB, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *Store) exec(t *testing.T, sql string) {
	t.Helper()
	_, err := s.pool.Exec(t.Context(), sql)
	must(t, err)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
