package workflow

import (
	"maps"
	"slices"
)

// Fork makes the machine that of a new run. The children that had not ended start again, as its own.
func (m *Machine) Fork(run, said string) {
	m.Run, m.Active, m.Doomed, m.Paused, m.Listening, m.Results = run, 0, nil, nil, nil, nil
	m.Forked, m.Undo = true, nil // those calls are the other run's to take back
	if said != "" && len(m.Steps) == 0 {
		m.Input = said
	} else if said != "" {
		m.Said = append(m.Said, said)
	}
	for _, id := range slices.Sorted(maps.Keys(m.Open)) {
		c := m.Open[id]
		if c.Undo = nil; c.End != nil {
			continue
		}
		if delete(m.Open, id); !c.Stale && !c.Undoing {
			s := m.Steps[c.Step]
			s.Running, s.Queue = s.Running-1, append(s.Queue, c.Unit)
		}
	}
	for _, s := range m.Steps {
		s.Accepted, s.Inherited = false, true
	}
}

// disowned returns the inherited steps that cannot count for a fork: sign-offs, and
// those that gave out an address at which only the other run waits.
func (m *Machine) disowned(p *Program) (names []string) {
	for _, s := range p.steps {
		switch st := m.state(s.Name); {
		case !st.Inherited || !st.Opened:
		case s.SignOff != "":
			names = append(names, s.Name)
		case slices.ContainsFunc(s.hands, func(callback *step) bool { return !m.state(callback.Name).Closed }):
			names = append(names, p.downstream(s.Name)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// unsigned reports whether a sign-off that comes before a step is still open, as it can be in a fork.
func (m *Machine) unsigned(p *Program, s *step) bool {
	return slices.ContainsFunc(p.steps, func(other *step) bool {
		return other.SignOff != "" && s.follows(other) && !m.state(other.Name).Closed
	})
}

// Finished returns the steps that are closed.
func (m *Machine) Finished() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Steps)), func(name string) bool { return !m.Steps[name].Closed })
}
