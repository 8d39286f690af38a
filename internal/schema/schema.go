// Package schema checks JSON values against JSON Schemas.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/agentos/agentos/internal/memo"
)

// maxProblems is how many problems one error lists.
const maxProblems = 8

// A Schema is compiled, and safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	doc      any // as decoded from JSON
}

// Compile reads a schema, which may refer only to itself.
func Compile(text []byte) (*Schema, error) { return remembered(string(text)) }

var remembered = memo.Of(compile)

func compile(text string) (*Schema, error) {
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	const name = "schema:///"
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	if err := c.AddResource(name, doc); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(name)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = summarise(problems(invalid.Err))
	}
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	return &Schema{compiled, doc}, nil
}

// A Problem is one way in which a value does not fit.
type Problem struct {
	Path []string // from the root of the value
	Kind jsonschema.ErrorKind
	rule string // the address of the subschema
}

// Keyword returns a keyword of the subschema that a problem breaks, as decoded from JSON.
func Keyword[T any](s *Schema, p Problem, keyword string) T {
	_, pointer, _ := strings.Cut(p.rule, "#")
	at := s.doc
	for name := range jsontext.Pointer(pointer).AppendToken(keyword).Tokens() {
		object, _ := at.(map[string]any)
		at = object[name]
	}
	value, _ := at.(T)
	return value
}

// Message describes the problem, without its path.
func (p Problem) Message() string {
	return p.Kind.LocalizedString(message.NewPrinter(language.English))
}

// Problems lists what is wrong with a value. It fails if text is not JSON.
func (s *Schema) Problems(text []byte) ([]Problem, error) {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	return problems(s.compiled.Validate(value)), nil
}

// Check returns what is wrong with a value as one line, the same every time.
func (s *Schema) Check(text []byte) error {
	found, err := s.Problems(text)
	if err != nil {
		return err
	}
	return summarise(found)
}

func problems(err error) []Problem {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return nil
	}
	if extra, ok := invalid.ErrorKind.(*kind.AdditionalProperties); ok {
		slices.Sort(extra.Properties) // they come in the order of a map
	}
	if len(invalid.Causes) == 0 {
		return []Problem{{invalid.InstanceLocation, invalid.ErrorKind, invalid.SchemaURL}}
	}
	var all []Problem
	for _, cause := range invalid.Causes {
		all = append(all, problems(cause)...)
	}
	return all
}

func summarise(found []Problem) error {
	if len(found) == 0 {
		return nil
	}
	lines := make([]string, len(found))
	for i, p := range found {
		lines[i] = p.Message()
		if len(p.Path) > 0 {
			lines[i] = strings.Join(p.Path, ".") + ": " + lines[i]
		}
	}
	slices.Sort(lines)
	if lines = slices.Compact(lines); len(lines) > maxProblems {
		lines = append(lines[:maxProblems], fmt.Sprintf("and %d more", len(lines)-maxProblems))
	}
	return errors.New(strings.Join(lines, "; "))
}

// Lazy compiles one of our own schemas when it is first needed.
func Lazy(text []byte) func() *Schema {
	return sync.OnceValue(func() *Schema {
		s, err := Compile(text)
		if err != nil {
			panic(err)
		}
		return s
	})
}
