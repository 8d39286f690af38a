package workflow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/expr"
	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/journal"
)

// The limits of a plan.
const (
	MaxSteps    = 1000
	MaxItems    = 100_000
	MaxSubtasks = 100
	// DefaultParallel is how many of a step's items run at once.
	DefaultParallel = 256
)

// An Error is a mistake in one key of one step.
type Error struct {
	Step, Key string
	Err       error
}

func (e *Error) Error() string { return fmt.Sprintf("step %s: %s: %v", e.Step, e.Key, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// A Program is a compiled plan.
type Program struct {
	steps  []*step // each after all that it needs
	byName map[string]*step
	output *expr.Template
}

type step struct {
	journal.Step
	needs             []string // also the end of any loop that it follows
	index             int      // in the plan
	before            *big.Int // has the bit of each step that it follows
	ahead, behind     int      // the longest chains of steps after it and before it
	critical          bool     // it is on the longest chain of all
	when, each, until *expr.Expr
	text              expr.Template
	args              map[string]expr.Template // by the strings of Args
	reads             []string                 // the steps whose outputs it reads
	hands             []*step                  // the callbacks whose addresses it reads
	handedBy          []string                 // the steps that read its address
}

// follows reports whether s needs another step, directly or not.
func (s *step) follows(other *step) bool { return other != nil && s.before.Bit(other.index) == 1 }

var legalName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)

// Compile checks a plan. If outputs is set it gives the output schema of a step,
// and whether that is known, so that references to fields are checked too.
func Compile(plan journal.Plan, outputs func(journal.Step) (schema jsontext.Value, known bool)) (*Program, error) {
	if len(plan.Steps) == 0 || len(plan.Steps) > MaxSteps {
		return nil, fmt.Errorf("a workflow has 1 to %d steps", MaxSteps)
	}
	p := &Program{byName: map[string]*step{}}
	for i, s := range plan.Steps {
		if !legalName.MatchString(s.Name) || p.byName[s.Name] != nil {
			return nil, &Error{s.Name, "name", errors.New("must be its own, and of letters, digits, _ and -")}
		}
		p.byName[s.Name] = &step{Step: s, needs: slices.Clone(s.Needs), index: i}
	}
	if err := p.order(plan); err != nil {
		return nil, err
	}
	for _, s := range p.steps {
		if err := p.closeLoop(s); err != nil {
			return nil, &Error{s.Name, "repeat", err}
		}
	}
	if err := p.order(plan); err != nil {
		return nil, err
	}
	for _, s := range p.steps {
		if key, err := p.compile(s, outputs); err != nil {
			return nil, &Error{s.Name, key, err}
		}
	}
	if plan.Output != "" {
		t, err := expr.Parse(plan.Output)
		for i := 0; i < len(t.Exprs) && err == nil; i++ {
			err = p.checkReads(nil, t.Exprs[i], outputs)
		}
		if p.output = &t; err != nil {
			return nil, fmt.Errorf("output: %w", err)
		}
	}
	return p, nil
}

// order sorts the steps, and finds what lies before and ahead of each.
func (p *Program) order(plan journal.Plan) error {
	p.steps = nil
	for _, s := range p.byName {
		s.before, s.ahead, s.behind = nil, 0, 0
	}
	var visit func(s *step, trail []string) error
	visit = func(s *step, trail []string) error {
		if i := slices.Index(trail, s.Name); i >= 0 {
			return &Error{s.Name, "needs", fmt.Errorf("a cycle: %s needs %s (to go back, use repeat)", strings.Join(trail[i:], " needs "), s.Name)}
		}
		if s.before != nil {
			return nil
		}
		before := new(big.Int)
		for _, name := range s.needs {
			needed := p.byName[name]
			if needed == nil {
				return &Error{s.Name, "needs", p.unknown(name)}
			}
			if err := visit(needed, append(trail, s.Name)); err != nil {
				return err
			}
			before.Or(before, needed.before).SetBit(before, needed.index, 1)
			s.behind = max(s.behind, needed.behind+1)
		}
		s.before, p.steps = before, append(p.steps, s)
		return nil
	}
	for _, s := range plan.Steps {
		if err := visit(p.byName[s.Name], nil); err != nil {
			return err
		}
	}
	longest := 1 // steps that wait for nothing, and that nothing waits for, are no path
	for _, s := range slices.Backward(p.steps) {
		for _, name := range s.needs {
			p.byName[name].ahead = max(p.byName[name].ahead, s.ahead+1)
		}
		longest = max(longest, s.ahead)
	}
	for _, s := range p.steps {
		s.critical = s.behind+s.ahead == longest
	}
	return nil
}

func (p *Program) unknown(name string) error {
	return fmt.Errorf("unknown step %q: %s", name, suggest.Hint(name, slices.Collect(maps.Keys(p.byName))))
}

// closeLoop makes whatever follows a part of a loop wait for its end, so that
// nothing acts on a round that is then thrown away.
func (p *Program) closeLoop(end *step) error {
	if end.Repeat == nil {
		return nil
	}
	from := end.from()
	switch {
	case p.byName[from] == nil:
		return p.unknown(from)
	case from != end.Name && !end.follows(p.byName[from]):
		return fmt.Errorf("%s does not come before this step", from)
	case end.Repeat.Max < 1:
		return errors.New("needs max, the most rounds")
	}
	for _, s := range p.steps {
		if s.follows(p.byName[from]) && s != end && !end.follows(s) && !s.follows(end) {
			s.needs = append(s.needs, end.Name)
		}
	}
	return nil
}

func (s *step) from() string { return cmp.Or(s.Repeat.From, s.Name) }

// downstream returns some steps, and all that come after any of them.
func (p *Program) downstream(from ...string) (names []string) {
	for _, s := range p.steps {
		if slices.ContainsFunc(from, func(name string) bool { return s.Name == name || s.follows(p.byName[name]) }) {
			names = append(names, s.Name)
		}
	}
	return names
}

var bareVar = regexp.MustCompile(`\{\{\s*vars\.(\w+)\s*\}\}`)

// Vars returns the variables that no run can finish without: those that fill a template of a step that is never skipped.
func (p *Program) Vars() (names []string) {
	for _, s := range p.steps {
		if !slices.ContainsFunc(p.steps, func(x *step) bool { return x.When != "" && (x == s || s.follows(x)) }) {
			for _, found := range bareVar.FindAllStringSubmatch(s.Prompt+s.SignOff+s.Callback+string(s.Args), -1) {
				names = append(names, found[1])
			}
		}
	}
	return names
}

// compile returns the key that is wrong, if one is.
func (p *Program) compile(s *step, outputs func(journal.Step) (jsontext.Value, bool)) (key string, err error) {
	switch kinds := slices.DeleteFunc([]string{s.Agent, s.Tool, s.SignOff, s.Callback}, func(v string) bool { return v == "" }); {
	case len(kinds) != 1:
		return "agent", errors.New("a step has one of agent, tool, sign_off and callback")
	case s.Callback != "" && s.Each != "":
		return "each", errors.New("a callback has one address, so it takes no each")
	case s.Agent == "" && (s.Prompt != "" || s.Output != nil || s.Plans != nil):
		return "prompt", errors.New("prompt, output and plans are for an agent")
	case s.Tool == "" && (s.Args != nil || s.Undo != ""):
		return "args", errors.New("args and undo are for a tool")
	case s.Plans != nil && (s.Each != "" || s.Output != nil), s.Review && s.Plans == nil:
		return "plans", errors.New("plans goes with neither each nor output, and review only with plans")
	case s.Args != nil && (!s.Args.IsValid() || s.Args.Kind() != '{'):
		return "args", errors.New("must be an object")
	}
	check := func(name string, parseErr error, exprs ...*expr.Expr) {
		for i := 0; i < len(exprs) && parseErr == nil; i++ {
			parseErr = p.checkReads(s, exprs[i], outputs)
		}
		if err == nil && parseErr != nil {
			key, err = name, parseErr
		}
	}
	one := func(name, source string) *expr.Expr {
		if source == "" {
			return nil
		}
		e, err := expr.Compile(source)
		if err == nil && slices.ContainsFunc(e.Paths(), func(path []string) bool { return path[0] == "item" || path[0] == "index" }) {
			err = errors.New("is for the whole step, and has no item or index: to leave items out, use LIST.filter(x, …) in each")
		}
		check(name, err, e)
		return e
	}
	template := func(name, text string) expr.Template {
		t, err := expr.Parse(text)
		check(name, err, t.Exprs...)
		return t
	}
	if s.when, s.each = one("when", s.When), one("each", s.Each); s.Repeat != nil {
		s.until = one("repeat", s.Repeat.Until)
	}
	switch {
	case s.SignOff != "":
		s.text = template("sign_off", s.SignOff)
	case s.Callback != "":
		s.text = template("callback", s.Callback)
	default:
		s.text = template("prompt", cmp.Or(s.Prompt, "{{ input }}"))
	}
	s.args = map[string]expr.Template{}
	_, _ = mapStrings(s.Args, func(text string) (jsontext.Value, error) { // Args is valid
		s.args[text] = template("args", text)
		return []byte("0"), nil
	})
	return key, err
}

// mapStrings replaces each string value of some JSON.
func mapStrings(value jsontext.Value, replace func(string) (jsontext.Value, error)) (_ jsontext.Value, err error) {
	var out bytes.Buffer
	d, e := jsontext.NewDecoder(bytes.NewReader(value)), jsontext.NewEncoder(&out)
	for d.PeekKind() != 0 && err == nil {
		parent, n := d.StackIndex(d.StackDepth())
		token, _ := d.ReadToken() // PeekKind has seen it
		if token.Kind() != '"' || parent == '{' && n%2 == 0 {
			err = e.WriteToken(token)
		} else if value, err = replace(token.String()); err == nil {
			err = e.WriteValue(value)
		}
	}
	return out.Bytes(), err
}

// checkReads refuses a reference that could never have a value. A nil step is the workflow's output.
func (p *Program) checkReads(s *step, e *expr.Expr, outputs func(journal.Step) (jsontext.Value, bool)) error {
	if err := e.Only("input", "vars", "steps", "round", "item", "index", "output"); err != nil {
		return err
	}
	for _, path := range e.Paths() {
		switch {
		case s != nil && s.Each == "" && (path[0] == "item" || path[0] == "index"):
			return fmt.Errorf("%s needs each", path[0])
		case s != nil && path[0] == "output":
			path = append([]string{"steps", s.Name}, path...)
		case path[0] != "steps" || len(path) == 1:
			continue
		case p.byName[path[1]] == nil:
			return p.unknown(path[1])
		case len(path) > 2 && path[2] == "address":
			if err := p.byName[path[1]].handTo(s); err != nil {
				return err
			}
			continue
		case len(path) == 2 && s != nil && slices.Contains(s.hands, p.byName[path[1]]): // on the way to its address
			continue
		case s != nil && !s.follows(p.byName[path[1]]) && !p.looped(s, path[1]):
			return fmt.Errorf("it reads %s, so it must have that in needs", path[1])
		case len(path) > 2 && path[2] != "output":
			return fmt.Errorf("a step has only output, and no %s", path[2])
		case s != nil:
			s.reads = append(s.reads, path[1])
		}
		if len(path) > 3 && outputs != nil {
			if err := checkField(p.byName[path[1]].Step, path[3], outputs); err != nil {
				return err
			}
		}
	}
	return nil
}

// looped reports whether a step is in one loop with another, and so may read its last round.
func (p *Program) looped(s *step, other string) bool {
	return slices.ContainsFunc(p.steps, func(end *step) bool {
		within := func(x *step) bool {
			return (x == end || end.follows(x)) && (x.Name == end.from() || x.follows(p.byName[end.from()]))
		}
		return end.Repeat != nil && within(s) && within(p.byName[other])
	})
}

func checkField(s journal.Step, field string, outputs func(journal.Step) (jsontext.Value, bool)) error {
	schema, known := outputs(s)
	if !known || s.Each != "" || s.Plans != nil {
		return nil
	}
	if schema == nil {
		return fmt.Errorf("the output of %s is text, and has no %s: give it an output schema", s.Name, field)
	}
	var object struct {
		Properties map[string]jsontext.Value `json:"properties"`
	}
	if json.Unmarshal(schema, &object) == nil && object.Properties != nil && object.Properties[field] == nil {
		return fmt.Errorf("the output of %s has no %s: %s", s.Name, field, suggest.Hint(field, slices.Collect(maps.Keys(object.Properties))))
	}
	return nil
}
