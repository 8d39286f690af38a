package journal

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/tool"
)

// A Definition is an agent as it was when a task began. The task keeps it,
// whatever happens to the config or the program afterwards.
type Definition struct {
	Name         string          `json:"name"`
	Instructions string          `json:"instructions,omitzero"`
	Constraints  []string        `json:"constraints,omitempty"`
	Tools        []tool.Contract `json:"tools,omitempty"`
	Output       jsontext.Value  `json:"output,omitzero"`
	Steps        int             `json:"steps"`
	Retries      int             `json:"retries"`
	Phases       []Phase         `json:"phases,omitempty"`
	Stage        *Stage          `json:"stage,omitzero"`
	// Label is what a node of a cluster must have in order to run it.
	Label string `json:"label,omitzero"`
	// Rights apply where the controls in force do not name the agent.
	Rights Rights `json:"rights,omitzero"`
	// NoBreakers turns the breakers off.
	NoBreakers bool `json:"no_breakers,omitzero"`
	// Grounded makes an answer that cites nothing wait for a person.
	Grounded bool `json:"grounded,omitzero"`
	// Episodes stores what each task was asked, and answered.
	Episodes bool   `json:"episodes,omitzero"`
	Tiers    []Tier `json:"tiers,omitempty"`
	// Plans makes the answer subtasks for these agents. With Review, a person approves them.
	Plans  []string `json:"plans,omitempty"`
	Review bool     `json:"review,omitzero"`
	// Plan makes this a workflow. Members has the hash of the definition for each of its
	// agent steps by name, and for the agents that one plans for as STEP/AGENT.
	Plan    *Plan             `json:"plan,omitzero"`
	Members map[string]string `json:"members,omitempty"`
	// Source is what a config needs to rebuild the agent's tools and models.
	// It holds no secret. An agent written in Go has none.
	Source jsontext.Value `json:"source,omitzero"`
}

// A Phase is a part of an agent's work. Its answer in one begins the next.
type Phase struct {
	Name         string `json:"name"`
	Instructions string `json:"instructions,omitzero"`
	// Tools are globs. A tool that some phase names can be used only in those that do.
	Tools []string `json:"tools,omitempty"`
}

// A Stage says how a task's private copy of a workspace is made and judged.
type Stage struct {
	Dir string `json:"dir"`
	// Writes are globs of the files that may change. With none, all may.
	Writes []string `json:"writes,omitempty"`
	// Within narrows that to what its run may change.
	Within []string `json:"within,omitempty"`
	// Protected are globs of files that may not, whatever Writes says.
	Protected []string `json:"protected,omitempty"`
	// Omit lists files that hold secrets, and are left out of the stage.
	Omit []string `json:"omit,omitempty"`
	// Share are globs of ignored files that are present in the stage, and never land.
	Share []string `json:"share,omitempty"`
	// Check must pass before anything lands. Its name is [CheckTool].
	Check *tool.Contract `json:"check,omitzero"`
}

// CheckTool is the name under which a stage's check is called. No tool can have it.
const CheckTool = "the check"

// ParseDefinition decodes the blob that a task's first event names.
func ParseDefinition(data []byte) (def Definition, err error) {
	err = json.Unmarshal(data, &def, JSON)
	return def, err
}

// ReadDefinition returns the definition that has a hash.
func ReadDefinition(ctx context.Context, s Store, hash string) (Definition, error) {
	data, err := s.Blob(ctx, hash)
	if err != nil {
		return Definition{}, err
	}
	return ParseDefinition(data)
}
