package sqlite

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/journal"
)

// The oldest tasks are the only ones of their name and tenant, and the only ones that ask.
func TestAPageCostsTheSameHoweverManyTasksThereAre(t *testing.T) {
	s := open(t, t.TempDir())
	c := direct(t, s)
	add := func(from, to int, tenant string, events ...journal.Payload) {
		var appends []journal.Append
		for i := from; i < to; i++ {
			a := journal.Append{Task: fmt.Sprint(i), Events: []journal.Event{{Data: journal.TaskCreated{Definition: tenant, Name: tenant, Tenant: tenant, Key: fmt.Sprint(i)}}, {Data: journal.TaskClaimed{}}}}
			for _, p := range append(events, journal.TaskParked{State: journal.Blocked}) {
				a.Events = append(a.Events, journal.Event{Data: p})
			}
			appends = append(appends, a)
		}
		if err := s.Append(t.Context(), appends...); err != nil {
			t.Fatal(err)
		}
	}
	steps := func(f journal.Filter, want int) int {
		f.Limit = 5
		sql, args := newest(f)
		tasks, err := s.Tasks(t.Context(), f)
		if err != nil || len(tasks) != want {
			t.Fatalf("%+v: want %d tasks, got %d and %v", f, want, len(tasks), err)
		}
		var stmt *sqlite3.Stmt
		if err := c.Query("SELECT count(*) FROM ("+sql+")", func(row *sqlite3.Stmt) error { stmt = row; return nil }, args...); err != nil {
			t.Fatal(err)
		}
		return stmt.Status(sqlite3.STMTSTATUS_VM_STEP, true)
	}
	pages := []struct {
		journal.Filter
		want, steps int
	}{
		{Filter: journal.Filter{Roots: true}, want: 5},
		{Filter: journal.Filter{Roots: true, States: journal.Unfinished}, want: 5},
		{Filter: journal.Filter{Roots: true, States: journal.Unfinished, Before: "8"}, want: 5},
		{Filter: journal.Filter{Roots: true, Tenant: "few"}, want: 5},
		{Filter: journal.Filter{Roots: true, Tenant: "few", States: journal.Unfinished}, want: 5},
		{Filter: journal.Filter{Roots: true, Tenant: "many", States: []journal.State{journal.Running, journal.Ready}}},
		{Filter: journal.Filter{Asking: true, States: journal.Unfinished}, want: 5},
		{Filter: journal.Filter{Asking: true, Tenant: "many"}},
		{Filter: journal.Filter{Roots: true, Tenant: "many", Thread: "12", States: journal.Unfinished}, want: 1},
		{Filter: journal.Filter{Tenant: "many", Key: "12"}, want: 1},
		{Filter: journal.Filter{Roots: true, Name: "few"}, want: 5},
		{Filter: journal.Filter{Roots: true, Name: "many", Before: "18"}, want: 5},
		{Filter: journal.Filter{Roots: true, Name: "many", Tenant: "few"}},
		{Filter: journal.Filter{Roots: true, Name: "many", States: []journal.State{journal.Running}}},
		{Filter: journal.Filter{Name: "few", States: []journal.State{journal.Completed}}},
		{Filter: journal.Filter{Name: "many", Thread: "12"}, want: 1},
		{Filter: journal.Filter{Blob: "many"}, want: 5},
		{Filter: journal.Filter{Blob: "few", Tenant: "few"}, want: 5},
		{Filter: journal.Filter{Due: time.Unix(1, 0)}},
	}
	add(0, 10, "few", journal.ApprovalRequested{Request: journal.Request{ID: "r"}})
	add(10, 20, "many")
	for i, p := range pages {
		pages[i].steps = steps(p.Filter, p.want)
	}
	add(20, 1000, "many")
	for _, p := range pages {
		if now := steps(p.Filter, p.want); now > 2*p.steps {
			t.Errorf("%+v: %d steps with 20 tasks, and %d with 1,000", p.Filter, p.steps, now)
		}
	}
}

func TestAPartOfAnIDIsSoughtAmongTheIDsAlone(t *testing.T) {
	c := direct(t, open(t, t.TempDir()))
	for _, f := range []journal.Filter{{Part: "a"}, {Part: "a", Tenant: "t", Roots: true}} {
		sql, args := newest(f)
		err := c.Query("EXPLAIN QUERY PLAN "+sql, func(row *sqlite3.Stmt) error {
			if step := row.ColumnText(3); strings.HasPrefix(step, "SCAN") && !strings.Contains(step, "COVERING INDEX") {
				t.Errorf("%+v: %s", f, step)
			}
			return nil
		}, args...)
		if err != nil {
			t.Fatal(err)
		}
	}
}
