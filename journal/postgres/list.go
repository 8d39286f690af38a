package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentos/agentos/journal"
)

// parsed returns an expression that reads a column as JSON, which PostgreSQL refuses to do if that spells a NUL.
func parsed(column string) string { return `replace(` + column + `, E'\\u0000', E'\\u0001')::json` }

// selecting returns a query for the numbers of the tasks that match after one, in some order. It has a
// part for each state, so that a page costs the same however many tasks there are.
func selecting(f journal.Filter, after int64, order string) (string, []any) {
	where, args := []string{"true"}, []any{f.Limit}
	term := func(set bool, sql string, values ...any) {
		if !set {
			return
		}
		for _, v := range values {
			args = append(args, v)
			sql = strings.Replace(sql, "?", fmt.Sprint("$", len(args)), 1)
		}
		where = append(where, sql)
	}
	for _, t := range []struct{ sql, value string }{
		{"id = ANY (ARRAY(SELECT id FROM tasks WHERE strpos(id, ?) > 0))", f.Part}, // reads only the index of ids
		{"run = (SELECT n FROM tasks WHERE id = ?)", f.Run}, {"name = ?", f.Name}, {"key = ?", f.Key}, {"topic = ?", f.Topic},
		{"doc ~* ?", f.Word()},
		{"strpos(lower(concat_ws(' ', id, name, key, " + parsed("doc") + " ->> 'title', " + parsed("doc") + ` ->> 'reason')), lower(? COLLATE "C")) > 0`, f.Text},
		{"n < (SELECT n FROM (SELECT n, id FROM tasks UNION ALL SELECT n, id FROM forgotten) known WHERE id = ? LIMIT 1)", f.Before},
		{"origin = ?", f.Origin}, {"tenant = ?", f.Tenant}, {"n IN (SELECT run FROM uses WHERE hash = ?)", f.Blob},
		{`n = ANY (ARRAY(WITH opening(n) AS (SELECT coalesce(thread, n) FROM tasks WHERE id = ?)
			SELECT n FROM opening UNION ALL SELECT n FROM tasks WHERE thread = (SELECT n FROM opening)))`, f.Thread},
	} {
		term(t.value != "", t.sql, t.value)
	}
	// The planner takes "run = n" to hold for one row in 200, and would sort all roots to find
	// a page of them. So that is said only where the index of a tenant's roots needs it.
	term(f.Roots && f.Tenant != "", "run = n")
	term(f.Roots && f.Tenant == "", "(run = n)::int != 0")
	term(f.Asking, "asking")
	term(after > 0, "n > ?", after)
	term(!f.Due.IsZero(), "until <= ?", f.Due.UnixMicro())
	term(!f.Ended.IsZero(), "ended < ?", f.Ended.UnixMicro())
	term(f.Var.Name != "", "(SELECT "+parsed("data")+" -> 'vars' ->> ?::text FROM events WHERE task = t.n ORDER BY task, pos LIMIT 1) = ?", f.Var.Name, f.Var.Value)

	sql, page := "SELECT n FROM tasks t WHERE "+strings.Join(where, " AND "), " ORDER BY n "+order+" LIMIT nullif($1, 0)"
	if len(f.States) == 0 {
		return sql + page, args
	}
	var parts []string
	for _, state := range slices.Compact(slices.Sorted(slices.Values(f.States))) {
		args = append(args, string(state))
		parts = append(parts, fmt.Sprint("(", sql, " AND state = $", len(args), page, ")"))
	}
	return "SELECT n FROM (" + strings.Join(parts, " UNION ALL ") + ") parts" + page, args
}
