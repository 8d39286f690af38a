package console

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

const (
	day                 = 24 * time.Hour
	usualDays, mostDays = 30, 366
)

// A group is the usage of one model, agent, tenant or day.
type group struct {
	Name string
	journal.Totals
	// Priced is the cost of the days on which that is known.
	Priced float64
	Series int
}

func (g *group) add(t journal.Totals) {
	g.Totals, g.Priced = g.Plus(t), g.Priced+dollars(t)
}

// Tokens is all that went in and out.
func (g group) Tokens() int64 { return g.Input + g.Output }

// Hits is the share of the input that came from the cache.
func (g group) Hits() string {
	if g.Input == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*float64(g.Cached)/float64(g.Input))
}

func dollars(t journal.Totals) float64 { return *cmp.Or(t.USD, new(0.0)) }

// A meter is what has been spent of one cap.
type meter struct {
	Name, Note   string
	Spent, Limit journal.Amount
}

// Share is that of whichever of tokens and money is nearer its limit.
func (m meter) Share() (share float64) {
	if m.Limit.USD > 0 {
		share = m.Spent.USD / m.Limit.USD
	}
	if m.Limit.Tokens > 0 {
		share = max(share, float64(m.Spent.Tokens)/float64(m.Limit.Tokens))
	}
	return share
}

func (m meter) String() (text string) {
	if m.Limit.USD > 0 {
		text = money(m.Spent.USD) + " of " + money(m.Limit.USD) + " "
	}
	if m.Limit.Tokens > 0 {
		text += view.Amount(m.Spent.Tokens) + " of " + view.Count(m.Limit.Tokens, "token")
	}
	return text
}

type usage struct {
	By     journal.Grouping
	Days   int64
	Total  group
	Groups slice[*group]
	Legend []*group
	Charts []chart
	Meters []meter
}

// Least is what the calls cost that have a price.
func (u usage) Least() string { return money(u.Total.Priced) }

// period asks for a row for each day of each group, over the days that a page names.
func period(r *http.Request) (_ journal.UsageQuery, days int64) {
	days = min(cmp.Or(number(r.FormValue("days")), usualDays), mostDays)
	return journal.UsageQuery{
		By: cmp.Or(journal.Grouping(r.FormValue("by")), journal.ByModel), Tenant: r.FormValue("tenant"), Daily: true,
		Since: time.Now().Truncate(day).Add(-time.Duration(days-1) * day),
	}, days
}

func (c console) usage(r *http.Request) (u usage, _ error) {
	q, days := period(r)
	if u.By, u.Days = q.By, days; u.By == journal.ByDay {
		q.By = journal.ByModel // so that one with no price does not hide the day's other costs
	}
	sums, err := api.Usage.Call(r.Context(), c.Client, q)
	if err != nil {
		return u, err
	}
	named := map[string]*group{}
	for i := range sums {
		row := &sums[i]
		if u.By == journal.ByDay {
			row.Name = row.Day
		}
		named[row.Name] = cmp.Or(named[row.Name], &group{Name: row.Name})
		named[row.Name].add(row.Totals)
		u.Total.add(row.Totals)
	}
	groups := slices.SortedFunc(maps.Values(named), func(a, b *group) int {
		if u.By == journal.ByDay {
			return cmp.Compare(b.Name, a.Name)
		}
		return cmp.Or(cmp.Compare(b.Priced, a.Priced), cmp.Compare(b.Tokens(), a.Tokens()), cmp.Compare(a.Name, b.Name))
	})
	for i := 0; i < len(groups) && u.By != journal.ByDay; i++ {
		if groups[i].Series = min(i, series-1); i < series-1 || len(groups) == series {
			u.Legend = append(u.Legend, groups[i])
		} else if i == series-1 {
			u.Legend = append(u.Legend, &group{Name: "others", Series: i})
		}
	}
	u.Groups = sliced(groups, r.FormValue("cursor"), rows)
	var daily journal.Amount
	u.Meters, daily, err = c.meters(r.Context(), cmp.Or(q.Tenant, agentos.ActorOf(r.Context()).Tenant))
	u.Charts = plot(sums, named, q.Since, int(days), daily)
	return u, err
}

// meters returns the budgets that bear on a tenant, or on all, and among them the one for a day.
func (c console) meters(ctx context.Context, tenant string) (meters []meter, daily journal.Amount, _ error) {
	balances, err := api.Balances.Call(ctx, c.Client, api.Nothing{})
	if err != nil {
		return nil, daily, err
	}
	for _, b := range balances {
		today := b.Scope == journal.PerDay || b.Scope == journal.PerTenantDay
		m := meter{cmp.Or(b.Tenant, "All tenants"), "in all", b.Spent, b.Raised}
		if today {
			m.Note = "today"
		}
		if today && b.Tenant == tenant {
			daily = b.Raised
		}
		if tenant == "" || b.Tenant == tenant {
			meters = append(meters, m)
		}
	}
	slices.SortStableFunc(meters, func(a, b meter) int { return cmp.Compare(b.Share(), a.Share()) })
	meters = meters[:min(len(meters), rows)]
	offers, err := api.Offers.Call(ctx, c.Client, api.Nothing{})
	for _, o := range offers {
		if o.Budget.Amount == (journal.Amount{}) {
			continue
		}
		page, err := api.Runs.Call(ctx, c.Client, api.Search{Name: o.Name, Tenant: tenant, Limit: rows, Brief: true})
		if err != nil {
			return nil, daily, err
		}
		m := meter{Name: o.Name, Note: "its largest recent run", Limit: o.Budget.Amount}
		for _, run := range page.Runs {
			m.Spent = journal.Amount{Tokens: max(m.Spent.Tokens, run.Usage.Input+run.Usage.Output), USD: max(m.Spent.USD, dollars(run.Usage))}
		}
		meters = append(meters, m)
	}
	return meters, daily, err
}

// export leaves a cost that is unknown empty.
func (c console) export(w http.ResponseWriter, r *http.Request) {
	q, _ := period(r)
	sums, err := api.Usage.Call(r.Context(), c.Client, q)
	if err != nil {
		fail(w, r, err)
		return
	}
	records := [][]string{{"date", string(q.By), "calls", "input_tokens", "cached_tokens", "output_tokens", "usd", "unknown_calls", "unpriced_calls"}}
	for _, s := range sums {
		usd := ""
		if s.USD != nil {
			usd = strconv.FormatFloat(*s.USD, 'f', 6, 64)
		}
		records = append(records, []string{
			s.Day, view.Cell(s.Name), fmt.Sprint(s.Calls), fmt.Sprint(s.Input), fmt.Sprint(s.Cached), fmt.Sprint(s.Output), usd, fmt.Sprint(s.Unknown), fmt.Sprint(s.Unpriced),
		})
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="usage.csv"`)
	_ = csv.NewWriter(w).WriteAll(records) // the reader has gone
}
