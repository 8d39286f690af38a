package folder

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentos/agentos/knowledge"
)

const suffix = ".md"

var frontMatter = regexp.MustCompile(`(?s)^---[ \t]*\n(|.*?\n)---[ \t]*(\n|$)`)

// A header is a file's front matter. Other keys are ignored.
type header struct {
	Kind      *knowledge.Kind  `json:"kind"`
	Source    *string          `json:"source"`
	Untrusted bool             `json:"untrusted"`
	Updated   *time.Time       `json:"updated"`
	Links     []knowledge.Link `json:"links"`
}

// encode returns an entry's file. Go's quoting is also YAML's.
func encode(e knowledge.Entry) []byte {
	data := fmt.Appendf(nil, "---\nkind: %q\nsource: %q\nuntrusted: %t\nupdated: %s\n",
		e.Kind, e.Source, e.Untrusted, e.Updated.UTC().Format(time.RFC3339Nano))
	if len(e.Links) > 0 {
		data = append(data, "links:\n"...)
	}
	for _, link := range e.Links {
		data = fmt.Appendf(data, "  - {to: %q, relation: %q}\n", link.To, link.Relation)
	}
	return append(append(data, "---\n"...), e.Text...)
}

// decode returns the entry in a file, however an editor saved it. Front matter
// that cannot be read stays in the text, which is then untrusted: it may have said so.
func decode(path string, data []byte, modified time.Time) (knowledge.Entry, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return knowledge.Entry{}, err
	}
	if !strings.HasPrefix(text, "---\n") { // else any CR is the text's own
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	plain := knowledge.Entry{Path: path, Text: text, Kind: knowledge.Semantic, Source: "file " + path + suffix, Updated: modified}
	if match := frontMatter.FindStringSubmatch(text); match != nil {
		var h header
		err := yaml.Unmarshal([]byte(match[1]), &h)
		e := knowledge.Entry{
			Path: path, Text: text[len(match[0]):], Untrusted: h.Untrusted, Links: h.Links,
			Kind: *cmp.Or(h.Kind, &plain.Kind), Source: *cmp.Or(h.Source, &plain.Source), Updated: *cmp.Or(h.Updated, &modified),
		}
		if err == nil && check(e) == nil {
			return e, nil
		}
	}
	plain.Untrusted = strings.HasPrefix(strings.TrimSpace(text), "---")
	return plain, check(plain)
}

func check(e knowledge.Entry) error { return knowledge.Check([]knowledge.Write{{Entry: e}}) }
