package yamlfile

import (
	"fmt"

	"github.com/goccy/go-yaml/token"
)

// The library's parser takes time and memory by the square of each of these.
const (
	maxDepth = 100
	maxKeys  = 10_000
)

// checkBounds refuses a file before it is parsed. Its errors start with a line number.
func checkBounds(tokens token.Tokens) error {
	type block struct{ column, keys int }
	var open []block
	brackets := 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		}
		isKey := t.NextType() == token.MappingValueType
		if brackets == 0 && (isKey || t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType) {
			for len(open) > 0 && open[len(open)-1].column > t.Position.Column {
				open = open[:len(open)-1]
			}
			if len(open) == 0 || open[len(open)-1].column < t.Position.Column {
				open = append(open, block{column: t.Position.Column})
			}
			if last := &open[len(open)-1]; isKey {
				if last.keys++; last.keys > maxKeys {
					return fmt.Errorf("%d: more than the limit of %d keys stand side by side", t.Position.Line, maxKeys)
				}
			}
		}
		if len(open)+brackets > maxDepth {
			return tooDeep(t.Position.Line)
		}
	}
	return nil
}

func tooDeep(line int) error { return fmt.Errorf("%d: nested more than %d deep", line, maxDepth) }
