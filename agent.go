package agentos

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// An Agent is a stateless definition. A task keeps the instructions, contracts
// and limits that it began with.
type Agent struct {
	Name string
	// Description tells people and other programs what it is for.
	Description string
	Model       model.Model
	// Fallbacks are tried in order whenever the models before them fail, even in
	// the middle of a tool turn.
	Fallbacks []model.Model
	// Tiers, if set, are names for [Config.Models], from the cheapest up. A task starts
	// at the last whose rule holds, or by its difficulty if none has one, and moves up when it fails.
	Tiers        []journal.Tier
	Instructions string
	// Constraints are rules that every request carries word for word.
	Constraints []string
	Tools       []tool.Tool
	// Sets are asked for further tools as each run starts. The runtime closes them.
	Sets []tool.Set
	// Phases divide its work, and can limit a tool to a part of it.
	Phases []journal.Phase
	// Stage, if set, gives each task a private copy of a folder to work in.
	Stage *Stage
	// Grounded makes an answer that cites nothing from memory wait for a person.
	Grounded bool
	// Episodes remembers what each task that succeeds was asked, and answered.
	Episodes bool
	// Output is the JSON Schema of the answer. Without one the answer is text.
	Output jsontext.Value
	// Steps escalates the task after this many model replies. The default is 100.
	Steps int
	// Budget bounds the tokens, money and time of each task.
	Budget Budget
	// Grants, if set, narrow it to the calls that one of them covers.
	Grants []Grant
	// NoBreakers lets a task go on in what looks like a loop, up to its other limits.
	NoBreakers bool
	// Retries is how often a failed model call or an invalid reply is tried again
	// before the task escalates. The default is 3; use [NoRetries] for none.
	Retries int
	// Label keeps its tasks, in a [Cluster], to the nodes that have it.
	Label string
	// Source is set by package config: see [Origin].
	Source jsontext.Value
}

// A Stage keeps a task's changes to a folder private until it has succeeded. Tools
// find their copy in [tool.Call.Stage]. Calls that are not reads run one at a time.
type Stage struct {
	// Dir is the workspace.
	Dir string
	// Writes are globs of the files that may change. With none, all may.
	// Any other change is put back, whichever tool made it.
	Writes []string
	// Protected are globs of files that may not change, whatever Writes says.
	Protected []string
	// Omit lists files that hold secrets, and are left out of the stage. Protect them too.
	Omit []string
	// Share are globs of files that git ignores, and that are present in the stage all the same.
	Share []string
	// Check, if set, is called with no arguments and must succeed before anything
	// lands. Its description tells the model what it is. A critical one needs approval.
	Check *tool.Tool
}

// NoRetries is the [Agent.Retries] that escalates at the first failure.
const NoRetries = -1

// A definedAgent is an agent with its definition, less the tools of its sets.
type definedAgent struct {
	Agent
	def  journal.Definition
	blob journal.Blob
	// members are a workflow's agents, as each of its steps has them.
	members map[string]*definedAgent
	vars    []string // that a workflow must be given
}

func (a Agent) define() (d *definedAgent, err error) {
	switch {
	case a.Name == "":
		return nil, errors.New("an agent has no name")
	case a.Steps < 0:
		return nil, fmt.Errorf("agent %s has a negative step limit", a.Name)
	}
	d = &definedAgent{Agent: a, def: journal.Definition{
		Name: a.Name, Instructions: a.Instructions, Constraints: a.Constraints, Output: a.Output, Tiers: a.Tiers, Phases: a.Phases, Grounded: a.Grounded, Episodes: a.Episodes,
		Steps: cmp.Or(a.Steps, 100), Retries: max(0, cmp.Or(a.Retries, 3)), Source: a.Source,
		Rights: journal.Rights{Budget: a.Budget, Grants: a.Grants}, NoBreakers: a.NoBreakers, Label: a.Label,
	}}
	for _, t := range a.Tools {
		c, err := contract(t)
		if err != nil {
			return nil, fmt.Errorf("agent %s: tool %q: %w", a.Name, t.Name, err)
		}
		d.def.Tools = append(d.def.Tools, c)
	}
	if d.def.Stage, err = a.Stage.define(); err == nil {
		d.blob, err = encode(d.def)
	}
	if err != nil {
		return nil, fmt.Errorf("agent %s: %w", a.Name, err)
	}
	return d, nil
}

func encode(def journal.Definition) (journal.Blob, error) {
	data, err := json.Marshal(def, journal.JSON)
	return journal.NewBlob(data), err
}

func (s *Stage) define() (*journal.Stage, error) {
	if s == nil {
		return nil, nil
	}
	for _, glob := range slices.Concat(s.Writes, s.Protected, s.Share) {
		if !doublestar.ValidatePattern(glob) {
			return nil, fmt.Errorf("%q is not a glob", glob)
		}
	}
	dir, err := filepath.Abs(s.Dir)
	stage := &journal.Stage{Dir: dir, Writes: s.Writes, Protected: s.Protected, Share: s.Share, Omit: s.Omit}
	if s.Check != nil && err == nil {
		check := *s.Check
		check.Name = "check"
		stage.Check = new(tool.Contract)
		*stage.Check, err = contract(check)
		stage.Check.Name = journal.CheckTool
	}
	return stage, err
}

func contract(t tool.Tool) (tool.Contract, error) {
	if t.Run == nil && !t.Native {
		return t.Contract, errors.New("it has no Run function")
	}
	return complete(t.Contract)
}

// complete checks a contract and fills in its defaults.
func complete(c tool.Contract) (tool.Contract, error) {
	c.Effect, c.Timeout = cmp.Or(c.Effect, tool.Critical), cmp.Or(c.Timeout, tool.DefaultTimeout)
	if len(c.Input) == 0 {
		c.Input = jsontext.Value(`{"type":"object","properties":{}}`)
	}
	switch {
	case !slices.Contains([]tool.Effect{tool.Read, tool.Idempotent, tool.Critical}, c.Effect):
		return c, fmt.Errorf("effect %q is not read, idempotent or critical", c.Effect)
	case c.Timeout < 0 || c.Concurrency < 0:
		return c, errors.New("its timeout or concurrency is negative")
	case c.Rate != tool.Rate{} && (c.Rate.Calls <= 0 || c.Rate.Per <= 0):
		return c, errors.New("its rate needs both a number of calls and a time")
	}
	return c, tool.CheckName(c.Name)
}
