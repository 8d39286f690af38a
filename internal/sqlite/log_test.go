package sqlite

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"
)

// Two writers take turns at commits and rollbacks, some of them larger than the cache or than one write.
func TestAGatheredLogIsAlwaysWholeForOthers(t *testing.T) {
	path, chance := filepath.Join(t.TempDir(), "test.db"), rand.New(rand.NewPCG(1, 2))
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	var writers [2]*Conn
	for i, cache := range []string{"10", "-8000"} {
		l := new(log)
		system := l.register()
		c, err := connect(path, system, l)
		check(err)
		defer c.Close()
		c.system, writers[i] = system, c
		check(c.DB.Exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS t (b); PRAGMA cache_size = " + cache))
	}
	var want int64
	refused := errors.New("refused")
	for range 100 {
		i, size, outcome := chance.IntN(2), int64(1)<<chance.IntN(22), []error{nil, nil, refused}[chance.IntN(3)]
		err := writers[i].Transact(func() error {
			return errors.Join(writers[i].Exec("INSERT INTO t VALUES (randomblob(?))", size), outcome)
		})
		if !errors.Is(err, outcome) {
			t.Fatal(err)
		} else if err == nil {
			want += size
		}
		if got, err := writers[1-i].Number("SELECT sum(length(b)) FROM t"); got != want || err != nil {
			t.Fatalf("the other sees %d bytes, not %d: %v", got, want, err)
		}
	}
	check(writers[0].Query("PRAGMA integrity_check", func(row *sqlite3.Stmt) error {
		if problem := row.ColumnText(0); problem != "ok" {
			t.Error(problem)
		}
		return nil
	}))
}
