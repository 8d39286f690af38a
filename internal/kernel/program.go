package kernel

import (
	"fmt"

	"github.com/agentos/agentos/internal/schema"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// A Program is a compiled definition. All of an agent's tasks share one.
type Program struct {
	journal.Definition
	Prompt model.Prompt

	tools  map[string]compiledTool
	names  map[string]string // of tools, by the names that models know
	output *schema.Schema
}

type compiledTool struct {
	*tool.Contract
	input *schema.Schema
}

// Compile checks a definition and prepares it for use.
func Compile(def journal.Definition) (*Program, error) {
	p := &Program{Definition: def, Prompt: prompt(def), tools: map[string]compiledTool{}, names: map[string]string{}}
	for i, contract := range def.Tools {
		if _, ok := p.tools[contract.Name]; ok {
			return nil, fmt.Errorf("agent %s has two tools named %s", def.Name, contract.Name)
		}
		input, err := schema.Compile(contract.Input)
		if err != nil {
			return nil, fmt.Errorf("input of tool %s: %w", contract.Name, err)
		}
		p.names[p.Prompt.Tools[i].Name] = contract.Name
		p.tools[contract.Name] = compiledTool{&def.Tools[i], input}
	}
	if def.Output != nil {
		var err error
		if p.output, err = schema.Compile(def.Output); err != nil {
			return nil, fmt.Errorf("output of agent %s: %w", def.Name, err)
		}
	}
	return p, nil
}

// critical reports whether a tool must never be repeated blindly.
func (p *Program) critical(name string) bool { return p.tools[name].Effect == tool.Critical }
