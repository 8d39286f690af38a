package journaltest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// longLedger spends enough that a store which caches its sums has to, twice. It then has some rows that are summed and some that are not.
func longLedger(s *suite) {
	random, midnight := rand.New(rand.NewPCG(3, 4)), epoch.Truncate(24*time.Hour)
	var all []journal.Event
	for i := range 21 {
		created := journal.TaskCreated{Name: fmt.Sprint("agent", i%2), Tenant: fmt.Sprint("tenant", i%3)}
		if i%7 == 5 {
			created.Origin = journal.Imported
		}
		a := appending(fmt.Sprint("task", i), 0, 0, created, journal.TaskClaimed{})
		for range 900 {
			spend := journal.Spend{Model: "silent"}
			if random.IntN(9) > 0 {
				spend = journal.Spend{Model: "free", Usage: &model.Usage{Input: random.Int64N(999), Cached: random.Int64N(99), CacheWrite: random.Int64N(9), Output: 7}}
			}
			if spend.Usage != nil && created.Name == "agent0" {
				spend.Model, spend.USD = "priced", new(float64(random.IntN(64))/64)
			}
			a.Events = append(a.Events, journal.Event{Time: midnight.Add(time.Duration(random.IntN(72)) * time.Hour), Data: journal.ModelReplied{Spend: spend}})
		}
		a.Events = append(a.Events, journal.Event{Time: epoch, Data: ended})
		s.is(s.Append(s.Context(), a), nil)
		if created.Origin == "" {
			all = append(all, a.Events...)
		}
		if i%4 == 1 {
			s.is(s.Forget(s.Context(), []string{a.Task}, "someone", epoch), nil)
		}
	}
	s.sound()
	for _, q := range []journal.UsageQuery{
		{By: journal.ByModel}, {By: journal.ByAgent, Daily: true}, {By: journal.ByTenant, Since: midnight.Add(24 * time.Hour)},
		{By: journal.ByDay, Tenant: "tenant1"}, {By: journal.ByAgent, Since: midnight.Add(30 * time.Hour)},
	} {
		equal(s, must(s.Usage(s.Context(), q))(s), sum(all, q))
	}
}

// sum answers a query from events, which are those of one task after another.
func sum(events []journal.Event, q journal.UsageQuery) (rows []journal.UsageRow) {
	sums := map[journal.UsageRow]journal.Totals{}
	var task journal.TaskCreated
	for _, e := range events {
		if created, ok := e.Data.(journal.TaskCreated); ok {
			task = created
		}
		spent, ok := journal.Spent(e.Data)
		if !ok || e.Time.Before(q.Since) || q.Tenant != "" && q.Tenant != task.Tenant {
			continue
		}
		row := journal.UsageRow{Name: map[journal.Grouping]string{
			journal.ByModel: spent.Model, journal.ByAgent: task.Name, journal.ByTenant: task.Tenant, journal.ByDay: journal.Day(e.Time),
		}[q.By]}
		if q.Daily {
			row.Day = journal.Day(e.Time)
		}
		sums[row] = sums[row].Plus(spent.Totals())
	}
	for row, totals := range sums {
		row.Totals = totals
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b journal.UsageRow) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Day, b.Day)) })
	return rows
}

// Spend records some model calls, and returns once the store has done all that follows from that.
func Spend(t *testing.T, s journal.Store, calls int) {
	spent := slices.Repeat([]journal.Payload{journal.ModelReplied{Spend: journal.Spend{Model: "m"}}}, calls)
	for _, a := range []journal.Append{
		appending("spender", 0, 0, append([]journal.Payload{journal.TaskCreated{}, journal.TaskClaimed{}}, spent...)...),
		appending("next", 0, 0, journal.TaskCreated{}),
	} {
		if err := s.Append(t.Context(), a); err != nil {
			t.Fatal(err)
		}
	}
}
