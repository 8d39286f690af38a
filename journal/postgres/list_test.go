package postgres

import (
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
)

func TestAPageReadsFewBlocksOfAFullDatabase(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.StartPostgres(t).URL)
	for _, sql := range []string{
		`INSERT INTO tasks (n, id, run, name, tenant, origin, state, asking, last, head, doc)
		SELECT n, n, n, 'a', n % 10, '', CASE n % 20 WHEN 0 THEN 'failed' ELSE 'completed' END, false, n, '', repeat('x', 500) FROM generate_series(1, 10000) n`,
		"VACUUM ANALYZE tasks",
	} {
		_, err := s.pool.Exec(t.Context(), sql)
		check(t, err)
	}
	for _, f := range []journal.Filter{{}, {Name: "a"}, {States: []journal.State{journal.Failed}}, {Tenant: "7"}, {Part: "z"}} {
		f.Roots, f.Limit = true, 100
		sql, args := selecting(f, 0, "DESC")
		var plans []struct {
			Plan struct {
				Hit  int `json:"Shared Hit Blocks"`
				Read int `json:"Shared Read Blocks"`
			}
		}
		check(t, s.pool.QueryRow(t.Context(), "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) "+sql, args...).Scan(&plans))
		if blocks := plans[0].Plan.Hit + plans[0].Plan.Read; blocks == 0 || blocks > 2*f.Limit {
			t.Errorf("%d blocks for %s", blocks, strings.TrimPrefix(sql, "SELECT n FROM "))
		}
	}
}
