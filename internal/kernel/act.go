package kernel

import (
	"fmt"
	"slices"
	"time"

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
	Role      string // whose approval it has asked for
	Inherited bool   // from the task that this is a fork of, while it was open
	Counted   bool   // among the run's totals
	Polls     bool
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
	c.Counted, c.Polls, c.Inherited = true, s.Polls, false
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
			if cmd := k.resolve(p, g, c); cmd != nil {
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
			attempt, cmd := k.gate(p, g, c, start)
			if cmd != nil && len(start) > 0 && g.Controls.Totals {
				return Run{start} // so that the record has all that the decision rests on
			} else if cmd != nil {
				return cmd
			}
			if !held && others < maxParallel && (!serial || others == 0) {
				start = append(start, attempt)
			}
			held = held || serial
		}
	}
	if len(start) > 0 {
		return Run{start}
	}
	return k.await()
}

func (k *Kernel) attempt(p *Program, c *call) Attempt {
	a := Attempt{
		Call: c.Call, Contract: p.tools[c.Name].Contract, Number: c.Attempts + 1, Again: c.Counted,
		Shown: min(maxShown, maxShownInStep/len(k.Calls)), Writes: p.writes(c.Name), Trail: c.Trail,
	}
	if a.Args = k.arguments(p, c); c.Parent == solo {
		a.Shown = tool.MaxOutput
	} else if c.Parent != "" && c.Parent != checking {
		a.Shown = maxShownInner
	}
	return a
}

// applyAct folds in what happens to a call, up to its result.
func (k *Kernel) applyAct(e journal.Event) (bool, error) {
	switch p := e.Data.(type) {
	case journal.ToolStarted:
		k.Totals.Add(p)
		return true, k.update(p.Call, func(c *call) { c.start(p) })
	case journal.ToolInterrupted:
		return true, k.update(p.Call, func(c *call) { c.interrupt(p) })
	case journal.ToolProbing:
		return true, k.update(p.Call, func(c *call) { c.Phase = probing })
	case journal.ToolProbed:
		return true, k.update(p.Call, func(c *call) { k.probed(c, p) })
	case journal.ToolYielded:
		return true, k.yielded(p)
	case journal.ToolListening:
		return true, k.listening(p)
	case journal.MessageDelivered:
		k.delivered(p)
	case journal.ToolFinished:
		return true, k.finished(p)
	default:
		return false, nil
	}
	return true, nil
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
