package sqlite

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/knowledgetest"
)

func TestStore(t *testing.T) {
	knowledgetest.Run(t, func(t *testing.T) func() (knowledge.Store, error) {
		path := filepath.Join(t.TempDir(), "new", "knowledge.db")
		return func() (knowledge.Store, error) { return Open(path) }
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB) *Store {
	s, err := Open(filepath.Join(t.TempDir(), "knowledge.db"))
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestFilesArePrivateAndDeletesLeaveNoRows(t *testing.T) {
	s := open(t)
	e := knowledge.Entry{Path: "a/b", Text: "some words 部署", Links: []knowledge.Link{{To: "c"}}}
	must(t, s.Commit(t.Context(), "", []knowledge.Write{{Entry: e, Vectors: [][]float32{{1}}}}))
	for _, name := range []string{s.path, s.path + "-wal"} {
		info, err := os.Stat(name)
		must(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
	must(t, s.Trim(t.Context(), "", "", 0))
	for _, table := range []string{"entries", "postings", "sizes", "vectors", "links"} {
		if n, err := view(t.Context(), s, func(t tx) (int64, error) { return t.Number("SELECT count(*) FROM " + table) }); n != 0 || err != nil {
			t.Errorf("%s has %d rows: %v", table, n, err)
		}
	}
	must(t, s.Close())
	if _, err := s.List(t.Context(), "", "", 1); err == nil {
		t.Error("a closed store answered")
	}
}

// BenchmarkSearch asks the store and a bare FTS5 table, in turn, for the top 10 of
// 100,000 passages of 20 words. Passages and four-word queries follow Zipf's law,
// without its head, which in real text is stop words.
func BenchmarkSearch(b *testing.B) {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 20, 50_000)
	words := func(n int) (all []string) {
		for range n {
			all = append(all, fmt.Sprint("w", zipf.Uint64()))
		}
		return all
	}
	writes := make([]knowledge.Write, 100_000)
	for i := range writes {
		writes[i].Path, writes[i].Text = fmt.Sprintf("docs/%03d/%02d", i/100, i%100), strings.Join(words(20), " ")
	}
	s := open(b)
	start := time.Now()
	must(b, s.Commit(b.Context(), "", writes))
	b.Logf("indexed in %v", time.Since(start))

	bare, err := sqlite.Connect(s.path)
	must(b, err)
	defer bare.Close()
	must(b, fts5.Register(bare.DB))
	must(b, bare.DB.Exec(`CREATE VIRTUAL TABLE bare USING fts5(text, tokenize = porter);
		INSERT INTO bare SELECT entry ->> 'text' FROM entries`))

	var ours, theirs time.Duration
	for b.Loop() {
		query, rows := words(4), 0
		start := time.Now()
		found, err := s.Search(b.Context(), knowledge.Query{Folders: []string{"docs"}, Text: strings.Join(query, " "), Limit: 10})
		middle := time.Now()
		must(b, err)
		must(b, bare.Query("SELECT text FROM bare WHERE bare MATCH ? ORDER BY rank LIMIT 10",
			func(*sqlite3.Stmt) error { rows++; return nil }, strings.Join(query, " OR ")))
		ours, theirs = ours+middle.Sub(start), theirs+time.Since(middle)
		if len(found) < rows || rows == 0 {
			b.Fatalf("%v: found %d, and FTS5 %d", query, len(found), rows)
		}
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(theirs)/float64(b.N), "fts5-ns/op")
	b.ReportMetric(float64(ours)/float64(theirs), "x-fts5")
}
