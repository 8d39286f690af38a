package kernel

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

const (
	// maxParallel is how many of a task's calls run at once.
	maxParallel = 16
	// The model sees at most maxShown bytes of a result, and maxShownInStep of a step's results.
	maxShown       = 32 << 10
	maxShownInStep = 256 << 10
	// maxShownInner is how much of an inner call's result its event holds. A blob has the rest.
	maxShownInner = 1 << 10
)

// A call is one tool call on its way to a result.
type call struct {
	model.Call
	Phase     phase
	Approved  string // who allowed it, if a person did
	Attempts  int
	Deadline  time.Time // of the latest attempt
	Doubt     string    // why that attempt's outcome is unknown
	Failed    bool      // that attempt itself went wrong, and not its worker
	Pin       int       // set if its result is what a person said
	Untrusted bool      // its result is, or draws on, other people's text
	// Parent is the call that this is an inner call of, and Trail holds its own.
	Parent  string
	Trail   []Exchange
	Outcome journal.Outcome
	Output  string
	Files   []model.File
}

type phase string

const (
	due         phase = ""            // it goes through the gate next
	asked       phase = "asked"       // it waits for a person
	running     phase = "running"     // an attempt is in flight
	yielded     phase = "yielded"     // it waits for its inner call
	listening   phase = "listening"   // it waits for a message
	orphaned    phase = "orphaned"    // the attempt's worker died
	interrupted phase = "interrupted" // the attempt ended without a result
	probing     phase = "probing"     // its probe is in flight
	doubted     phase = "doubted"     // the probe could not tell
	settled     phase = "settled"     // its result is decided, but not yet recorded
	done        phase = "done"
)

func (c call) inFlight() bool { return c.Phase == running || c.Phase == probing }

func (c *call) start(s journal.ToolStarted) {
	c.Phase, c.Attempts, c.Deadline, c.Doubt = running, s.Attempt, s.Deadline, ""
}

func (c *call) settle(outcome journal.Outcome, output string) {
	c.Phase, c.Outcome, c.Output = settled, outcome, output
}

func (c *call) finish(outcome journal.Outcome, output string) Command {
	return Record{journal.ToolFinished{Call: c.ID, Tool: c.Name, Outcome: outcome, Output: output}}
}

// act moves each call of the latest reply on, in order. A call that waits for
// permission holds up no other. A serial call runs alone, after the calls
// before it and before those after it; so does one that is in doubt. A call that
// can write the stage even waits for its turn to ask, and holds up those after it
// meanwhile, so that it runs on the very stage that was approved.
func (k *Kernel) act(p *Program, g Gates) Command {
	var start []Attempt
	flying, held := 0, !k.Sleep.IsZero()
	for i := range k.Calls {
		if c := &k.Calls[i]; c.inFlight() {
			flying++
			held = held || p.serial(c.Name)
		}
	}
	for i := range k.Calls {
		c := &k.Calls[i]
		switch {
		case c.Phase == settled:
			return c.finish(c.Outcome, c.Output)
		case c.inDoubt(p):
			if cmd := k.resolve(p, c); cmd != nil {
				return cmd
			}
			held = true
		case c.Phase == listening && k.Sleep.IsZero():
			return Announce(c.finish(journal.Errored, "No message came in time.").(Record))
		case c.Phase == asked:
			held = held || p.writes(c.Name)
		case c.Phase == due || c.Phase == interrupted:
			serial, others := p.serial(c.Name), flying+len(start)
			if p.writes(c.Name) && (held || others > 0) {
				held = true
				continue
			}
			allowed, cmd := k.gate(p, g, c)
			if cmd != nil {
				return cmd
			}
			if !held && others < maxParallel && (!serial || others == 0) {
				start = append(start, k.attempt(p, c, allowed))
			}
			held = held || serial
		}
	}
	if len(start) > 0 {
		return Run{start}
	}
	return k.await()
}

func (k *Kernel) attempt(p *Program, c *call, allowed string) Attempt {
	a := Attempt{
		Call: c.Call, Contract: p.tools[c.Name].Contract, Number: c.Attempts + 1, Allowed: allowed,
		Shown: min(maxShown, maxShownInStep/len(k.Calls)), Writes: p.writes(c.Name), Trail: c.Trail,
	}
	if c.Parent == solo {
		a.Shown = tool.MaxOutput
	} else if c.Parent != "" && c.Parent != checking {
		a.Shown = maxShownInner
	}
	return a
}

// gate decides on a call just before each attempt, so an approval cannot carry
// it past a newer policy. It returns what allows the call, or what to do instead.
func (k *Kernel) gate(p *Program, g Gates, c *call) (allowed string, instead Command) {
	if c.Parent == checking {
		return k.gateCheck(p, c)
	}
	t, ok := p.tools[c.Name]
	if !ok || c.Name == journal.CheckTool {
		hint := suggest.Hint(c.Name, slices.Collect(maps.Keys(p.names)))
		return "", c.finish(journal.Invalid, fmt.Sprintf("There is no tool named %q: %s", c.Name, hint))
	}
	if !k.inPhase(p, c.Name) {
		return "", c.finish(journal.Invalid, fmt.Sprintf("%s cannot be used in the phase %s.", c.Name, p.Phases[k.Phase].Name))
	}
	if err := t.input.Check(c.Args); err != nil {
		return "", c.finish(journal.Invalid, fmt.Sprintf("Invalid arguments for %s: %v", c.Name, err))
	}
	if c.Name == loadTools && len(p.deferred) > 0 {
		return "", k.load(p, c)
	}
	d := g.Policy.Decide(control.Call{
		Agent: p.Name, Tenant: k.Tenant, Vars: k.Vars, Untrusted: k.Untrusted,
		Tool: c.Name, Effect: t.Effect, Shell: t.Shell, Args: c.Args,
	})
	switch {
	case d.Action == control.Deny:
		return "", c.finish(journal.Denied, "This call is denied by "+d.Reason+". Do not try to reach the same end another way.")
	case t.Native && c.Name == tool.SignOff().Name:
		return "", k.request(journal.Permission, c, "a sign-off")
	case t.Native && c.Name == tool.AskUser().Name:
		var args struct {
			Question string `json:"question"`
		}
		_ = json.Unmarshal(c.Args, &args) // without one, the person still sees the arguments
		return "", k.request(journal.Question, c, args.Question)
	case k.Child != nil && k.Child.Redoing && t.Effect == tool.Critical && c.Approved == "":
		return "", k.request(journal.Permission, c, "its step is being done again, so this may have happened already")
	case d.Action == control.Ask && c.Approved == "":
		return "", k.request(journal.Permission, c, d.Reason)
	case t.Native && (c.Name == tool.Publish().Name || c.Name == tool.Listen().Name) && k.Sleep.IsZero():
		return "", k.correspond(c, g.Now)
	case c.Approved != "":
		return c.Approved, nil
	}
	return d.Reason, nil
}

// update changes an open call.
func (k *Kernel) update(id string, change func(*call)) error {
	i := slices.IndexFunc(k.Calls, func(c call) bool { return c.ID == id })
	if i < 0 || k.Calls[i].Phase == done {
		return fmt.Errorf("call %s is not open", id)
	}
	change(&k.Calls[i])
	return nil
}
