package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// shownCards is how many requests a page has, and counted how many tasks the navigation counts up to.
const shownCards, counted = 25, 99

// A card is a request with all that a person needs to answer it.
type card struct {
	journal.Request
	Task  journal.Task
	Title string
	// Subject is the arguments, or the text to sign off.
	Subject string
	Diff    []diffLine
	// Long is set if it is too long for a list. It is then read, and answered, on a page of its own.
	Long       bool
	Answerable bool
}

var titles = map[journal.RequestKind]string{
	journal.Question: "A question", journal.Stuck: "It cannot go on by itself", journal.Unsure: "May this answer stand?",
	journal.Review: "May these subtasks start?", journal.Commit: "May this work land?",
	journal.Limit: "It has reached a limit", journal.Callback: "It waits for another system",
}

func (c console) addCard(ctx context.Context, cards []card, task journal.Task, r journal.Request, alone bool) (_ []card, err error) {
	k := card{Request: r, Task: task, Title: titles[r.Kind], Subject: pretty(r.Args), Answerable: api.Decide.Needs.Allows(agentos.ActorOf(ctx))}
	var changes api.Changes
	switch text, signOff := view.SignOff(r); {
	case signOff:
		k.Title, k.Subject = "A sign-off", text
	case r.Kind == journal.Permission:
		k.Title = "May it call " + r.Tool + "?"
	case r.Kind == journal.InDoubt:
		k.Title = "Did " + r.Tool + " take effect?"
	case r.Kind == journal.Result:
		k.Title, k.Reason = "It waits for its client to run "+r.Tool, "The program that started the run carries this call out. Answer in its place only if it has gone."
	case r.Kind == journal.Question || r.Kind == journal.Callback:
		k.Subject = ""
	case r.Kind == journal.Commit:
		changes, err = api.Diff.Call(ctx, c.Client, api.ID{ID: task.Run})
	}
	if k.Long = !alone && len(k.Subject)+len(changes.Diff)+len(r.Reason) > longText; !k.Long {
		k.Diff = colour(changes.Diff)
	}
	return append(cards, k), err
}

// cards returns the first requests of a task and of its children.
func (c console) cards(ctx context.Context, s subject) (cards []card, err error) {
	for _, request := range s.Requests[:min(len(s.Requests), shownCards)] {
		asker, _ := view.Child(s.Status, request.ID)
		if cards, err = c.addCard(ctx, cards, asker.Task, request, false); err != nil {
			return nil, err
		}
	}
	return cards, nil
}

type inbox struct {
	Cards []card
	Next  string
	// Alone is set on the page of one request.
	Alone bool
}

func (c console) inbox(r *http.Request) (in inbox, _ error) {
	page, err := api.Inbox.Call(r.Context(), c.Client, api.Search{Cursor: r.FormValue("cursor"), Limit: shownCards})
	in.Next = page.Next
	for i, task := range page.Tasks {
		if len(in.Cards) >= shownCards {
			in.Next = page.Tasks[i-1].ID
			break
		}
		for _, request := range task.Requests[:min(len(task.Requests), shownCards)] {
			if err == nil {
				in.Cards, err = c.addCard(r.Context(), in.Cards, task, request, false)
			}
		}
	}
	return in, err
}

func (c console) request(r *http.Request) (inbox, error) {
	s, err := c.subject(r)
	in := inbox{Alone: true}
	if i := slices.IndexFunc(s.Requests, func(open journal.Request) bool { return open.ID == r.PathValue("id") }); i >= 0 {
		in.Cards, err = c.addCard(r.Context(), nil, s.Task, s.Requests[i], true)
	}
	return in, err
}

// waiting says how many requests wait for a person, or nothing if none does.
func (c console) waiting(r *http.Request) (string, error) {
	page, err := api.Inbox.Call(r.Context(), c.Client, api.Search{Limit: counted})
	n := 0
	for _, task := range page.Tasks {
		for _, request := range task.Requests {
			if view.ForPerson(request) {
				n++
			}
		}
	}
	switch {
	case n == 0:
		return "", err
	case page.Next != "":
		return fmt.Sprint(n, "+"), err
	}
	return fmt.Sprint(n), err
}

func (c console) answer(r *http.Request, form url.Values) (string, error) {
	d := agentos.Decision{Verdict: journal.Verdict(form.Get("verdict")), Message: strings.TrimSpace(form.Get("message"))}
	var err error
	switch d.Verdict {
	case "happened", "retry":
		d.Verdict, d.Happened, d.Retry = agentos.Approve, d.Verdict == "happened", d.Verdict == "retry"
	case agentos.Approve:
		if d.More.USD, err = strconv.ParseFloat(cmp.Or(form.Get("usd"), "0"), 64); err == nil {
			d.More.Tokens, err = strconv.ParseInt(cmp.Or(form.Get("tokens"), "0"), 10, 64)
		}
	case agentos.Revise:
		d.Step = strings.TrimSpace(form.Get("step"))
	case agentos.Escalate:
		d.Role, d.Model = strings.TrimSpace(form.Get("role")), strings.TrimSpace(form.Get("model"))
	}
	if err != nil {
		return "", api.Invalid("a grant is a number of dollars, or a whole number of tokens")
	}
	_, err = api.Decide.Call(r.Context(), c.Client, api.Verdict{ID: r.PathValue("id"), Decision: d})
	return "", err
}
