package sqlite

import (
	"slices"
	"strings"

	"github.com/agentos/agentos/journal"
)

var everyState = append([]journal.State{journal.Completed, journal.Failed, journal.Cancelled}, journal.Unfinished...)

// newest returns a query for the numbers of the latest tasks that match.
func newest(f journal.Filter) (string, []any) {
	sql, args := selecting("n", f, 0)
	return sql + " ORDER BY n DESC LIMIT ?", append(args, limit(f.Limit))
}

// selecting returns a query for the tasks that match after a number, to be ordered by n. It has
// a part for each state, which SQLite merges, so that a page costs the same however many tasks there are.
func selecting(columns string, f journal.Filter, after int64) (string, []any) {
	if len(f.States) == 0 && !pinned(f) && listIndex(f) != byState {
		f.States = everyState
	}
	where, args := matching(f)
	merged := len(f.States) > 0 && !pinned(f)
	if f.Tenant != "" {
		term := " AND +tenant = ?" // the plus keeps SQLite from preferring an index of it
		if merged {
			term = " AND tenant = ?"
		}
		where, args = where+term, append(args, f.Tenant)
	}
	if after > 0 {
		where, args = where+" AND n > ?", append(args, after)
	}
	var states []any
	for _, state := range slices.Compact(slices.Sorted(slices.Values(f.States))) {
		states = append(states, string(state))
	}
	if !merged {
		if len(states) > 0 {
			where += " AND +state IN (?" + strings.Repeat(", ?", len(states)-1) + ")"
		}
		return "SELECT " + columns + " FROM tasks WHERE " + where, append(args, states...)
	}
	var all []any
	for _, state := range states {
		all = append(append(all, args...), state)
	}
	part := "SELECT " + columns + " FROM tasks INDEXED BY " + listIndex(f) + " WHERE " + where + " AND state = ?"
	return part + strings.Repeat(" UNION ALL "+part, len(states)-1), all
}

// pinned reports whether a filter has a field that finds few tasks by an index of its own.
func pinned(f journal.Filter) bool {
	return f.Part != "" || f.Run != "" || f.Key != "" || f.Topic != "" || f.Thread != "" || f.Blob != "" || !f.Due.IsZero() || !f.Ended.IsZero() && f.Origin != ""
}

const byState = "tasks_by_state"

func listIndex(f journal.Filter) string {
	switch {
	case f.Asking && f.Tenant != "":
		return "askers_by_tenant"
	case f.Asking:
		return "askers_by_state"
	case f.Roots && f.Tenant != "":
		return "runs_by_tenant"
	}
	return byState
}
