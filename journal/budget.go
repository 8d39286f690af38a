package journal

import (
	"fmt"
	"strings"
	"time"
)

// An Amount is tokens and money. As a cap, a field that is zero sets no limit.
type Amount struct {
	Tokens int64   `json:"tokens,omitzero"`
	USD    float64 `json:"usd,omitzero"`
}

// Plus returns the sum of a and b.
func (a Amount) Plus(b Amount) Amount { return Amount{a.Tokens + b.Tokens, a.USD + b.USD} }

// Minus returns a less b.
func (a Amount) Minus(b Amount) Amount { return Amount{a.Tokens - b.Tokens, a.USD - b.USD} }

// Within reports whether a does not pass a cap.
func (a Amount) Within(limit Amount) bool {
	return (limit.Tokens == 0 || a.Tokens <= limit.Tokens) && (limit.USD == 0 || a.USD <= limit.USD)
}

func (a Amount) String() string {
	var parts []string
	if a.USD != 0 {
		parts = append(parts, "$"+strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.6f", a.USD), "0"), "."))
	}
	if a.Tokens != 0 || parts == nil {
		parts = append(parts, fmt.Sprint(a.Tokens, " tokens"))
	}
	return strings.Join(parts, " and ")
}

// A Scope is what a budget covers.
type Scope string

// The scopes. The last four cover the runs of one config file. Days are UTC dates.
const (
	PerStep      Scope = "step"
	PerTask      Scope = "task"
	PerRun       Scope = "run"
	PerTenantDay Scope = "tenant day"
	PerTenant    Scope = "tenant"
	PerDay       Scope = "day"
	InAll        Scope = "total"
)

// A Cap is one budget.
type Cap struct {
	Scope Scope  `json:"scope"`
	Limit Amount `json:"limit"`
}

// An Account is what has been spent in one scope, and what calls in flight have reserved.
type Account struct {
	Spent Amount `json:"spent,omitzero"`
	Held  Amount `json:"held,omitzero"`
	Raise Raise  `json:"raise,omitzero"`
}

// A Raise is a person's grant. It holds for as long as the cap that it raised is unchanged.
type Raise struct {
	From Amount `json:"from"`
	To   Amount `json:"to"`
}

// Limit returns a cap as it has been raised.
func (a Account) Limit(limit Amount) Amount {
	if a.Raise.From == limit {
		return a.Raise.To
	}
	return limit
}

// Post adds a change to the account. Two people who grant on the same request's
// terms raise it once.
func (a *Account) Post(change Account) {
	a.Spent, a.Held = a.Spent.Plus(change.Spent), a.Held.Plus(change.Held)
	if a.Held.Tokens == 0 {
		a.Held.USD = 0 // of rounding
	}
	if r := change.Raise; r != (Raise{}) {
		to := a.Limit(r.From)
		a.Raise = Raise{r.From, Amount{max(to.Tokens, r.To.Tokens), max(to.USD, r.To.USD)}}
	}
}

// A Posting is a change to a named account.
type Posting struct {
	Name string
	Account
}

// A Hold is what a task has reserved for a model call.
type Hold struct {
	Amount
	Day string `json:"day,omitzero"`
}

// Apply folds in an event, and returns what it changes in each account above the
// task, and on which day. A call whose usage is unknown is charged all that it reserved.
func (h *Hold) Apply(e Event) (change Account, day string) {
	spend, spends := Spent(e.Data)
	known := spends && spend.Usage != nil
	if known {
		if change.Spent.Tokens = spend.Usage.Input + spend.Usage.Output; spend.USD != nil {
			change.Spent.USD = *spend.USD
		}
	}
	switch p := e.Data.(type) {
	case ModelRequested:
		if p.Reserve != (Amount{}) {
			change.Held, *h = p.Reserve.Minus(h.Amount), Hold{p.Reserve, Day(e.Time)}
		}
		return change, h.Day
	case ModelReplied, ModelFailed, ModelInterrupted, ModelVoted, ContextSwapped, TaskClaimed:
		if _, takeover := p.(TaskClaimed); takeover || spends && !known {
			change.Spent = h.Amount
		}
		change.Held, day, *h = change.Held.Minus(h.Amount), h.Day, Hold{}
	}
	if day == "" && change != (Account{}) {
		day = Day(e.Time)
	}
	return change, day
}

// Day returns the date on which a budget counts a time.
func Day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Account returns the name of the account that a store keeps for one of the task's
// scopes, or "" if no other task shares that scope.
func (t Task) Account(scope Scope, day string) string {
	switch scope {
	case PerRun:
		if t.Workflow || t.For != "" {
			return "run " + t.Run
		}
	case PerTenantDay:
		return day + " tenant " + t.Tenant + "\n" + t.Origin
	case PerTenant:
		return "tenant " + t.Tenant + "\n" + t.Origin
	case PerDay:
		return day + "\n" + t.Origin
	case InAll:
		return "\n" + t.Origin
	}
	return ""
}

// post returns the postings of an event that the row has not seen yet.
func (t Task) post(postings []Posting, e Event) []Posting {
	if a, ok := e.Data.(ApprovalAnswered); ok {
		if r, _, _ := t.Requests.Answer(a); r.Budget != nil && r.Budget.Account != "" && a.Verdict == Approve {
			return append(postings, Posting{r.Budget.Account, Account{Raise: r.Budget.Raise(a.More)}})
		}
	}
	change, day := t.Hold.Apply(e)
	if change == (Account{}) {
		return postings
	}
	for _, name := range t.Accounts(day) {
		postings = append(postings, Posting{name, change})
	}
	return postings
}

// Accounts returns the names of all those that count what the task spends on a day.
func (t Task) Accounts(day string) []string {
	names := make([]string, 0, 5)
	for _, scope := range []Scope{PerRun, PerTenantDay, PerTenant, PerDay, InAll} {
		if name := t.Account(scope, day); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// BudgetExhausted says that a model call was not made, because it could pass a cap.
type BudgetExhausted struct {
	Cap
	// Account is the store's name for the scope, if tasks share it.
	Account string `json:"account,omitzero"`
	// Raised is the cap with what people have granted, and Need the least that the call would reserve.
	Raised Amount `json:"raised"`
	Spent  Amount `json:"spent"`
	Need   Amount `json:"need"`
}

// Raise returns the grant of some more, or else of as much again, and at least of one call.
func (b BudgetExhausted) Raise(more Amount) Raise {
	if more == (Amount{}) {
		short := b.Spent.Plus(b.Need).Plus(b.Need).Minus(b.Raised)
		more = Amount{max(b.Limit.Tokens, short.Tokens), max(b.Limit.USD, short.USD)}
	}
	to := b.Raised.Plus(more)
	if b.Limit.Tokens == 0 {
		to.Tokens = 0
	}
	if b.Limit.USD == 0 {
		to.USD = 0
	}
	return Raise{b.Limit, to}
}

// Over is the error of an append whose reservation does not fit under one of its caps.
type Over struct {
	Cap
	// Name is the account's, and Account is how that would stand without the reservation.
	Name    string
	Account Account
}

// Check returns an [*Over] if an account would be over the cap after some postings, which include a reservation.
func (c Cap) Check(name string, a Account, postings []Posting, reserved Amount) *Over {
	for _, p := range postings {
		if p.Name == name {
			a.Post(p.Account)
		}
	}
	if a.Spent.Plus(a.Held).Within(a.Limit(c.Limit)) {
		return nil
	}
	a.Post(Account{Held: Amount{}.Minus(reserved)})
	return &Over{c, name, a}
}

func (o *Over) Error() string { return "over the budget of its " + string(o.Scope) }
