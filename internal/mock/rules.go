package mock

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// check applies the rules that all providers share, given one's legal names and ids.
func (r Request) check(name, id *regexp.Regexp) error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("a request needs a model and messages")
	}
	for i, tool := range r.Tools {
		if !name.MatchString(tool) || slices.Contains(r.Tools[:i], tool) {
			return fmt.Errorf("tool name %q is illegal or repeated", tool)
		}
	}
	var open []string
	seen := map[string]bool{}
	for _, m := range r.Messages {
		switch i := slices.Index(open, m.CallID); {
		case m.Role == "tool" && i < 0:
			return fmt.Errorf("result %q answers no open call", m.CallID)
		case m.Role == "tool":
			open = slices.Delete(open, i, i+1)
		case m.Role != "user" && m.Role != "assistant":
			return fmt.Errorf("role %q is illegal", m.Role)
		case len(open) > 0:
			return fmt.Errorf("call %q has no result", open[0])
		}
		for _, c := range m.Calls {
			switch {
			case !id.MatchString(c.ID) || seen[c.ID]:
				return fmt.Errorf("call id %q is illegal or repeated", c.ID)
			case !name.MatchString(c.Name):
				return fmt.Errorf("call name %q is illegal", c.Name)
			case !jsontext.Value(c.Args).IsValid():
				return fmt.Errorf("the arguments of call %q are not JSON", c.ID)
			}
			open, seen[c.ID] = append(open, c.ID), true
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("call %q has no result", open[0])
	}
	return nil
}
