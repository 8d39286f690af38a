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
		from := "tasks"
		if f.Blob != "" { // every run of an agent keeps its definition, so a page must not gather them all
			from, args = "(SELECT run AS n FROM uses WHERE hash = ?) CROSS JOIN tasks USING (n)", append([]any{f.Blob}, args...)
		}
		return "SELECT " + columns + " FROM " + from + " WHERE " + where, append(args, states...)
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
	return singlesOut(f) || byName(f) || !f.Due.IsZero() || !f.Ended.IsZero() && f.Origin != ""
}

// singlesOut reports whether a filter names a task, or something that particular tasks have.
func singlesOut(f journal.Filter) bool {
	return f.Part != "" || f.Run != "" || f.Key != "" || f.Topic != "" || f.Thread != "" || f.Blob != ""
}

// byName reports whether a filter's name narrows it more than its other fields do, as far as can be told. Most tasks have completed.
func byName(f journal.Filter) bool {
	return f.Name != "" && f.Tenant == "" && !f.Asking && !singlesOut(f) && (len(f.States) == 0 || slices.Contains(f.States, journal.Completed))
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

// matching returns a filter, but for its tenant, states and blob, as a condition on the table tasks, and its parameters.
func matching(f journal.Filter) (string, []any) {
	where, args, name := []string{"true"}, []any{}, "+name = ?"
	if byName(f) {
		name = "name = ?"
	}
	for _, term := range []struct{ sql, value string }{
		{"n IN (SELECT n FROM tasks WHERE instr(id, ?))", f.Part}, // reads only the index of ids
		{"run = (SELECT n FROM tasks WHERE id = ?)", f.Run}, {name, f.Name}, {"key = ?", f.Key}, {"topic = ?", f.Topic},
		{"row LIKE '%' || ? || '%'", f.Word()},
		{"instr(lower(concat_ws(' ', id, name, key, row ->> 'title', row ->> 'reason')), lower(?))", f.Text},
		{"n < (SELECT n FROM (SELECT n, id FROM tasks UNION ALL SELECT n, id FROM forgotten) WHERE id = ?)", f.Before},
		{"origin = ?", f.Origin},
		{`n IN (WITH opening(n) AS (SELECT coalesce(thread, n) FROM tasks WHERE id = ?)
			SELECT n FROM opening UNION ALL SELECT n FROM tasks WHERE thread IN opening)`, f.Thread},
	} {
		if term.value != "" {
			where, args = append(where, term.sql), append(args, term.value)
		}
	}
	if f.Roots {
		where = append(where, "run = n")
	}
	if f.Asking {
		where = append(where, "asking")
	}
	if !f.Due.IsZero() {
		where, args = append(where, "n IN (SELECT n FROM tasks WHERE until <= ?)"), append(args, f.Due.UnixMicro())
	}
	switch {
	case f.Ended.IsZero():
	case f.Origin == "":
		where, args = append(where, "ended < ?"), append(args, f.Ended.UnixMicro())
	default:
		where, args = append(where, "n IN (SELECT n FROM tasks WHERE origin = ? AND ended < ?)"), append(args, f.Origin, f.Ended.UnixMicro())
	}
	if f.Var.Name != "" {
		where = append(where, `EXISTS (SELECT 1 FROM json_each((SELECT data FROM events WHERE task = n ORDER BY pos LIMIT 1), '$.vars') v
			WHERE v.key = ? AND v.value = ?)`)
		args = append(args, f.Var.Name, f.Var.Value)
	}
	return strings.Join(where, " AND "), args
}
