package console

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/journal"
)

// rows is how many items a page of a list has.
const rows = 50

type filter struct {
	Label, Value string
}

var filters = []filter{
	{"All", ""}, {"Active", "ready running"}, {"Waiting", "blocked escalated"}, {"Completed", "completed"}, {"Failed", "failed"}, {"Cancelled", "cancelled"},
}

type runList struct {
	api.Page
	Filters []filter
	Offers  []agentos.Offer
	Fleet   fleet
}

// A fleet is the nodes of a cluster. Running and Slots are those of the nodes that are not silent.
type fleet struct {
	Nodes                  []journal.Node
	Running, Slots, Silent int
}

func (c console) fleet(r *http.Request) (f fleet, err error) {
	f.Nodes, err = api.Nodes.Call(r.Context(), c.Client, api.Nothing{})
	for _, n := range f.Nodes {
		if n.Silent {
			f.Silent++
		} else {
			f.Running, f.Slots = f.Running+n.Running, f.Slots+n.Slots
		}
	}
	return f, err
}

func (c console) runs(r *http.Request) (list runList, err error) {
	q := r.URL.Query()
	search := api.Search{Name: q.Get("name"), Tenant: q.Get("tenant"), Text: strings.TrimSpace(q.Get("q")), Cursor: q.Get("cursor"), Limit: rows, Brief: true}
	for state := range strings.FieldsSeq(q.Get("state")) {
		search.States = append(search.States, journal.State(state))
	}
	if list.Page, err = api.Runs.Call(r.Context(), c.Client, search); err == nil {
		list.Offers, err = api.Offers.Call(r.Context(), c.Client, api.Nothing{})
	}
	if err == nil {
		list.Fleet, err = c.fleet(r)
	}
	list.Filters = filters
	return list, err
}

type launch struct {
	Offers []agentos.Offer
	// Key makes a form that is sent twice start one run.
	Key string
}

func (c console) offers(r *http.Request) (launch, error) {
	offers, err := api.Offers.Call(r.Context(), c.Client, api.Nothing{})
	return launch{offers, "console-" + strings.ToLower(rand.Text())}, err
}

func (c console) start(r *http.Request, form url.Values) (string, error) {
	run := api.NewRun{
		Name: form.Get("name"), Input: form.Get("input"), Key: form.Get("key"), Tenant: strings.TrimSpace(form.Get("tenant")),
		Priority: journal.Priority(form.Get("priority")), Untrusted: form.Has("untrusted"), Vars: map[string]string{},
	}
	for field := range form {
		if name, ok := strings.CutPrefix(field, run.Name+":"); ok && form.Get(field) != "" {
			run.Vars[name] = form.Get(field)
		}
	}
	s, err := api.Start.Call(r.Context(), c.Client, run)
	return "/runs/" + s.ID, err
}

func (c console) send(r *http.Request, form url.Values) (string, error) {
	sent, err := api.Send.Call(r.Context(), c.Client, api.Message{ID: r.PathValue("id"), Text: form.Get("text")})
	if sent.Delivery != agentos.FollowedUp {
		return "", err
	}
	return "/runs/" + sent.Run.ID + "#composer", err
}

func (c console) steer(op api.Op[api.ID, agentos.Status]) func(*http.Request, url.Values) (string, error) {
	return func(r *http.Request, _ url.Values) (string, error) {
		s, err := op.Call(r.Context(), c.Client, api.ID{ID: r.PathValue("id")})
		if s.ID == r.PathValue("id") {
			return "", err
		}
		return "/runs/" + s.ID, err
	}
}
