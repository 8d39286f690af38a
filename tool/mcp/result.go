package mcp

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// parts collects a result. Whatever it has to leave out, it names in the text.
type parts struct {
	texts []string
	files []model.File
	size  int // of the files
}

func result(reply *sdk.CallToolResult) tool.Result {
	var p parts
	for _, content := range reply.Content {
		p.add(content)
	}
	if data := reply.StructuredContent; data != nil && !slices.ContainsFunc(p.texts, func(text string) bool { return says(text, data) }) {
		text, _ := encode(data) // it was decoded from JSON
		p.texts = append(p.texts, string(text))
	}
	return tool.Result{Text: within(strings.Join(p.texts, "\n"), tool.MaxOutput), Files: p.files}
}

func (p *parts) add(content sdk.Content) {
	switch c := content.(type) {
	case *sdk.TextContent:
		p.texts = append(p.texts, c.Text)
	case *sdk.ImageContent:
		p.attach("image", c.MIMEType, c.Data)
	case *sdk.AudioContent:
		p.attach("audio", c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		p.texts = append(p.texts, strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", c.Name, c.URI, c.Description)))
	case *sdk.EmbeddedResource:
		switch r := c.Resource; {
		case r == nil:
		case model.FileType(r.Blob) == "" && utf8.Valid(r.Blob):
			p.texts = append(p.texts, r.URI+":\n"+r.Text+string(r.Blob))
		default:
			p.attach(path.Base(r.URI), r.MIMEType, r.Blob)
		}
	default:
		p.texts = append(p.texts, "[left out: content of an unknown kind]")
	}
}

// attach goes by the bytes, since a provider refuses a request with a mislabelled file.
func (p *parts) attach(name, label string, data []byte) {
	kind, why := model.FileType(data), "only images and PDFs can be shown"
	if kind != "" {
		if p.size+len(data) <= tool.MaxOutput {
			p.files, p.size = append(p.files, model.File{Name: name, Type: kind, Data: data}), p.size+len(data)
			return
		}
		why = fmt.Sprintf("the files of a result are limited to %d MiB", tool.MaxOutput>>20)
	}
	p.texts = append(p.texts, fmt.Sprintf("[left out: %s (%s, %d bytes): %s]", name, label, len(data), why))
}

// says reports whether a text already holds the structured content. Servers repeat
// it as JSON, or wrap their text in an object with one field.
func says(text string, data any) bool {
	if object, ok := data.(map[string]any); ok && len(object) == 1 {
		for _, only := range object {
			if only == text || says(text, only) {
				return true
			}
		}
	}
	var decoded any
	return json.Unmarshal([]byte(text), &decoded) == nil && reflect.DeepEqual(decoded, data)
}
