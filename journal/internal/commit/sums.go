package commit

import (
	"fmt"
	"slices"
	"time"

	"github.com/agentos/agentos/journal"
)

// The table sums caches the ledger by day, tenant, agent and model, through some Pos, so that a report
// reads only that and the rows since. This SQL serves both databases.

// sumEvery is how many events go by between two times that the sums are brought up to date.
const sumEvery = 8192

// SumsDue reports whether the store that has committed a batch should run [AddSums]. If that fails, reports are only slower.
func SumsDue(batch []*Request) bool {
	return slices.ContainsFunc(batch, func(r *Request) bool {
		return r.Err == nil && slices.ContainsFunc(r.Appends, func(a journal.Append) bool {
			return slices.ContainsFunc(a.Events, func(e journal.Event) bool { return e.Pos > 0 && e.Pos%sumEvery == 0 })
		})
	})
}

const (
	day    = "86400000000"
	group  = "day, tenant, name, model"
	summed = "(SELECT coalesce(max(through), 0) FROM sums)"
	// What was imported was spent elsewhere.
	ledger = "usage u LEFT JOIN tasks t ON t.n = u.task LEFT JOIN forgotten f ON f.n = u.task WHERE t.origin IS DISTINCT FROM '" + journal.Imported + "'"
	// upToSome keeps a writer that is far behind from holding up commits.
	upToSome = " AND u.pos <= (SELECT max(pos) FROM (SELECT pos FROM " + ledger + " AND u.pos > " + summed + " ORDER BY pos LIMIT 32768) next)"
	// upToLast tells PostgreSQL's planner that a range is narrow.
	upToLast = " AND u.pos <= (SELECT max(pos) FROM usage)"
)

// summing returns the query for what some rows u of the ledger add to the sums.
func summing(where string) string {
	return `SELECT u.time / ` + day + ` AS day, coalesce(t.tenant, f.tenant, '') AS tenant, coalesce(t.name, f.name, '') AS name, model,
		max(pos) AS through, count(*) AS calls, count(input) AS known, count(usd) AS priced, coalesce(sum(input), 0) AS input, coalesce(sum(cached), 0) AS cached,
		coalesce(sum(cache_write), 0) AS cache_write, coalesce(sum(output), 0) AS output, coalesce(sum(usd), 0) AS usd
		FROM ` + ledger + " AND " + where + " GROUP BY 1, 2, 3, 4"
}

var (
	// AddSums brings the sums up to date, or nearer to that. Only one may run at a time.
	AddSums = "INSERT INTO sums " + summing("u.pos > "+summed+upToSome) + " ON CONFLICT (" + group + `) DO UPDATE SET
		through = excluded.through, calls = sums.calls + excluded.calls, known = sums.known + excluded.known, priced = sums.priced + excluded.priced,
		input = sums.input + excluded.input, cached = sums.cached + excluded.cached, cache_write = sums.cache_write + excluded.cache_write,
		output = sums.output + excluded.output, usd = sums.usd + excluded.usd`

	// WrongSums is a row for [journal.Archive.Strays].
	WrongSums = `SELECT 'daily sums that differ from the ledger', count(*) FROM (
		SELECT 1 FROM (SELECT 1 AS sign, * FROM sums UNION ALL SELECT -1, * FROM (` + summing("u.pos <= "+summed) + `) anew) pairs GROUP BY ` + group + `
		HAVING sum(sign * calls) != 0 OR sum(sign * known) != 0 OR sum(sign * priced) != 0 OR sum(sign * input) != 0 OR sum(sign * cached) != 0
			OR sum(sign * cache_write) != 0 OR sum(sign * output) != 0 OR abs(sum(sign * usd)) > 1e-9 * sum(abs(usd))) wrong`
)

// SelectUsage returns the query for the rows of a report, which takes its Since in Unix microseconds, and its Tenant. Date is the store's SQL
// for the date of a day since 1970. The columns are a name, a day, the four counts of tokens, those of all, unknown and unpriced calls, and the cost.
func SelectUsage(q journal.UsageQuery, date string) (string, error) {
	name, ok := map[journal.Grouping]string{journal.ByModel: "model", journal.ByAgent: "name", journal.ByTenant: "tenant", journal.ByDay: date}[q.By]
	if !ok {
		return "", fmt.Errorf("cannot sum usage by %q", q.By)
	} else if !q.Daily {
		date = "''"
	}
	rows := "SELECT * FROM sums WHERE day >= CAST($1 AS bigint) / " + day + " UNION ALL " + summing("u.time >= $1 AND u.pos > "+summed+upToLast)
	if !q.Since.Truncate(24 * time.Hour).Equal(q.Since) { // the sums have only whole days
		rows = summing("u.time >= $1")
	}
	return "SELECT " + name + ", " + date + `, sum(input), sum(cached), sum(cache_write), sum(output), sum(calls), sum(calls - known), sum(known - priced),
		CASE WHEN sum(priced) > 0 AND sum(priced) = sum(known) THEN sum(usd) END
		FROM (` + rows + `) days WHERE $2 IN ('', tenant) GROUP BY 1, 2 ORDER BY 1, 2`, nil
}
