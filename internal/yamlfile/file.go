// Package yamlfile reads the YAML files that people write. It checks one against
// a JSON Schema, and reports each mistake with its file, its line and a hint.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentos/agentos/internal/schema"
)

// MaxSize is the most bytes in a file.
const MaxSize = 4 << 20

// ReadText returns a file as UTF-8 with LF line ends, however it was saved.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", fmt.Errorf("%s: the file is over the limit of %d MiB", path, MaxSize>>20)
	}
	for i, line := range strings.Split(text, "\n") {
		if strings.ContainsRune(line, 0) || strings.ToValidUTF8(line, "") != line {
			return "", fmt.Errorf("%s:%d: this is not UTF-8 text: save the file as UTF-8", path, i+1)
		}
	}
	return text, nil
}

// A File knows on which line each of its values stands.
type File struct {
	path string
	root *node
}

// Read decodes a file that fits a schema into the value that into points at.
func Read[T any](path string, s *schema.Schema, into *T) (*File, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	f, err := decode(path, text, s, into)
	if before, _, found := strings.Cut(text, "\u00a0"); found && err != nil {
		err = fmt.Errorf("%w\n%s:%d: this line has a no-break space, which YAML does not read as a space", err, path, 1+strings.Count(before, "\n"))
	}
	return f, err
}

func decode[T any](path, text string, s *schema.Schema, into *T) (f *File, err error) {
	f = &File{path: path}
	if f.root, err = parse(text); err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	data, err := f.check(s)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, into, json.RejectUnknownMembers(true)); err != nil {
		if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.Err != nil {
			return nil, f.Errorf(slices.Collect(wrong.JSONPointer.Tokens()), "%w", wrong.Err)
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// At returns the path of a value: keys, and positions in lists from 0.
func At(steps ...string) []string { return steps }

// Errorf returns an error about the value at a path, or the nearest one above it.
func (f *File) Errorf(path []string, format string, args ...any) error {
	n, _ := f.root.find(path)
	return f.errorAt(n.line, path, fmt.Errorf(format, args...))
}

func (f *File) errorAt(line int, path []string, err error) error {
	if len(path) == 0 {
		return fmt.Errorf("%s:%d: %w", f.path, line, err)
	}
	var name strings.Builder
	for _, step := range path {
		if _, err := strconv.Atoi(step); err == nil {
			name.WriteString("[" + step + "]")
		} else {
			name.WriteString("." + step)
		}
	}
	return fmt.Errorf("%s:%d: %s: %w", f.path, line, strings.TrimPrefix(name.String(), "."), err)
}

// parse returns errors that start with a line number.
func parse(text string) (*node, error) {
	tokens := lexer.Tokenize(text)
	if err := checkBounds(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, fmt.Errorf("%d: %s (check the indentation, which takes spaces, and quote text that holds : # { or [)",
			syntax.GetToken().Position.Line, syntax.GetMessage())
	} else if err != nil {
		return nil, fmt.Errorf("1: %w", err)
	}
	var root *node
	for _, doc := range file.Docs {
		b := builder{anchors: map[string]*node{}}
		n, err := b.build(doc.Body, 0)
		switch {
		case err != nil:
			return nil, err
		case n.null():
		case root != nil:
			return nil, fmt.Errorf("%d: a second document begins here: remove the --- above", n.line)
		default:
			root = n
		}
	}
	if root == nil {
		return nil, errors.New("1: the file is empty")
	}
	return root, nil
}
