package agentos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/agentos/agentos/internal/schema"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// sets are the tool sets that a runtime has used. Equal ones are kept once, so
// that all its tasks share a server, whichever config they were restored from.
type sets struct {
	mu   sync.Mutex
	byID map[string]tool.Set
}

func (s *sets) shared(set tool.Set) tool.Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[string]tool.Set{}
	}
	if s.byID[set.ID()] == nil {
		s.byID[set.ID()] = set
	}
	return s.byID[set.ID()]
}

// tool finds a tool among some sets by its name alone, and starts nothing.
func (s *sets) tool(among []tool.Set, name string) (tool.Tool, bool) {
	var owner tool.Set
	for _, set := range among {
		if strings.HasPrefix(name, set.Name()+"__") && (owner == nil || len(set.Name()) > len(owner.Name())) {
			owner = set
		}
	}
	return tool.Tool{Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
		return s.shared(owner).Run(ctx, name, call)
	}}, owner != nil
}

func (s *sets) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var wg sync.WaitGroup
	errs := make(chan error, len(s.byID))
	for _, set := range s.byID {
		wg.Go(func() { errs <- set.Close() })
	}
	wg.Wait()
	var err error
	for range s.byID {
		err = errors.Join(err, <-errs)
	}
	clear(s.byID)
	return err
}

// withSets returns an agent's definition with the tools that its sets have now.
// A set or a tool that cannot be used is left out, with a warning.
func (rt *Runtime) withSets(ctx context.Context, a *definedAgent) (_ journal.Blob, warnings []string, err error) {
	if len(a.Sets) == 0 {
		return a.blob, nil, nil
	}
	lists, errs := make([][]tool.Contract, len(a.Sets)), make([]error, len(a.Sets))
	var wg sync.WaitGroup
	for i, set := range a.Sets {
		wg.Go(func() { lists[i], errs[i] = rt.sets.shared(set).List(ctx) })
	}
	wg.Wait()
	def := a.def
	def.Tools = slices.Clone(def.Tools)
	warn := func(what string, err error) {
		warnings = append(warnings, strings.ToValidUTF8(rt.catalogue().mask(fmt.Sprintf("goes on without %s: %v", what, err)), "\uFFFD"))
	}
	for i, set := range a.Sets {
		if errs[i] != nil {
			warn("the tools of "+set.Name(), errs[i])
		}
		for _, listed := range lists[i] {
			if c, err := usable(listed, def.Tools); err != nil {
				warn(listed.Name, err)
			} else {
				def.Tools = append(def.Tools, c)
			}
		}
	}
	blob, err := encode(def)
	if err == nil {
		_, err = rt.engine.Define(blob)
	}
	return blob, warnings, errors.Join(err, ctx.Err())
}

func usable(c tool.Contract, others []tool.Contract) (tool.Contract, error) {
	c, err := complete(c)
	if err != nil {
		return c, err
	}
	if slices.ContainsFunc(others, func(other tool.Contract) bool { return other.Name == c.Name }) {
		return c, errors.New("another tool has its name")
	}
	_, err = schema.Compile(c.Input)
	return c, err
}

// maxClientTools is the most tools that a caller may bring.
const maxClientTools = 128

func (a *definedAgent) withClientTools(tools []tool.Contract) (_ *definedAgent, err error) {
	if len(tools) == 0 {
		return a, nil
	} else if len(tools) > maxClientTools || a.def.Plan != nil {
		return nil, invalid("an agent takes at most %d tools from its caller, and a workflow none", maxClientTools)
	}
	more := *a
	more.def.Tools = slices.Clone(a.def.Tools)
	for _, t := range tools {
		c, err := usable(tool.Contract{Name: t.Name, Description: t.Description, Input: t.Input, Effect: tool.Read, Client: true}, more.def.Tools)
		if err != nil {
			return nil, invalid("the caller's tool %.100q: %w", t.Name, err)
		}
		more.def.Tools = append(more.def.Tools, c)
	}
	more.blob, err = encode(more.def)
	return &more, err
}
