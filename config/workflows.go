package config

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/tool/command"
	"github.com/agentos/agentos/tool/mcp"
	"github.com/agentos/agentos/workflow"
)

type workflowSpec struct {
	// Steps is an object from names to stepSpecs, whose order matters.
	Steps       jsontext.Value  `json:"steps"`
	Description string          `json:"description,omitzero"`
	Output      string          `json:"output,omitzero"`
	Constraints []string        `json:"constraints,omitempty"`
	Budget      agentos.Amount  `json:"budget,omitzero"`
	Grants      []agentos.Grant `json:"grants,omitzero"`
	Label       string          `json:"label,omitzero"`
	Check       string          `json:"check,omitzero"`
}

type stepSpec struct {
	journal.Step
	Timeout duration `json:"timeout,omitzero"`
}

// undoSuffix ends the name of the tool that a tool's undo command becomes.
const undoSuffix = ".undo"

// plan reads a workflow's steps, which the schema has checked.
func (f *file) plan(name string) (plan journal.Plan, _ error) {
	spec := f.Workflows[name]
	plan.Output = spec.Output
	d := jsontext.NewDecoder(bytes.NewReader(spec.Steps))
	for _, err := d.ReadToken(); err == nil && d.PeekKind() == '"'; {
		var step string
		var s stepSpec
		if err = cmp.Or(json.UnmarshalDecode(d, &step), json.UnmarshalDecode(d, &s, journal.JSON)); err != nil {
			if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
				err = cmp.Or(wrong.Err, err)
			}
			return plan, f.errorf(at("workflows", name, "steps", step, "timeout"), "%w", err)
		}
		if s.Name, s.Step.Timeout = step, time.Duration(s.Timeout); s.Undo == "" && f.Tools[s.Tool].Undo != nil {
			s.Undo = s.Tool + undoSuffix
		}
		plan.Steps = append(plan.Steps, s.Step)
	}
	return plan, nil
}

// needs returns the agents and the tools, by their names in the file, that a plan uses.
func (f *file) needs(plan journal.Plan) (agents, tools []string) {
	for _, s := range plan.Steps {
		agents = append(append(agents, s.Agent), s.Plans...)
		tools = append(tools, f.entry(s.Tool), f.entry(strings.TrimSuffix(s.Undo, undoSuffix)))
	}
	agents = slices.DeleteFunc(agents, func(name string) bool { _, ok := f.Agents[name]; return !ok })
	tools = slices.DeleteFunc(tools, func(name string) bool { _, ok := f.Tools[name]; return !ok && builtins[name] == nil })
	return slices.Compact(slices.Sorted(slices.Values(agents))), slices.Compact(slices.Sorted(slices.Values(tools)))
}

func (b *builder) workflow(name string) agentos.Workflow {
	spec := b.Workflows[name]
	w := agentos.Workflow{Name: name, Description: spec.Description, Constraints: spec.Constraints, Label: spec.Label}
	var err error
	if w.Plan, err = b.plan(name); err != nil {
		b.errs = append(b.errs, err)
	}
	// Its tools and its check are built as an agent's would be.
	like := agentSpec{Check: spec.Check}
	_, like.Tools = b.needs(w.Plan)
	for _, t := range like.Tools {
		if b.Tools[t].MCP != nil {
			w.Sets = append(w.Sets, mcp.New(b.server(t)))
			continue
		}
		if w.Tools = append(w.Tools, b.tool(t, like)); b.Tools[t].Undo != nil {
			c := b.command(t)
			c.Name, c.Command, c.Probe, c.Effect = t+undoSuffix, b.words(b.Tools[t].Undo, "tools", t, "undo"), nil, tool.Critical
			w.Tools, b.programs[c.Name] = append(w.Tools, command.New(c)), func() error { return command.Check(c) }
		}
	}
	w.Stage = b.stage(name, like)
	w.Source = b.source(name, like)
	return w
}

// checkWorkflows reports what the runtime would refuse in a config's workflows, with its line.
func (b *builder) checkWorkflows(cfg agentos.Config) {
	all := cfg.Workflows
	for i := 0; i < len(all) && len(b.errs) == 0; i++ {
		cfg.Workflows = all[i : i+1]
		err := cfg.Check()
		if wrong, ok := errors.AsType[*workflow.Error](err); ok {
			b.fail(at("workflows", all[i].Name, "steps", wrong.Step, wrong.Key), wrong.Err)
		} else {
			b.fail(at("workflows", all[i].Name), err)
		}
	}
}
