package kernel

import (
	"fmt"
	"slices"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// maxInner is the most inner calls that one call makes.
const maxInner = 1000

// An Exchange is an inner call and its result, which is in Blob if that is set.
type Exchange struct {
	tool.Inner
	Failed       bool
	Output, Blob string
}

// yielded opens an inner call just before the call that makes it. So it meets the
// same gates and crash rules as the model's own, but its result stays out of the history.
func (k *Kernel) yielded(y journal.ToolYielded) error {
	inner := call{Call: y.Inner, Parent: y.Call}
	err := k.update(y.Call, func(c *call) {
		switch {
		case c.Parent != "":
			c.settle(journal.Errored, "An inner call cannot make calls of its own.")
		case len(c.Trail) >= maxInner:
			c.settle(journal.Errored, fmt.Sprintf("It was stopped after %d calls, which is the limit. Those have taken effect.", maxInner))
		default:
			c.Phase, c.Attempts = yielded, 0
		}
	})
	if i := slices.IndexFunc(k.Calls, func(c call) bool { return c.ID == y.Call && c.Phase == yielded }); i >= 0 {
		k.Calls = slices.Insert(k.Calls, i, inner)
	}
	return err
}

// resume hands an inner call's result to the call that made it.
func (k *Kernel) resume(inner call, f journal.ToolFinished) error {
	k.Calls = slices.DeleteFunc(k.Calls, func(c call) bool { return c.ID == inner.ID })
	return k.update(inner.Parent, func(c *call) {
		c.Phase, c.Untrusted = due, c.Untrusted || f.Untrusted
		c.Trail = append(c.Trail, Exchange{tool.Inner{Tool: inner.Name, Args: inner.Args}, f.Outcome != journal.OK, f.Output, f.Blob})
	})
}

// Inner returns the event for a call that yields.
func (p *Program) Inner(a Attempt, inner tool.Inner) (journal.Payload, error) {
	c, err := p.accept(fmt.Sprintf("%s.%d", a.ID, len(a.Trail)+1), inner.Tool, inner.Args)
	return journal.ToolYielded{Call: a.ID, Tool: a.Name, Inner: c}, err
}
