package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/expr"
	"github.com/agentos/agentos/journal"
)

// A Move is what should happen next. At most one of its fields is set; with
// none, the workflow waits for its children.
type Move struct {
	Record journal.Payload
	// Start creates children, all of one step.
	Start []Start
	// Merge takes in the edits of a child that has completed.
	Merge  *journal.StepEnded
	Signal *Signal
	// Stuck asks a person, and Fail ends the workflow.
	Stuck *journal.Request
	Fail  string
}

// A Signal is something to tell children, and then to record.
type Signal struct {
	journal.StepsSignalled
	Delivery journal.MessageDelivered
}

func signal(what journal.Signal, children ...string) Move {
	return Move{Signal: &Signal{StepsSignalled: journal.StepsSignalled{Signal: what, Children: slices.Clone(children)}}}
}

func stuck(step, format string, args ...any) Move {
	return Move{Stuck: &journal.Request{Kind: journal.Stuck, Step: step, Reason: fmt.Sprintf(format, args...)}}
}

// Next says what should happen now. It changes nothing.
func (m *Machine) Next(p *Program, now time.Time) Move {
	switch {
	case len(m.Paused) > 0:
		return signal(journal.Resume, m.Paused...)
	case len(m.Reopened) > 0 && m.Failure == "":
		return m.reopen(p, m.Reopened[0])
	case m.Forked && m.Failure == "" && len(m.disowned(p)) > 0:
		return Move{Record: journal.StepsReset{Steps: m.disowned(p)}}
	case len(m.Doomed) > 0:
		return signal(journal.Withdraw, m.Doomed...)
	case len(m.Ended) > 0:
		return m.settle(p, m.Open[m.Ended[0]])
	case m.Failure != "":
		return m.compensate()
	}
	closed := 0
	for _, s := range p.steps {
		if m.state(s.Name).Closed {
			closed++
		} else if move, ok := m.advance(p, s); ok {
			return move
		}
	}
	if closed == len(p.steps) && len(m.Open) == 0 {
		return m.finish(p)
	}
	return m.route(p, now)
}

// Hold is Next for a workflow that is paused, and Halt for one that is stopping.
// They report whether there is still something to do or to wait for.
func (m *Machine) Hold() (Move, bool) {
	return m.tell(journal.Pause, func(c *child) bool { return c.active() && !c.Paused }), m.Active > 0
}

// Halt is described with [Machine.Hold].
func (m *Machine) Halt() (Move, bool) {
	return m.tell(journal.Cancel, func(c *child) bool { return c.End == nil && !c.Cancelled }), len(m.Open) > len(m.Ended)
}

func (m *Machine) tell(what journal.Signal, which func(*child) bool) Move {
	if ids := m.children(which); len(ids) > 0 {
		return signal(what, ids...)
	}
	return Move{}
}

func (m *Machine) children(which func(*child) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Open)), func(id string) bool { return !which(m.Open[id]) })
}

// Unfinished returns the children that have not ended.
func (m *Machine) Unfinished() []string {
	return m.children(func(c *child) bool { return c.End == nil })
}

// Busy reports whether the workflow goes on without a person. Children that only
// listen do not count while another waits for one, who must be told.
func (m *Machine) Busy() bool {
	working := m.Active
	for _, l := range m.Listening {
		if c := m.Open[l.Child]; c != nil && c.active() {
			working--
		}
	}
	return working > 0 || m.Active > 0 && m.Active+len(m.Ended) == len(m.Open)
}

// Waiting returns the state and the reason of a workflow whose children all wait for people.
func (m *Machine) Waiting() (state journal.State, reason string) {
	ids := m.children(func(c *child) bool { return c.Waiting != nil })
	for _, id := range ids {
		if c := m.Open[id]; state == "" || state != journal.Escalated && c.Waiting.State == journal.Escalated {
			state, reason = c.Waiting.State, "step "+c.Step+": "+c.Waiting.Reason
		}
	}
	if len(ids) > 1 {
		reason += fmt.Sprintf(", and %d more steps wait", len(ids)-1)
	}
	return state, reason
}

// Due returns when the first of the children that wait for people goes on without one, if any does.
func (m *Machine) Due() (due time.Time) {
	for _, c := range m.Open {
		if w := c.Waiting; w != nil && c.End == nil && !w.Until.IsZero() && (due.IsZero() || w.Until.Before(due)) {
			due = w.Until
		}
	}
	return due
}

// reopen resets the step that a person named, and all that edited files if some of that was lost.
func (m *Machine) reopen(p *Program, r journal.StepReopened) Move {
	told := []string{cmp.Or(r.Step, m.culprit(p, m.Open[r.Child]))}
	if m.Discarded {
		told = append(told, m.Editors...)
		r.Feedback += "\n\nA person has changed some of the same files, and their version of those was kept. Read the files as they are now, and make again whichever of your changes are missing."
	}
	again := told
	if c := m.Open[r.Child]; c != nil && p.byName[c.Step].Agent == "" { // its call was declined
		again = append(slices.Clip(told), c.Step)
	}
	return Move{Record: journal.StepsReset{Steps: p.downstream(again...), Told: told, Feedback: strings.TrimSpace(r.Feedback), Asked: true}}
}

// culprit guesses which step a revision is meant for. For a child's request that is the
// nearest agent before it, or else its own step; for the workflow's, the last to edit files.
func (m *Machine) culprit(p *Program, c *child) (name string) {
	if c != nil {
		name = c.Step
	} else if len(m.Editors) > 0 {
		return m.Editors[len(m.Editors)-1]
	}
	for _, s := range p.steps {
		if st := m.state(s.Name); s.Agent != "" && (c == nil || p.byName[c.Step].follows(s)) && st.Opened {
			name = s.Name
		}
	}
	return name
}

// maxOverlaps is how often a step redoes work that overlaps another's before a person is asked.
const maxOverlaps = 2

func (m *Machine) settle(p *Program, c *child) Move {
	settled := journal.StepSettled{Child: c.Child}
	switch completed := c.End.State == journal.Completed; {
	case c.Undoing && !completed:
		settled.Failure = fmt.Sprintf("; undoing %s failed too: %s", c.Step, c.End.Reason)
	case c.Stale || c.Undoing:
	case completed && c.End.Stage != c.End.Base:
		return Move{Merge: c.End}
	case completed:
	case !c.End.Final && m.Steps[c.Step].Units[c.Unit].Failures < p.byName[c.Step].Retries:
		settled.Again = "Your last attempt failed: " + c.End.Reason + ". Its changes to files were discarded. Go on from what you know."
	default:
		settled.Failure = fmt.Sprintf("step %s %s: %s", c.Step, c.End.State, c.End.Reason)
	}
	return Move{Record: settled}
}

// compensate takes back the steps that can be, one at a time from the last.
func (m *Machine) compensate() Move {
	switch {
	case len(m.Open) > 0:
		return Move{}
	case len(m.Undo) == 0:
		return Move{Fail: m.Failure + m.Doubts}
	}
	u := m.Undo[len(m.Undo)-1]
	start := Start{StepStarted: journal.StepStarted{Step: u.Step, Child: m.childID(u.Step, "undo", len(m.Undo)), Undoing: true}}
	start.call(u.Tool, u.Args)
	start.Task.Child.Undoing = true
	return Move{Start: []Start{start}}
}

func (m *Machine) values(reads []string, round int) expr.Values {
	steps := expr.Values{}
	for _, name := range reads {
		steps[name] = expr.Values{"output": expr.Decode(m.state(name).output())}
	}
	return expr.Values{"input": m.Input, "vars": m.Vars, "steps": steps, "round": round + 1}
}

// advance returns the next move of a step that is not closed, if it has one.
func (m *Machine) advance(p *Program, s *step) (Move, bool) {
	st := m.state(s.Name)
	var move Move
	var err error
	switch {
	case m.Forked && m.unsigned(p, s):
		return move, false
	case !st.Opened && slices.ContainsFunc(s.needs, func(name string) bool { return !m.state(name).Closed }):
		return move, false
	case !st.Opened:
		move.Record, err = m.open(s)
	case s.Callback != "" && st.Running > 0:
		move = m.calledBack(s, st)
		return move, move.Signal != nil
	case st.Left > 0:
		move, err = m.start(s, st)
	case s.Plans != nil && !st.Planned:
		opened := journal.StepOpened{Step: s.Name}
		opened.Subtasks, err = Subtasks(st.output())
		move.Record = opened
	default:
		move, err = m.close(p, s, st)
	}
	if err != nil {
		return stuck("", "step %s cannot go on: %v", s.Name, err), true
	}
	return move, move.Record != nil || move.Start != nil || move.Stuck != nil
}

func (m *Machine) open(s *step) (journal.Payload, error) {
	skipped := journal.StepClosed{Step: s.Name, Skipped: true}
	if len(s.Needs) > 0 && !slices.ContainsFunc(s.Needs, func(name string) bool { return !m.state(name).Skipped }) {
		return skipped, nil
	}
	values := m.valuesFor(s)
	if ok, err := m.holds(s.when, values); !ok {
		return skipped, err
	}
	if s.each == nil {
		return journal.StepOpened{Step: s.Name, Items: []jsontext.Value{[]byte("null")}}, nil
	}
	opened := journal.StepOpened{Step: s.Name, Listed: true}
	list, err := s.each.JSON(values)
	if err == nil && (list.Kind() != '[' || json.Unmarshal(list, &opened.Items) != nil || len(opened.Items) > MaxItems) {
		err = fmt.Errorf("each needs a list of at most %d items, and got %.80s", MaxItems, list)
	}
	return opened, err
}

// holds evaluates a step's condition, to which a variable that was not given is empty.
func (m *Machine) holds(when *expr.Expr, values expr.Values) (bool, error) {
	ok, err := when.Holds(values)
	if err == nil {
		return ok, nil
	}
	vars, values := map[string]string{}, maps.Clone(values)
	for _, path := range when.Paths() {
		if path[0] == "vars" && len(path) > 1 {
			vars[path[1]] = m.Vars[path[1]]
		}
	}
	values["vars"] = vars
	return when.Holds(values)
}

func (m *Machine) close(p *Program, s *step, st *state) (Move, error) {
	closed := func(met bool) Move {
		c := journal.StepClosed{Step: s.Name}
		if s.until != nil && s.from() != s.Name && (s.Agent == "" || s.Agent != p.byName[s.from()].Agent) { // nobody reviews their own work
			c.Review.Count(met)
		}
		return Move{Record: c}
	}
	if s.Repeat == nil || st.Accepted {
		return closed(false), nil
	}
	values := m.valuesFor(s)
	values["output"] = expr.Decode(st.output())
	last := st.Looped+1 >= s.Repeat.Max
	switch met, err := s.until.Holds(values); {
	case err != nil || s.until != nil && met || s.until == nil && last:
		return closed(met), err
	case last:
		return stuck(s.Name, "step %s has had %d rounds, and `%s` still does not hold: %.500s", s.Name, st.Looped+1, s.Repeat.Until, st.output()), nil
	}
	feedback := fmt.Sprintf("Step %s said of the last round:\n%s", s.Name, expr.Text(st.output()))
	return Move{Record: journal.StepsReset{Steps: p.downstream(s.from()), Told: []string{s.from()}, Loop: s.Name, Feedback: feedback}}, nil
}

func (m *Machine) finish(p *Program) Move {
	output := jsontext.Value("null")
	for _, s := range p.steps {
		if st := m.state(s.Name); !st.Skipped && s.SignOff == "" {
			output = st.output()
		}
	}
	if p.output != nil {
		var err error
		if output, err = p.output.JSON(m.values(slices.Collect(maps.Keys(p.byName)), 0)); err != nil {
			return stuck("", "its output cannot be made: %v", err)
		}
	}
	return Move{Record: journal.PlanFinished{Output: output}}
}
