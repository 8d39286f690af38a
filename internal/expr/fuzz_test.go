package expr_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/agentos/agentos/internal/expr"
)

func FuzzTemplate(f *testing.F) {
	f.Add(`a {{ input + "}" }} b {{ [1, {"k": null}] }}`)
	f.Add(`{{ input }} {{ 1/0 }} {{`)
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		fill := func(source string) (string, error) {
			template, err := expr.Parse(source)
			if err != nil {
				return "", err
			}
			value, err := template.JSON(expr.Values{"input": text})
			if err == nil && !value.IsValid() {
				t.Fatalf("%q gives %q, which is not JSON", source, value)
			}
			return expr.Text(value), err
		}
		_, _ = fill(text) // it may be wrong
		for _, source := range []string{"{{ input }}", strings.ReplaceAll(text, "{", `{{ "{" }}`)} {
			if got, err := fill(source); got != text {
				t.Fatalf("%q gives %q, %v, want %q", source, got, err, text)
			}
		}
	})
}
