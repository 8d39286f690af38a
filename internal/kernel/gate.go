package kernel

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/expr"
	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// gate decides on a call just before each attempt, so an approval cannot carry it past
// a newer policy. Every call passes here: a model's, a script's and a workflow step's.
// It returns the attempt, or what to do instead. Beside holds the attempts that would start with it.
func (k *Kernel) gate(p *Program, g Gates, c *call, beside []Attempt) (a Attempt, instead Command) {
	if c.Parent == checking {
		return k.gateCheck(p, c)
	}
	t, ok := p.tools[c.Name]
	if !ok || c.Name == journal.CheckTool {
		hint := suggest.Hint(c.Name, slices.Collect(maps.Keys(p.names)))
		return a, c.finish(journal.Missing, fmt.Sprintf("There is no tool named %q: %s", c.Name, hint))
	}
	if !k.inPhase(p, c.Name) {
		return a, c.finish(journal.Missing, fmt.Sprintf("%s cannot be used in the phase %s.", c.Name, p.Phases[k.Phase].Name))
	}
	facts, err := k.facts(p, g, c, beside)
	if err != nil {
		return a, c.finish(journal.Invalid, fmt.Sprintf("Invalid arguments for %s: %v", c.Name, err))
	}
	if c.Name == loadTools && len(p.deferred) > 0 {
		return a, k.load(p, c)
	}
	d := g.Controls.Decide(facts)
	if k.Child != nil && k.Child.Undoing && d.Action == control.Ask && d.Rule == 0 && !k.Untrusted {
		d.Action, d.Reason = control.Allow, "its workflow's failure"
	}
	switch approved := c.Approved != "" && (d.Role == "" || d.Role == c.Role); {
	case d.Action == control.Deny:
		return a, Record{journal.ToolFinished{
			Call: c.ID, Tool: c.Name, Outcome: journal.Denied, Ruling: d.Ruling,
			Output: "This call is denied by " + d.Reason + ". Do not try to reach the same end another way.",
		}}
	case k.Rehearsal != nil && (!t.Native || c.Name != tool.Publish().Name && c.Name != tool.Listen().Name):
		return k.rehearse(p, c, d, int(facts.Total(c.Name, ""))), nil
	case t.Native && c.Name == tool.SignOff().Name:
		d.Reason = "a sign-off"
		return a, k.ask(p, journal.Permission, c, d, g.Now)
	case t.Native && c.Name == tool.AskUser().Name:
		var args struct {
			Question string `json:"question"`
		}
		_ = json.Unmarshal(c.Args, &args) // without one, the person still sees the arguments
		d.Reason = args.Question
		return a, k.ask(p, journal.Question, c, d, g.Now)
	case (k.Forked || k.Child != nil && k.Child.Redoing) && t.Effect == tool.Critical && c.Approved == "":
		d.Reason = "its step is being done again, so this may have happened already"
		return a, k.ask(p, journal.Permission, c, d, g.Now)
	case d.Action == control.Ask && !approved:
		return a, k.ask(p, journal.Permission, c, d, g.Now)
	case t.Client:
		return a, k.ask(p, journal.Result, c, control.Decision{Reason: d.Reason, Ruling: d.Ruling}, g.Now)
	case t.Native && (c.Name == tool.Publish().Name || c.Name == tool.Listen().Name) && k.Sleep.IsZero():
		return a, k.correspond(c, g.Now)
	}
	a = k.attempt(p, c)
	a.Decision, a.Reason = d, cmp.Or(c.Approved, d.Reason)
	return a, nil
}

// Subject returns who a decision is about.
func (k *Kernel) Subject(p *Program) control.Call {
	who := control.Call{Agent: p.Name, Caller: k.Caller, Tenant: k.Tenant, Vars: k.Vars, Untrusted: k.Untrusted, Began: [2]journal.Rights{p.Rights}}
	who.FollowUp = k.Turn > 1 && k.Child == nil // the rounds of a step are all of one run
	if k.Child != nil {
		who.Workflow, who.Began[1] = k.Child.Workflow, k.Child.Rights
	} else if k.Plan != nil {
		who.Workflow, who.Began[1] = p.Name, p.Rights
	}
	if k.Known() != (journal.Evidence{}) {
		who.Confidence = k.Confidence().Score
	}
	return who
}

// facts returns all that the policy may know of a call, or what is wrong with its arguments.
func (k *Kernel) facts(p *Program, g Gates, c *call, beside []Attempt) (f control.Call, err error) {
	t := p.tools[c.Name]
	f = k.Subject(p)
	f.Tool, f.Effect, f.Shell, f.Routine, f.Bound = c.Name, t.Effect, t.Shell, t.Routine, slices.Collect(maps.Keys(t.Bind))
	if f.Args, err = k.bind(t, c.Args); err == nil {
		err = t.input.Check(f.Args)
	}
	if err == nil && g.Controls != nil && len(g.Controls.Policy) > 0 {
		err = unambiguous(f.Args)
	}
	if t.Resource != "" && err == nil {
		var name jsontext.Value
		name, err = t.resource.JSON(k.values(f.Args))
		f.Resource = expr.Text(name)
	}
	f.Total = func(name, field string) float64 {
		var unstarted, own control.Totals
		for _, a := range beside {
			unstarted.Add(a.Started())
		}
		if c.Counted {
			own.Add(journal.ToolStarted{Tool: c.Name, Amounts: control.Amounts(f.Args)})
		}
		started := k.Totals
		if k.Child != nil {
			started = g.Totals
		}
		return started.Of(name, field) + unstarted.Of(name, field) - own.Of(name, field)
	}
	return f, err
}

// unambiguous refuses names that differ only in case, of which a rule might read one and the tool the other.
func unambiguous(args jsontext.Value) error {
	seen := map[jsontext.Pointer]bool{}
	for d := jsontext.NewDecoder(bytes.NewBuffer(args)); ; {
		if _, err := d.ReadToken(); err != nil {
			return nil //nolint:nilerr // that is its end
		}
		if kind, n := d.StackIndex(d.StackDepth()); kind == '{' && n%2 == 1 {
			name := jsontext.Pointer(strings.ToLower(strings.ToUpper(string(d.StackPointer()))))
			if seen[name] {
				return fmt.Errorf("%.100s is given twice, in different letter cases", name[1:])
			}
			seen[name] = true
		}
	}
}

// Facts returns what the policy would be told of an open call now.
func (k *Kernel) Facts(p *Program, g Gates, id string) (control.Call, bool) {
	i := slices.IndexFunc(k.Calls, func(c call) bool { return c.ID == id })
	if i < 0 || k.Calls[i].Parent == checking || p.tools[k.Calls[i].Name].Contract == nil {
		return control.Call{}, false
	}
	f, err := k.facts(p, g, &k.Calls[i], nil)
	return f, err == nil
}

// Suppose returns what the policy would be told of a call, were it the first of a new task.
func Suppose(p *Program, created journal.TaskCreated, c model.Call) (f control.Call, err error) {
	if c, err = p.accept("", c.Name, c.Args); err != nil {
		return f, err
	} else if p.tools[c.Name].Contract == nil {
		return f, fmt.Errorf("%s has no tool named %q: %s", p.Name, c.Name, suggest.Hint(c.Name, slices.Collect(maps.Values(p.names))))
	}
	var k Kernel
	k.created(journal.Event{}, created)
	return k.facts(p, Gates{}, &call{Call: c}, nil)
}

func (k *Kernel) values(args jsontext.Value) expr.Values {
	return expr.Values{"args": expr.Decode(args), "vars": k.Vars, "tenant": k.Tenant, "caller": k.Caller}
}

// bind returns a call's arguments with those that its tool fixes. They replace the model's
// in any letter case, since some tools read names so.
func (k *Kernel) bind(t compiledTool, args jsontext.Value) (jsontext.Value, error) {
	if len(t.Bind) == 0 {
		return args, nil
	}
	var object map[string]jsontext.Value
	err := json.Unmarshal(args, &object)
	for name, value := range t.Bind {
		maps.DeleteFunc(object, func(given string, _ jsontext.Value) bool {
			return strings.EqualFold(given, name) && (given == name || t.Bind[given] == nil)
		})
		if template, ok := t.bound[name]; ok && err == nil {
			value, err = template.JSON(k.values(nil))
		}
		if err != nil {
			return nil, err
		}
		object[name] = value
	}
	return json.Marshal(object, json.Deterministic(true))
}

// arguments returns those that a call's tool gets, once the call has passed the gate.
func (k *Kernel) arguments(p *Program, c *call) jsontext.Value {
	args, _ := k.bind(p.tools[c.Name], c.Args)
	return args
}
