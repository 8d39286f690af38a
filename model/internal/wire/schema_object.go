package wire

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An object is a JSON object whose members keep their order, which models follow.
type object []member

type member struct {
	name  string
	value jsontext.Value
}

// objectOf returns the members of valid JSON, which has none unless it is an object.
func objectOf(v jsontext.Value) (o object) {
	if v.Kind() != '{' {
		return nil
	}
	d := jsontext.NewDecoder(bytes.NewBuffer(v))
	_, _ = d.ReadToken()
	for d.PeekKind() == '"' {
		token, _ := d.ReadToken()
		name := token.String()
		value, _ := d.ReadValue()
		end := int(d.InputOffset())
		o = append(o, member{name, v[end-len(value) : end : end]})
	}
	return o
}

func (o object) get(name string) jsontext.Value {
	for _, m := range o {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

func (o *object) set(name string, value jsontext.Value) {
	if i := slices.IndexFunc(*o, func(m member) bool { return m.name == name }); i >= 0 {
		(*o)[i].value = value
	} else {
		*o = append(*o, member{name, value})
	}
}

func (o object) without(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return slices.Contains(names, m.name) })
}

func (o object) only(names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m member) bool { return !slices.Contains(names, m.name) })
}

func (o object) encode() jsontext.Value {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.name)
		out = append(append(out, ':'), m.value...)
	}
	return append(out, '}')
}

// decoded returns v as a T, or the zero T if it is missing or of another type.
func decoded[T any](v jsontext.Value) (out T) {
	if v == nil || json.Unmarshal(v, &out) != nil {
		return *new(T)
	}
	return out
}

func encoded[T any](value T) jsontext.Value {
	out, _ := json.Marshal(value) // only strings and values from a valid schema get here
	return out
}

// types returns the names under a schema's "type", which may be one or a list.
func (o object) types() []string {
	if v := o.get("type"); v.Kind() == '"' {
		return []string{decoded[string](v)}
	}
	return decoded[[]string](o.get("type"))
}

// lookUp returns the part of root that ref points to, or nil if it is elsewhere.
func lookUp(root jsontext.Value, ref string) jsontext.Value {
	address, err := url.Parse(ref)
	if err != nil || ref == "" || ref[0] != '#' || !jsontext.Pointer(address.Fragment).IsValid() {
		return nil
	}
	for name := range jsontext.Pointer(address.Fragment).Tokens() {
		if root.Kind() != '[' {
			root = objectOf(root).get(name)
			continue
		}
		list := decoded[[]jsontext.Value](root)
		i, err := strconv.Atoi(name)
		if err != nil || i < 0 || i >= len(list) {
			return nil
		}
		root = list[i]
	}
	return root
}
