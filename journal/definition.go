package journal

import (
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
	// Source is what a config needs to rebuild the agent's tools and models.
	// It holds no secret. An agent written in Go has none.
	Source jsontext.Value `json:"source,omitzero"`
}
