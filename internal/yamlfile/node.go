package yamlfile

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// Aliases can multiply a small file, so the tree is bounded as well.
const (
	maxNodes = 1 << 20
	maxBytes = 16 * MaxSize
)

// A node is a JSON value that remembers its line and the order of its keys.
type node struct {
	line     int
	key      string        // within its parent, if that is an object
	kind     jsontext.Kind // '{', '[', '"', or 0 for any other scalar
	text     string        // a scalar, as it was written
	children []*node
}

func (n *node) null() bool { return n.kind == 0 && n.text == "null" }

func (n *node) child(key string) *node {
	if i, err := strconv.Atoi(key); n.kind == '[' && err == nil && i >= 0 && i < len(n.children) {
		return n.children[i]
	}
	if i := slices.IndexFunc(n.children, func(c *node) bool { return c.key == key }); n.kind == '{' && i >= 0 {
		return n.children[i]
	}
	return nil
}

// find returns the node at a path, or the nearest one above it and false.
func (n *node) find(path []string) (*node, bool) {
	for _, key := range path {
		c := n.child(key)
		if c == nil {
			return n, false
		}
		n = c
	}
	return n, true
}

func (n *node) appendJSON(out []byte) []byte {
	switch n.kind {
	case 0:
		return append(out, n.text...)
	case '"':
		return quote(out, n.text)
	}
	out = append(out, byte(n.kind))
	for i, c := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == '{' {
			out = append(quote(out, c.key), ':')
		}
		out = c.appendJSON(out)
	}
	if n.kind == '{' {
		return append(out, '}')
	}
	return append(out, ']')
}

func quote(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // replaces what is not UTF-8
	return out
}

type builder struct {
	anchors      map[string]*node
	nodes, bytes int
}

func (b *builder) build(yaml ast.Node, depth int) (*node, error) {
	if yaml == nil {
		return &node{line: 1, text: "null"}, nil
	}
	n := &node{line: yaml.GetToken().Position.Line, kind: '"', text: yaml.GetToken().Value}
	if b.nodes++; depth > maxDepth {
		return nil, tooDeep(n.line)
	}
	switch v := yaml.(type) {
	case *ast.MappingNode:
		return b.object(n.line, v.Values, depth)
	case *ast.MappingValueNode:
		return b.object(n.line, []*ast.MappingValueNode{v}, depth)
	case *ast.SequenceNode:
		n.kind = '['
		for _, item := range v.Values {
			c, err := b.build(item, depth+1)
			if err != nil {
				return nil, err
			}
			n.children = append(n.children, c)
		}
	case *ast.AnchorNode:
		n, err := b.build(v.Value, depth)
		b.anchors[v.Name.GetToken().Value] = n
		return n, err
	case *ast.AliasNode:
		return b.alias(n.line, v.Value.GetToken().Value)
	case *ast.TagNode:
		return nil, fmt.Errorf("%d: tags such as %s mean nothing here: text that starts with ! needs quotes", n.line, n.text)
	case *ast.StringNode:
		n.text = v.Value
	case *ast.LiteralNode:
		n.text = v.Value.Value
	case *ast.NullNode, *ast.DirectiveNode:
		n.kind, n.text = 0, "null"
	case *ast.BoolNode:
		n.kind, n.text = 0, strconv.FormatBool(v.Value)
	}
	// A number keeps its spelling, so 1.10 can still be read as the text that it
	// may be. One that JSON would not accept, such as 007, is text.
	if v := jsontext.Value(n.text); isPlain(yaml) && v.Kind() == '0' && v.IsValid() {
		n.kind = 0
	}
	return n, nil
}

// isPlain includes text without quotes, since the library takes 1e6, or a long integer, for that.
func isPlain(yaml ast.Node) bool {
	return yaml.Type() == ast.IntegerType || yaml.Type() == ast.FloatType || yaml.Type() == ast.StringType && yaml.GetToken().Type == token.StringType
}

func (b *builder) object(line int, pairs []*ast.MappingValueNode, depth int) (*node, error) {
	n := &node{line: line, kind: '{'}
	var merged []*node
	for _, pair := range pairs {
		c, err := b.build(pair.Value, depth+1)
		switch {
		case err != nil:
			return nil, err
		case !pair.Key.IsMergeKey():
			c.key, c.line = pair.Key.GetToken().Value, pair.Key.GetToken().Position.Line
			n.children = append(n.children, c)
		case c.kind == '[':
			merged = append(merged, c.children...)
		default:
			merged = append(merged, c)
		}
	}
	for _, from := range merged {
		if from.kind != '{' {
			return nil, fmt.Errorf("%d: << merges only keys and values", line)
		}
		for _, c := range from.children {
			if n.child(c.key) == nil {
				n.children = append(n.children, c)
			}
		}
	}
	return n, nil
}

func (b *builder) alias(line int, name string) (*node, error) {
	anchor := b.anchors[name]
	if anchor == nil {
		return nil, fmt.Errorf("%d: *%s names no anchor: quote text that starts with *", line, name)
	}
	n := b.clone(anchor)
	if b.nodes > maxNodes || b.bytes > maxBytes {
		return nil, fmt.Errorf("%d: aliases make the file too large: the limit is %d values, or %d MiB", line, maxNodes, maxBytes>>20)
	}
	return n, nil
}

func (b *builder) clone(n *node) *node {
	b.nodes++
	b.bytes += len(n.key) + len(n.text)
	c := *n
	c.children = make([]*node, len(n.children))
	for i, child := range n.children {
		c.children[i] = b.clone(child)
	}
	return &c
}
