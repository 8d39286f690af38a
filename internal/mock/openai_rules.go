package mock

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// openAIContent is a message's content at either API: a string, or an array of parts.
type openAIContent struct {
	text  string
	files []string
	types []string // of its parts
}

func (c *openAIContent) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, &c.text)
	}
	type file struct{ Filename, FileData string }
	var parts []struct {
		Type, Text string
		ImageURL   jsontext.Value
		File       file
		file
	}
	if err := json.UnmarshalDecode(dec, &parts); err != nil {
		return err
	}
	for _, p := range parts {
		var source struct{ URL string }
		var err error
		wanted := "image/"
		switch c.types = append(c.types, p.Type); p.Type {
		case "image_url":
			err = json.Unmarshal(p.ImageURL, &source, dec.Options())
		case "input_image":
			err = json.Unmarshal(p.ImageURL, &source.URL)
		case "file", "input_file":
			if p.Type == "file" {
				p.file = p.File
			}
			if source.URL, wanted = p.FileData, "application/pdf"; p.Filename == "" {
				err = errors.New("a file needs a filename")
			}
		default:
			c.text += p.Text
			continue
		}
		media, encoded, _ := strings.Cut(source.URL, ";base64,")
		data, undecodable := base64.StdEncoding.DecodeString(encoded)
		if err != nil || undecodable != nil || !strings.HasPrefix(media, "data:"+wanted) {
			return errors.Join(fmt.Errorf("a part of type %s needs a data URL of %s", p.Type, wanted), err)
		}
		c.files = append(c.files, strings.TrimPrefix(media, "data:")+":"+string(data))
	}
	return nil
}

// only refuses parts of any other type.
func (c openAIContent) only(types ...string) error {
	for _, t := range c.types {
		if !slices.Contains(types, t) {
			return fmt.Errorf("a part of type %q is illegal in this message", t)
		}
	}
	return nil
}

// An openAISchema is what OpenAI's rules look at in a JSON Schema.
type openAISchema struct {
	Type                 jsontext.Value          `json:"type"`
	Properties           map[string]openAISchema `json:"properties"`
	Defs                 map[string]openAISchema `json:"$defs"`
	Items                *openAISchema           `json:"items"`
	Required             []string                `json:"required"`
	AdditionalProperties jsontext.Value          `json:"additionalProperties"`
	AnyOf                []openAISchema          `json:"anyOf"`
	OneOf                []openAISchema          `json:"oneOf"`
	AllOf                []openAISchema          `json:"allOf"`
}

func (s *openAISchema) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == 't' || kind == 'f' {
		return dec.SkipValue()
	}
	type plain openAISchema
	return json.UnmarshalDecode(dec, (*plain)(s))
}

func checkOpenAISchema(schema jsontext.Value, strict bool) error {
	var root openAISchema
	if len(schema) == 0 && !strict {
		return nil
	}
	if err := json.Unmarshal(schema, &root); err != nil {
		return err
	}
	if string(root.Type) != `"object"` || root.Properties == nil || len(root.AnyOf)+len(root.OneOf)+len(root.AllOf) > 0 {
		return errors.New("a schema must be an object with properties and no union at its root")
	}
	return root.check(strict)
}

func (s openAISchema) check(strict bool) error {
	switch {
	case strings.Contains(string(s.Type), "array") && s.Items == nil:
		return errors.New("an array schema is missing items")
	case strict && len(s.AllOf)+len(s.OneOf) > 0:
		return errors.New("a strict schema cannot use allOf or oneOf")
	case strict && strings.Contains(string(s.Type), "object") && string(s.AdditionalProperties) != "false":
		return errors.New("a strict schema must set additionalProperties to false")
	}
	children := slices.Concat(s.AnyOf, s.OneOf, s.AllOf)
	if s.Items != nil {
		children = append(children, *s.Items)
	}
	for name, child := range s.Properties {
		if children = append(children, child); strict && !slices.Contains(s.Required, name) {
			return fmt.Errorf("a strict schema must require %q", name)
		}
	}
	for _, child := range s.Defs {
		children = append(children, child)
	}
	for _, child := range children {
		if err := child.check(strict); err != nil {
			return err
		}
	}
	return nil
}

// An openAIOutput asks for structured output.
type openAIOutput struct {
	Name   string
	Strict bool
	Schema jsontext.Value
}

func (o openAIOutput) check() error {
	switch {
	case o.Schema == nil:
		return nil
	case !openAIName.MatchString(o.Name):
		return errors.New("an output schema needs a name")
	}
	return checkOpenAISchema(o.Schema, o.Strict)
}
