package yamlfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goccy/go-yaml/lexer"
)

func TestBoundsComeBeforeTheParser(t *testing.T) {
	for _, c := range []struct {
		limit int
		text  func(n int) string
	}{
		{maxDepth, func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }},
		{maxDepth, func(n int) string { return strings.Repeat("{a: ", n) + strings.Repeat("}", n) }},
		{maxDepth, func(n int) string { return strings.Repeat("- ", n) + "a" }},
		{maxKeys, func(n int) string {
			return strings.Repeat("- a: 1\n", maxKeys) + "-\n" + strings.Repeat("  a:\n    b: [c]\n", n)
		}},
	} {
		if err := checkBounds(lexer.Tokenize(c.text(c.limit))); err != nil {
			t.Errorf("%.20q at the limit: %v", c.text(2), err)
		}
		if err := checkBounds(lexer.Tokenize(c.text(c.limit + 1))); !strings.Contains(fmt.Sprint(err), fmt.Sprintf(" %d ", c.limit)) {
			t.Errorf("%.20q past the limit: %v", c.text(2), err)
		}
	}
}
