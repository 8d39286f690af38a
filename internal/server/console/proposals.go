package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/improve"
)

func (c console) proposals(r *http.Request) (slice[improve.Proposal], error) {
	all, err := api.Proposals.Call(r.Context(), c.Client, struct{}{})
	return sliced(all.Proposals, r.FormValue("cursor"), rows), err
}

type proposal struct {
	improve.Proposal
	Lines []diffLine
	Cut   bool
	// Cards are what it asks of a person.
	Cards []card
}

func (c console) proposal(r *http.Request) (p proposal, _ error) {
	all, err := api.Proposals.Call(r.Context(), c.Client, struct{}{})
	i := slices.IndexFunc(all.Proposals, func(p improve.Proposal) bool { return p.ID == r.PathValue("id") })
	if i < 0 {
		return p, cmp.Or(err, api.NotFound("there is no such proposal among the latest"))
	}
	p.Proposal = all.Proposals[i]
	p.Lines, p.Cut = colourStart(p.Diff)
	p.Parts = p.Parts[:min(len(p.Parts), rows)]
	s, err := c.subject(r)
	if err == nil {
		p.Cards, err = c.cards(r.Context(), s)
	}
	return p, err
}
