package wire

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
)

const (
	maxSchema      = 256 << 10 // a larger schema is left out
	maxInlined     = 64 << 10  // references past this many bytes are cut off
	maxSchemaDepth = 32        // deeper schemas are cut off
)

// Tools rewrites each input schema to what every provider accepts: an object
// with properties and no union at its root, items for every array, and no
// references. It only ever loosens a schema, because the runtime checks
// arguments against the original. An ordinary schema loses only its spacing.
// A tool that cannot be adapted is left out, with a warning that names it.
func Tools(tools []model.Tool) (adapted []model.Tool, warnings []string) {
	for _, tool := range tools {
		var err error
		if tool.Input, err = adapt(tool.Input); err != nil {
			warnings = append(warnings, fmt.Sprintf("tool %s is not offered to the model: %v", tool.Name, err))
		} else {
			adapted = append(adapted, tool)
		}
	}
	return adapted, warnings
}

func adapt(input jsontext.Value) (jsontext.Value, error) {
	if input = bytes.TrimSpace(input); len(input) == 0 || string(input) == "null" || string(input) == "true" {
		input = jsontext.Value("{}")
	}
	input = input.Clone()
	switch {
	case input.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)) != nil || input.Kind() != '{':
		return nil, errors.New("its input schema is not a valid JSON object")
	case len(input) > maxSchema:
		return nil, fmt.Errorf("its input schema is larger than %d KiB", maxSchema>>10)
	}
	a := adapter{root: input, open: []string{"#"}}
	root := flatten(a.schema(input, 0))
	if !root.allowsObjects() {
		return nil, errors.New(`its input schema must have the type "object"`)
	}
	root = describeIllegalNames(root.without("enum", "const"))
	root.set("type", jsontext.Value(`"object"`))
	root.set("properties", objectOf(root.get("properties")).encode())
	return root.encode(), nil
}

func (o object) allowsObjects() bool {
	return o.get("type") == nil || slices.Contains(o.types(), "object")
}

// An adapter rewrites the parts of one schema.
type adapter struct {
	root    jsontext.Value
	open    []string // the references that are being inlined
	targets map[string]jsontext.Value
	inlined int
}

// plain lists the keywords that hold no schema, with the kinds of JSON that
// draft 2020-12 allows for each. Older drafts allow kinds that providers refuse.
var plain = map[string]string{
	"title": `"`, "description": `"`, "format": `"`, "pattern": `"`, "contentEncoding": `"`, "contentMediaType": `"`,
	"enum": "[", "examples": "[", "required": "[", "const": `"0tfn[{`, "default": `"0tfn[{`,
	"minimum": "0", "maximum": "0", "exclusiveMinimum": "0", "exclusiveMaximum": "0", "multipleOf": "0",
	"minLength": "0", "maxLength": "0", "minItems": "0", "maxItems": "0", "minProperties": "0", "maxProperties": "0",
	"uniqueItems": "tf", "deprecated": "tf", "readOnly": "tf", "writeOnly": "tf",
}

var (
	typeNames   = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	annotations = []string{"title", "description", "default"}
)

func knownTypes(types []string) bool {
	return len(types) > 0 && !slices.ContainsFunc(types, func(t string) bool { return !slices.Contains(typeNames, t) })
}

// schema drops the keywords that it does not know. Among them are "not" and
// "if", under which a looser part would make a stricter whole; "oneOf" becomes
// "anyOf" for the same reason.
func (a *adapter) schema(v jsontext.Value, depth int) (out object) {
	in := objectOf(v)
	if depth > maxSchemaDepth {
		in = in.only("type", "description")
	}
	for _, m := range in {
		switch kind := m.value.Kind(); m.name {
		case "type":
			if knownTypes(in.types()) {
				out = append(out, m)
			}
		case "properties", "patternProperties":
			properties := objectOf(m.value)
			for i, p := range properties {
				properties[i].value = a.schema(p.value, depth+1).encode()
			}
			out.set(m.name, properties.encode())
		case "additionalProperties", "propertyNames", "items":
			if m.name == "additionalProperties" && (kind == 't' || kind == 'f') {
				out = append(out, m)
			} else {
				out.set(m.name, a.schema(m.value, depth+1).encode())
			}
		case "anyOf", "oneOf", "allOf", "prefixItems":
			list := decoded[[]jsontext.Value](m.value)
			for i, part := range list {
				list[i] = a.schema(part, depth+1).encode()
			}
			if len(list) > 0 {
				out.set(strings.Replace(m.name, "oneOf", "anyOf", 1), encoded(list))
			}
		default:
			if strings.ContainsRune(plain[m.name], rune(kind)) {
				out = append(out, m)
			}
		}
	}
	if ref := in.get("$ref"); ref != nil {
		out = a.inline(decoded[string](ref), out, depth)
	}
	if out.get("items") == nil && bytes.Contains(out.get("type"), []byte("array")) {
		out.set("items", jsontext.Value("{}"))
	}
	return out
}

// inline joins what ref points to with the keywords beside it. Of a target that
// is recursive or does not fit, just the type and the description are left.
func (a *adapter) inline(ref string, beside object, depth int) object {
	if a.targets == nil {
		a.targets = map[string]jsontext.Value{}
	}
	target, known := a.targets[ref]
	if !known && a.inlined < maxInlined {
		target = lookUp(a.root, ref)
		a.targets[ref] = target
	}
	if a.inlined >= 2*maxInlined {
		target = nil
	} else if slices.Contains(a.open, ref) || (depth > 0 && a.inlined+len(target) > maxInlined) {
		target = objectOf(target).only("type", "description").encode()
	}
	a.inlined += len(target) + len(ref)
	a.open = append(a.open, ref)
	out := a.schema(target, depth+1)
	a.open = a.open[:len(a.open)-1]

	if bytes.Contains(a.root, []byte("json-schema.org/draft-0")) {
		beside = beside.only(annotations...) // these drafts ignore what is beside a reference
	}
	return both(beside, out)
}

// both returns a schema that allows whatever a and b both do. Where they
// differ, a has its way.
func both(a, b object) object {
	if len(a.without(annotations...)) > 0 && len(b.without(annotations...)) > 0 {
		a, b = a.standalone(), b.standalone()
	}
	out := slices.Clone(b)
	for _, m := range a {
		switch m.name {
		case "properties":
			properties := objectOf(m.value)
			for _, p := range objectOf(b.get(m.name)) {
				properties.set(p.name, both(objectOf(properties.get(p.name)), objectOf(p.value)).encode())
			}
			m.value = properties.encode()
		case "required":
			names := append(decoded[[]string](m.value), decoded[[]string](b.get(m.name))...)
			m.value = encoded(distinct(names))
		}
		out.set(m.name, m.value)
	}
	return out
}

// standalone loosens the keywords that apply to whatever their neighbours leave
// over, so that o can be given other neighbours.
func (o object) standalone() object {
	out := o.without("additionalProperties", "prefixItems")
	if o.get("prefixItems") != nil {
		out.set("items", jsontext.Value("{}"))
	}
	return out
}

func distinct(list []string) (out []string) {
	for _, s := range list {
		if !slices.Contains(out, s) {
			out = append(out, s)
		}
	}
	return out
}

// flatten folds the unions at the root of an adapted schema into its properties.
func flatten(root object) object {
	out := root.without("allOf", "anyOf")
	for _, part := range decoded[[]jsontext.Value](root.get("allOf")) {
		out = both(out, flatten(objectOf(part)))
	}
	if root.get("anyOf") == nil {
		return out
	}
	var branches []object
	for _, part := range decoded[[]jsontext.Value](root.get("anyOf")) {
		if branch := flatten(objectOf(part)); branch.allowsObjects() {
			branches = append(branches, branch)
		}
	}
	if len(branches) == 0 {
		return object{{"type", jsontext.Value(`"null"`)}}
	}
	return both(out, either(branches))
}

// either returns an object schema that allows whatever one of branches does.
func either(branches []object) (out object) {
	var names, descriptions []string
	choices := map[string][]string{}
	open := 0 // how many branches allow properties that they do not name
	namedByOpen := map[string]int{}
	required := decoded[[]string](branches[0].get("required"))
	for _, b := range branches {
		closed := b.get("additionalProperties").Kind() == 'f' && b.get("patternProperties") == nil
		if !closed {
			open++
		}
		for _, p := range objectOf(b.get("properties")) {
			if choices[p.name] == nil {
				names = append(names, p.name)
			}
			if choices[p.name] = append(choices[p.name], string(p.value)); !closed {
				namedByOpen[p.name]++
			}
		}
		needs := decoded[[]string](b.get("required"))
		required = slices.DeleteFunc(required, func(name string) bool { return !slices.Contains(needs, name) })
		if description := decoded[string](b.get("description")); description != "" {
			descriptions = append(descriptions, description)
		}
	}
	var properties object
	for _, name := range names {
		if namedByOpen[name] < open {
			choices[name] = append(choices[name], "{}")
		}
		list := distinct(choices[name])
		if len(list) > 1 {
			list[0] = `{"anyOf":[` + strings.Join(list, ",") + `]}`
		}
		properties = append(properties, member{name, jsontext.Value(list[0])})
	}
	if len(descriptions) > 0 {
		out.set("description", encoded(strings.Join(distinct(descriptions), "\nOr: ")))
	}
	out.set("properties", properties.encode())
	if len(required) > 0 {
		out.set("required", encoded(required))
	}
	return out
}

var parameterName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// describeIllegalNames moves the parameters whose names a provider would refuse
// into the description. Another name would not get past the original schema.
func describeIllegalNames(root object) object {
	properties := objectOf(root.get("properties"))
	for _, p := range properties {
		if parameterName.MatchString(p.name) {
			continue
		}
		need, required := "optional", decoded[[]string](root.get("required"))
		if i := slices.Index(required, p.name); i >= 0 {
			need = "required"
			root.set("required", encoded(slices.Delete(required, i, i+1)))
		}
		note := fmt.Sprintf("%s\nAlso takes the %s property %q: %s", decoded[string](root.get("description")), need, p.name, p.value)
		properties, root = properties.without(p.name), root.without("additionalProperties")
		root.set("description", encoded(strings.TrimSpace(note)))
		root.set("properties", properties.encode())
	}
	return root
}
