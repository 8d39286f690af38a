package openai

import (
	"cmp"
	"strings"

	"github.com/agentos/agentos/model"
)

// calls joins the pieces of a reply's tool calls. By the format, a piece's
// index says which call it belongs to. Compatible servers leave it out, start
// it at 1 or keep it at 0, and their ids may be empty or repeated.
type calls []call

type call struct {
	model.Call
	index *int
	extra extra
}

// add takes the next piece, which is a call of its own if whole is set.
func (cs *calls) add(piece callDelta, whole bool) {
	c := cs.latest(piece)
	if whole || c == nil || c.endedBy(piece) {
		*cs = append(*cs, call{index: piece.Index})
		c = &(*cs)[len(*cs)-1]
	}
	c.ProviderID = cmp.Or(c.ProviderID, string(piece.ID))
	c.Name = cmp.Or(c.Name, piece.Function.Name)
	c.Args = append(c.Args, piece.Function.Arguments...)
	c.extra = cmp.Or(piece.Extra, c.extra)
}

// latest returns the last call that piece could belong to, or nil.
func (cs calls) latest(piece callDelta) *call {
	for i := len(cs) - 1; i >= 0; i-- {
		c := &cs[i]
		if piece.Index != nil && c.index != nil {
			if *piece.Index == *c.index {
				return c
			}
		} else if piece.ID == "" || string(piece.ID) == c.ProviderID {
			return c
		}
	}
	return nil
}

// endedBy reports whether piece starts another call in c's place. A name alone
// does not show that, because some servers repeat it in every piece.
func (c *call) endedBy(piece callDelta) bool {
	id, f := string(piece.ID), piece.Function
	if f.Name == "" || c.Name == "" {
		return false
	}
	return f.Name != c.Name || (id != "" && c.ProviderID != "" && id != c.ProviderID) ||
		(strings.HasPrefix(string(f.Arguments), "{") && c.Args.IsValid())
}
