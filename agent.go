package agentos

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// An Agent is a stateless definition. A task keeps the instructions, contracts
// and limits that it began with.
type Agent struct {
	Name  string
	Model model.Model
	// Fallbacks are tried in order whenever the models before them fail, even in
	// the middle of a tool turn.
	Fallbacks    []model.Model
	Instructions string
	// Constraints are rules that every request carries word for word.
	Constraints []string
	Tools       []tool.Tool
	// Output is the JSON Schema of the answer. Without one the answer is text.
	Output jsontext.Value
	// Steps escalates the task after this many model replies. The default is 100.
	Steps int
	// Retries is how often a failed model call or an invalid reply is tried again
	// before the task escalates. The default is 3; use [NoRetries] for none.
	Retries int
	// Source is set by package config: see [Origin].
	Source jsontext.Value
}

// NoRetries is the [Agent.Retries] that escalates at the first failure.
const NoRetries = -1

// A compiledAgent is an agent with its definition, ready to run and to store.
type compiledAgent struct {
	Agent
	program *kernel.Program
	blob    journal.Blob
}

func (a Agent) compile() (*compiledAgent, error) {
	switch {
	case a.Name == "":
		return nil, errors.New("an agent has no name")
	case a.Model == nil || slices.Contains(a.Fallbacks, nil):
		return nil, fmt.Errorf("agent %s has no model", a.Name)
	case a.Steps < 0:
		return nil, fmt.Errorf("agent %s has a negative step limit", a.Name)
	}
	def := journal.Definition{
		Name: a.Name, Instructions: a.Instructions, Constraints: a.Constraints, Output: a.Output,
		Steps: cmp.Or(a.Steps, 100), Retries: max(0, cmp.Or(a.Retries, 3)), Source: a.Source,
	}
	for _, t := range a.Tools {
		c, err := contract(t)
		if err != nil {
			return nil, fmt.Errorf("agent %s: tool %q: %w", a.Name, t.Name, err)
		}
		def.Tools = append(def.Tools, c)
	}
	// The program is compiled from the stored form, so that a task's requests are
	// the same bytes in every process.
	data, err := json.Marshal(def, journal.JSON)
	var stored journal.Definition
	if err == nil {
		err = json.Unmarshal(data, &stored, journal.JSON)
	}
	if err != nil {
		return nil, fmt.Errorf("agent %s: %w", a.Name, err)
	}
	program, err := kernel.Compile(stored)
	return &compiledAgent{a, program, journal.NewBlob(data)}, err
}

// contract checks a tool and fills in the defaults of its contract.
func contract(t tool.Tool) (tool.Contract, error) {
	c := t.Contract
	c.Effect, c.Timeout = cmp.Or(c.Effect, tool.Critical), cmp.Or(c.Timeout, tool.DefaultTimeout)
	if len(c.Input) == 0 {
		c.Input = jsontext.Value(`{"type":"object","properties":{}}`)
	}
	switch {
	case !slices.Contains([]tool.Effect{tool.Read, tool.Idempotent, tool.Critical}, c.Effect):
		return c, fmt.Errorf("effect %q is not read, idempotent or critical", c.Effect)
	case c.Timeout < 0:
		return c, errors.New("its timeout is negative")
	case c.Rate != tool.Rate{} && (c.Rate.Calls <= 0 || c.Rate.Per <= 0):
		return c, errors.New("its rate needs both a number of calls and a time")
	case t.Run == nil && !c.Asks:
		return c, errors.New("it has no Run function")
	}
	return c, tool.CheckName(c.Name)
}
