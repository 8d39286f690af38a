package workflow

import (
	"fmt"
	"slices"

	"github.com/agentos/agentos/internal/expr"
	"github.com/agentos/agentos/journal"
)

// handTo notes that a step reads the address of a callback.
func (s *step) handTo(reader *step) error {
	switch {
	case s.Callback == "":
		return fmt.Errorf("%s is not a callback, so it has no address", s.Name)
	case reader == nil || !s.follows(reader):
		return fmt.Errorf("only a step that %s needs can read its address", s.Name)
	case !slices.Contains(reader.hands, s):
		reader.hands, s.handedBy = append(reader.hands, s), append(s.handedBy, reader.Name)
	}
	return nil
}

// address is the same from when a step hands it out until the callback has its result.
// It is another once either is done again, so a late result cannot pass for a new one.
func (m *Machine) address(s *step) string {
	a := journal.Address{Run: m.Run, Step: s.Name, Number: m.state(s.Name).Round + 1}
	for _, name := range s.handedBy {
		a.Number += m.state(name).Round
	}
	return a.String()
}

// valuesFor returns what a step's expressions can read.
func (m *Machine) valuesFor(s *step) expr.Values {
	values := m.values(s.reads, m.state(s.Name).Round)
	for _, c := range s.hands {
		values["steps"].(expr.Values)[c.Name] = expr.Values{"address": m.address(c), "output": expr.Decode(m.state(c.Name).output())}
	}
	return values
}

func (m *Machine) received(c journal.CallbackReceived) {
	if m.Results == nil {
		m.Results = map[string]string{}
	}
	if _, twice := m.Results[c.Address]; !twice {
		m.Results[c.Address] = c.Result
	}
}

// calledBack passes a result on to the child that waits for it.
func (m *Machine) calledBack(s *step, st *state) (move Move) {
	id := m.childID(s.Name, st.attempt(0), 0)
	if result, come := m.Results[m.address(s)]; come && !m.Open[id].Delivered {
		move = signal(journal.Deliver, id)
		move.Signal.Delivery.Result = &result
	}
	return move
}
