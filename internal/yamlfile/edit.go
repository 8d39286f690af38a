package yamlfile

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// maxParsed is how many bytes one [Set] parses in its search.
const maxParsed = 4 * MaxSize

// JSON returns what some YAML means, with its keys in their order.
func JSON(text string) (jsontext.Value, error) {
	root, err := parse(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
	if err != nil {
		return nil, fmt.Errorf("line %w", err)
	}
	return root.appendJSON(nil), nil
}

// set is [Set] for UTF-8 with LF line ends. It tries the places where the old value may end,
// and takes the first splice that parses to exactly what is wanted.
func set(text string, path []string, value jsontext.Value) (string, error) {
	if rest, ok := strings.CutPrefix(text, "\ufeff"); ok {
		text, err := set(rest, path, value)
		return "\ufeff" + text, err
	}
	root, err := parse(text)
	if err != nil {
		return "", fmt.Errorf("line %w", err)
	}
	leaf, err := parse(string(value))
	if err != nil {
		return "", fmt.Errorf("the value of %s cannot be read: %w", strings.Join(path, "."), err)
	}
	s := root.graft(path, leaf)
	want, remarks, parsed := root.appendJSON(nil), comments(text), 0
	for candidate := range s.candidates(text) {
		if got, err := JSON(candidate); err == nil && bytes.Equal(got, want) && slices.Equal(comments(candidate), remarks) {
			return candidate, nil
		} else if parsed += len(candidate); parsed > maxParsed {
			break
		}
	}
	return "", fmt.Errorf("%s cannot be set without losing a comment, or changing what an anchor shares", strings.Join(path, "."))
}

func comments(text string) (all []string) {
	for _, t := range lexer.Tokenize(text) {
		if t.Type == token.CommentType {
			all = append(all, t.Value)
		}
	}
	return all
}

// A splice writes a node at a key of the text: as its value, or as a new entry after it.
type splice struct {
	key   string
	line  int
	node  *node
	added bool
}

// graft puts a leaf into the tree, and returns how the text can follow.
func (n *node) graft(path []string, leaf *node) (s splice) {
	for i, key := range path {
		c := n.child(key)
		if c == nil && n.kind != '[' && n.kind != '{' {
			n.kind = '{'
		}
		if c != nil && n.kind == '{' {
			s = splice{key: key, line: c.line, node: c}
		} else if c == nil {
			c = &node{key: key}
			if last := len(n.children) - 1; n.kind == '{' && last >= 0 {
				s = splice{key: n.children[last].key, line: n.children[last].line, node: c, added: true}
			} else if n.kind == '[' && key != strconv.Itoa(last+1) {
				return splice{}
			}
			n.children = append(n.children, c)
		}
		if n = c; i == len(path)-1 {
			n.kind, n.text, n.children = leaf.kind, leaf.text, leaf.children
		}
	}
	return s
}

// candidates yields the texts that the splice may mean, from the smallest change.
func (s splice) candidates(text string) func(func(string) bool) {
	return func(yield func(string) bool) {
		lines := strings.SplitAfter(text, "\n")
		if s.node == nil || s.line > len(lines) {
			return
		}
		line, from := lines[s.line-1], len(strings.Join(lines[:s.line-1], ""))
		indent := strings.Repeat(" ", len(line)-len(strings.TrimLeft(line, " -")))
		forms := s.node.spellings(indent + "  ")
		for end := from; end <= len(text); end++ {
			rest := text[end:]
			endsLine := rest == "" || rest[0] == '\n'
			if !endsLine && !strings.ContainsAny(rest[:1], ",}") && (rest[0] != ' ' || !strings.HasPrefix(strings.TrimLeft(rest, " "), "#")) {
				continue
			}
			for _, head := range s.heads(text[:end], from, len(line), indent, endsLine) {
				for _, form := range forms {
					if !yield(head + " " + form + rest) {
						return
					}
				}
			}
		}
	}
}

// heads returns what may come before the new value, given the text up to where the old one ends.
func (s splice) heads(text string, from, width int, indent string, endsLine bool) (heads []string) {
	if s.added && endsLine {
		return []string{text + "\n" + indent + s.node.key + ":"}
	} else if s.added {
		return []string{text + ", " + s.node.key + ":"}
	}
	for i := from; i < min(from+width, len(text)); i++ {
		if text[i] == ':' && strings.HasSuffix(strings.TrimRight(text[from:i], `"' `), s.key) {
			heads = append(heads, text[:i+1])
		}
	}
	return heads
}

// spellings returns ways to write a node, from the most readable. The last is always right.
func (n *node) spellings(indent string) (forms []string) {
	exact := n.appendJSON(nil)
	var ordered any
	if body, ended := strings.CutSuffix(n.text, "\n"); n.kind == '"' && strings.Contains(n.text, "\n") {
		header := "|-"
		if ended {
			header = "|"
		}
		for line := range strings.SplitSeq(body, "\n") {
			if header += "\n"; line != "" {
				header += indent + line
			}
		}
		forms = append(forms, header)
	} else if yaml.UnmarshalWithOptions(exact, &ordered, yaml.UseOrderedMap()) == nil {
		flow, _ := yaml.MarshalWithOptions(ordered, yaml.Flow(true)) // a wrong form is not chosen
		forms = append(forms, strings.TrimSpace(string(flow)))
	}
	return append(forms, string(exact))
}
