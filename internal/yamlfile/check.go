package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/agentos/agentos/internal/schema"
	"github.com/agentos/agentos/internal/suggest"
)

// maxErrors is how many mistakes are reported at once.
const maxErrors = 10

// check returns the file as JSON that fits the schema. What can have only one
// meaning is mended: a key or a choice in another letter case, a number where
// text is wanted, and a key with nothing after it.
func (f *File) check(s *schema.Schema) ([]byte, error) {
	for {
		data := f.root.appendJSON(nil)
		problems, err := s.Problems(data)
		if err != nil || len(problems) == 0 {
			return data, err
		}
		mended := false
		for _, p := range problems {
			if n, ok := f.root.find(p.Path); ok && mend(s, p, n) {
				mended = true
			}
		}
		if !mended {
			return nil, f.report(s, problems)
		}
	}
}

func mend(s *schema.Schema, p schema.Problem, n *node) (mended bool) {
	switch k := p.Kind.(type) {
	case *kind.AdditionalProperties:
		for _, key := range k.Properties {
			if meant, ok := sameButCase(key, keys(s, p)); ok && n.child(meant) == nil {
				n.child(key).key, mended = meant, true
			}
		}
	case *kind.Enum:
		if meant, ok := sameButCase(n.text, choices(k)); ok && n.kind == '"' {
			n.text, mended = meant, true
		}
	case *kind.Type:
		switch {
		case n.kind == 0 && !n.null() && slices.Contains(k.Want, "string"):
			n.kind, mended = '"', true
		case n.null() && slices.Equal(k.Want, []string{"object"}):
			n.kind, mended = '{', true
		case n.null() && slices.Equal(k.Want, []string{"array"}):
			n.kind, mended = '[', true
		}
	}
	return mended
}

func sameButCase(text string, choices []string) (string, bool) {
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice, true
		}
	}
	return "", false
}

func keys(s *schema.Schema, p schema.Problem) []string {
	return slices.Collect(maps.Keys(schema.Keyword[map[string]any](s, p, "properties")))
}

func choices(k *kind.Enum) (all []string) {
	for _, choice := range k.Want {
		all = append(all, fmt.Sprint(choice))
	}
	return all
}

var typeNames = strings.NewReplacer("string", "text", "array", "a list", "object", "keys and values",
	"integer", "a whole number", "number", "a number", "boolean", "true or false", "null", "nothing")

func (f *File) report(s *schema.Schema, problems []schema.Problem) error {
	type mistake struct {
		line int
		path []string
		text string
	}
	var mistakes []mistake
	for _, p := range problems {
		n, _ := f.root.find(p.Path)
		text := p.Message()
		switch k := p.Kind.(type) {
		case *kind.AdditionalProperties:
			for _, key := range k.Properties {
				mistakes = append(mistakes, mistake{n.child(key).line, p.Path, fmt.Sprintf("unknown key %q: %s", key, suggest.Hint(key, keys(s, p)))})
			}
			continue
		case *kind.Enum:
			text = fmt.Sprintf("unknown value %q: %s", n.text, suggest.Hint(n.text, choices(k)))
		case *kind.Required:
			text = "needs " + strings.Join(k.Missing, " and ")
		case *kind.Type:
			text = fmt.Sprintf("needs %s, not %s", typeNames.Replace(strings.Join(k.Want, " or ")), typeNames.Replace(k.Got))
		}
		if examples := schema.Keyword[[]any](s, p, "examples"); len(examples) > 0 {
			text += fmt.Sprintf(", such as %v", example(examples[0]))
		}
		mistakes = append(mistakes, mistake{n.line, p.Path, text})
	}
	slices.SortFunc(mistakes, func(a, b mistake) int { return cmp.Or(a.line-b.line, strings.Compare(a.text, b.text)) })
	var errs []error
	for _, m := range mistakes[:min(len(mistakes), maxErrors)] {
		errs = append(errs, f.errorAt(m.line, m.path, errors.New(m.text)))
	}
	return errors.Join(errs...)
}

func example(value any) string {
	text, _ := json.Marshal(value, json.Deterministic(true), jsontext.SpaceAfterComma(true), jsontext.SpaceAfterColon(true)) // it came from JSON
	return string(text)
}
