package workflow

import (
	"fmt"
	"path"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/journal"
)

// SubtasksSchema returns the output schema of an agent that plans for others.
func SubtasksSchema(agents []string) jsontext.Value {
	names, _ := json.Marshal(agents, jsontext.AllowInvalidUTF8(true)) // nothing else can fail
	return fmt.Appendf(nil, `{"type":"object","required":["subtasks"],"additionalProperties":false,"properties":{"subtasks":{`+
		`"type":"array","maxItems":%d,"items":{"type":"object","required":["name","agent","prompt"],"additionalProperties":false,"properties":{`+
		`"name":{"type":"string"},"agent":{"enum":%s},"prompt":{"type":"string","description":"All that the agent is told."},`+
		`"needs":{"type":"array","items":{"type":"string"},"description":"Subtasks whose outputs it needs."},`+
		`"writes":{"type":"array","minItems":1,"items":{"type":"string"},"description":"Globs of the files that it may change."},`+
		`"done":{"type":"string","description":"What must be true when it has finished."}}}}}}`, MaxSubtasks, names)
}

// Subtasks reads a planning agent's output, and checks it as any plan is checked.
func Subtasks(output jsontext.Value) ([]journal.Subtask, error) {
	var written struct {
		Subtasks []journal.Subtask `json:"subtasks"`
	}
	if err := json.Unmarshal(output, &written); err != nil || len(written.Subtasks) == 0 {
		return nil, err
	}
	var plan journal.Plan
	for _, t := range written.Subtasks {
		plan.Steps = append(plan.Steps, journal.Step{Name: t.Name, Agent: t.Agent, Needs: t.Needs})
		for _, glob := range t.Writes {
			if _, err := path.Match(glob, ""); err != nil || path.IsAbs(glob) || strings.Contains(glob, "..") {
				return nil, &Error{t.Name, "writes", fmt.Errorf("%q is not a glob within the workspace", glob)}
			}
		}
	}
	_, err := Compile(plan, nil)
	return written.Subtasks, err
}
