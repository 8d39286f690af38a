package wire

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Strict reports whether a schema, as it stands, fits the strict modes for
// structured output of both OpenAI and Anthropic. In doubt it says no, which
// costs only the provider's help: a wrong yes would get the request refused.
func Strict(schema jsontext.Value) bool {
	if len(schema) > maxInlined || !schema.IsValid() {
		return false
	}
	root := objectOf(schema)
	s := strictness{root: schema}
	for _, definition := range objectOf(root.get("$defs")) {
		if !s.fits(objectOf(definition.value), 1) {
			return false
		}
	}
	return slices.Equal(root.types(), []string{"object"}) && root.get("anyOf") == nil && s.fits(root.without("$defs"), 1)
}

// strictness counts what the providers limit across a whole schema.
type strictness struct {
	root                   jsontext.Value
	schemas, enums, unions int
}

var strictFormats = []string{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}

// fits needs no test for recursion, which runs into the limit on depth.
func (s *strictness) fits(o object, depth int) bool {
	const maxDepth, maxSchemas, maxEnums, maxUnions = 10, 5000, 250, 16
	types := o.types()
	if len(types) > 1 || o.get("anyOf") != nil {
		s.unions++
	}
	s.enums += len(decoded[[]jsontext.Value](o.get("enum")))
	if s.schemas++; depth > maxDepth || s.schemas > maxSchemas || s.enums > maxEnums || s.unions > maxUnions {
		return false
	}
	if ref := decoded[string](o.get("$ref")); ref != "" {
		return len(o) == 1 && strings.HasPrefix(ref, "#/$defs/") && s.fits(objectOf(lookUp(s.root, ref)), depth+1)
	}
	switch {
	case len(types) == 0 && o.get("anyOf") == nil,
		slices.Contains(types, "array") && o.get("items") == nil,
		slices.Contains(types, "object") && !o.closed():
		return false
	}
	return !slices.ContainsFunc(o, func(m member) bool { return !s.allows(m, types, depth) })
}

func (s *strictness) allows(m member, types []string, depth int) bool {
	misfit := func(v jsontext.Value) bool { return !s.fits(objectOf(v), depth+1) }
	compound := func(v jsontext.Value) bool { return v.Kind() == '{' || v.Kind() == '[' }
	switch m.name {
	case "title", "description":
		return m.value.Kind() == '"'
	case "type":
		return knownTypes(types)
	case "required", "additionalProperties":
		return slices.Contains(types, "object")
	case "format":
		return slices.Contains(strictFormats, decoded[string](m.value))
	case "const":
		return !compound(m.value)
	case "enum":
		values := decoded[[]jsontext.Value](m.value)
		return len(values) > 0 && !slices.ContainsFunc(values, compound)
	case "items":
		return !misfit(m.value)
	case "anyOf":
		branches := decoded[[]jsontext.Value](m.value)
		return len(branches) > 0 && !slices.ContainsFunc(branches, misfit)
	case "properties":
		return !slices.ContainsFunc(objectOf(m.value), func(p member) bool { return misfit(p.value) })
	}
	return false
}

// closed reports whether an object must have all its properties and no others.
func (o object) closed() bool {
	properties, required := objectOf(o.get("properties")), decoded[[]string](o.get("required"))
	return o.get("additionalProperties").Kind() == 'f' && o.get("properties").Kind() == '{' && len(required) == len(properties) &&
		!slices.ContainsFunc(properties, func(p member) bool { return !slices.Contains(required, p.name) })
}
