package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/agentos/agentos/internal/yamlfile"
)

// An Entry is a server in an mcpServers file. Its variables are written ${NAME}
// or ${NAME:-default}, and are not expanded.
type Entry struct {
	Command      string
	Args         []string
	Env, Headers map[string]string
	URL, Cwd     string
	// Err says why this server cannot be used. The file's others still can.
	Err error
}

// written is an entry as editors write it. Their other fields are ignored.
type written struct {
	Type      string            `json:"type"`
	Command   string            `json:"command"`
	Args      []scalar          `json:"args"`
	Env       map[string]scalar `json:"env"`
	EnvFile   string            `json:"envFile"`
	Headers   map[string]scalar `json:"headers"`
	URL       string            `json:"url"`
	ServerURL string            `json:"serverUrl"`
	Cwd       string            `json:"cwd"`
}

// A scalar is a string, or a number or a boolean as it was spelt.
type scalar string

func (s *scalar) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	token, err := d.ReadToken()
	switch kind := token.Kind(); {
	case err != nil:
		return err
	case kind == '{' || kind == '[':
		return errors.New("not a string")
	case kind != 'n':
		*s = scalar(token.String())
	}
	return nil
}

// ReadServers reads the servers in a file as Claude, Cursor or VS Code write it.
//
// ${env:NAME} becomes ${NAME}, ${input:api-key} becomes ${API_KEY} and ${userHome}
// becomes ${HOME}. ${workspaceFolder} is replaced with the file's folder, or its
// parent if the folder is an editor's.
func ReadServers(path string) (map[string]Entry, error) {
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	tree, err := hujson.Parse([]byte(text + "\n")) // a last comment needs its line end
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	workspace, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if base := filepath.Base(workspace); base == ".vscode" || base == ".cursor" {
		workspace = filepath.Dir(workspace)
	}
	tree.Standardize() // keeps every offset
	line := func(offset int) int { return 1 + strings.Count(text[:min(offset, len(text))], "\n") }

	found := cmp.Or(tree.Find("/mcpServers"), tree.Find("/servers"), tree.Find("/mcp/servers"))
	if found == nil {
		return nil, fmt.Errorf(`%s: there is no "mcpServers" or "servers" in it`, path)
	}
	servers, ok := found.Value.(*hujson.Object)
	if !ok {
		return nil, fmt.Errorf("%s:%d: the servers must be an object, keyed by name", path, line(found.StartOffset))
	}
	plain, entries := tree.Pack(), map[string]Entry{}
	for _, member := range servers.Members {
		name, at := member.Name.Value.(hujson.Literal).String(), member.Value.StartOffset
		var w written
		if err := json.Unmarshal(plain[at:member.Value.EndOffset], &w); err != nil {
			if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
				at, err = at+int(wrong.ByteOffset), fmt.Errorf("%s has the wrong type of value", cmp.Or(strings.TrimPrefix(string(wrong.JSONPointer), "/"), "it"))
			}
			return nil, fmt.Errorf("%s:%d: server %s: %w", path, line(at), name, err)
		}
		if _, twice := entries[name]; twice {
			return nil, fmt.Errorf("%s:%d: server %s is defined twice", path, line(at), name)
		}
		entry := w.entry(workspace)
		if err := w.check(); err != nil {
			entry.Err = fmt.Errorf("%s:%d: server %s: %w", path, line(at), name, err)
		}
		entries[name] = entry
	}
	return entries, nil
}

func (w written) check() error {
	switch {
	case w.Type != "" && w.Type != "stdio" && !strings.HasSuffix(strings.ToLower(w.Type), "http"):
		return fmt.Errorf("the type %q is not supported: use stdio, or the server's streamable HTTP address with the type http", w.Type)
	case (w.Command == "") == (w.URL+w.ServerURL == ""):
		return errors.New("it needs either a command or a url")
	case w.EnvFile != "":
		return errors.New("envFile is not read: name the variables in env")
	}
	return nil
}

var (
	editorVariable = regexp.MustCompile(`\$\{(env:[^}]+|input:[^}]+|userHome|workspaceFolder(Basename)?|pathSeparator|/)\}`)
	notInVariable  = regexp.MustCompile(`\W`)
)

func (w written) entry(workspace string) Entry {
	normal := func(text string) string {
		return editorVariable.ReplaceAllStringFunc(text, func(match string) string {
			switch kind, name, _ := strings.Cut(match[2:len(match)-1], ":"); kind {
			case "env":
				return "${" + name + "}"
			case "input":
				return "${" + strings.ToUpper(notInVariable.ReplaceAllString(name, "_")) + "}"
			case "userHome":
				return "${HOME}"
			case "workspaceFolder":
				return workspace
			case "workspaceFolderBasename":
				return filepath.Base(workspace)
			}
			return string(filepath.Separator)
		})
	}
	each := func(values map[string]scalar) map[string]string {
		if len(values) == 0 {
			return nil
		}
		out := map[string]string{}
		for name, value := range values {
			out[name] = normal(string(value))
		}
		return out
	}
	e := Entry{Command: normal(w.Command), Env: each(w.Env), Headers: each(w.Headers), URL: normal(cmp.Or(w.URL, w.ServerURL)), Cwd: normal(w.Cwd)}
	for _, arg := range w.Args {
		e.Args = append(e.Args, normal(string(arg)))
	}
	return e
}
