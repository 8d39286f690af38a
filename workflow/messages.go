package workflow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/journal"
)

// route delivers a message to a child that waits for one, or ends a wait that nothing can end.
func (m *Machine) route(p *Program, now time.Time) Move {
	waits := slices.DeleteFunc(slices.Clone(m.Listening), func(l journal.Listening) bool { return !l.Until.After(now) })
	deliver := func(l journal.Listening, d journal.MessageDelivered) Move {
		move := signal(journal.Deliver, l.Child)
		d.Call = l.Call
		move.Signal.Delivery = d
		return move
	}
	for _, l := range m.Listening {
		if !l.Until.After(now) { // it has timed out by itself, and this only forgets it
			return deliver(l, journal.MessageDelivered{Problem: "No message came in time."})
		}
		for i, e := range m.Channels[l.Channel][min(l.After, len(m.Channels[l.Channel])):] {
			if e.Expires.After(now) && !strings.HasPrefix(e.Cause, l.Child) && cmp.Or(l.From, e.Sender) == e.Sender {
				return deliver(l, journal.MessageDelivered{Envelope: &e, Number: l.After + i + 1})
			}
		}
	}
	for _, l := range slices.Backward(waits) {
		if trail, hopeless := m.hopeless(p, l, waits); hopeless {
			return deliver(l, journal.MessageDelivered{Problem: "No message can come: " + trail})
		}
	}
	return Move{}
}

// hopeless reports whether everyone who could end a wait has ended, or is held up by that same wait or by one like it.
func (m *Machine) hopeless(p *Program, l journal.Listening, waits []journal.Listening) (trail string, _ bool) {
	seen := map[string]bool{}
	var names []string
	var stepLives func(name string) bool
	lives := func(id string) bool {
		i := slices.IndexFunc(waits, func(w journal.Listening) bool { return w.Child == id })
		if i < 0 || seen[id] {
			return i < 0
		}
		seen[id], names = true, append(names, m.Open[id].Step+" waits for "+cmp.Or(waits[i].From, "anyone"))
		return slices.ContainsFunc(p.steps, func(s *step) bool { return cmp.Or(waits[i].From, s.Name) == s.Name && stepLives(s.Name) })
	}
	stepLives = func(name string) bool {
		if m.state(name).Opened {
			return slices.ContainsFunc(m.children(func(c *child) bool { return c.Step == name }), lives)
		}
		return p.byName[name] != nil && !m.state(name).Closed && !slices.ContainsFunc(p.byName[name].needs, func(need string) bool { return !m.state(need).Closed && !stepLives(need) })
	}
	if lives(l.Child) {
		return "", false
	}
	if len(names) > 1 {
		return "a cycle of waits, in which " + strings.Join(names, ", and "), true
	}
	return names[0] + ", and no such step can still send one", true
}
