package control

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// variables presents a call to CEL, and parses its arguments only if a rule reads them.
type variables struct {
	Call
	core    []string
	args    map[string]any
	tallied bool
}

func (v *variables) Parent() cel.Activation { return nil }

func (v *variables) ResolveName(name string) (any, bool) {
	switch name {
	case "tool.name":
		return types.String(v.Tool), true
	case "tool.effect":
		return types.String(v.Effect), true
	case "agent":
		return types.String(v.Agent), true
	case "workflow":
		return types.String(v.Workflow), true
	case "caller":
		return types.String(v.Caller), true
	case "tenant":
		return types.String(v.Tenant), true
	case "resource":
		return types.String(v.Resource), true
	case "untrusted":
		return types.Bool(v.Untrusted), true
	case "follow_up":
		return types.Bool(v.FollowUp), true
	case "vars":
		return v.Vars, true
	case "args":
		return v.arguments(), v.args != nil
	case "paths", "core":
		paths, ok := v.paths()
		if !ok {
			return types.NewErr("a path is absolute, leaves the workspace or is not text"), true
		} else if name == "core" {
			return v.inCore() != "", true
		}
		return paths, true
	case "confidence":
		if v.Confidence == nil {
			return types.NewErr("confidence is unknown"), true
		}
		return *v.Confidence, true
	case runVariable:
		v.tallied = true
		return run{total: v.Total}, true
	}
	return nil, false
}

func (v *variables) arguments() map[string]any {
	if v.args == nil && json.Unmarshal(v.Args, &v.args, exactNumbers) != nil {
		v.args = nil
	}
	return v.args
}

// paths returns a commit's files, or a call's arguments "path" and "paths", each in its one spelling.
func (v *variables) paths() (clean []string, ok bool) {
	if v.Tool == "" {
		return v.Paths, true
	}
	var args struct {
		Path  *string  `json:"path"`
		Paths []string `json:"paths"`
	}
	if json.Unmarshal(v.Args, &args, json.MatchCaseInsensitiveNames(true)) != nil {
		return nil, false
	}
	if args.Path != nil {
		args.Paths = append(args.Paths, *args.Path)
	}
	for _, p := range args.Paths {
		if p = path.Clean(strings.ReplaceAll(p, `\`, "/")); path.IsAbs(p) || strings.HasPrefix(p+"/", "../") || strings.HasPrefix(p[1:], ":/") {
			return nil, false
		}
		clean = append(clean, p)
	}
	return clean, true
}

// inCore returns the first path that is in a core module.
func (v *variables) inCore() string {
	paths, _ := v.paths()
	for _, p := range paths {
		if Guards(v.core, p) {
			return p
		}
	}
	return ""
}

// exactNumbers reads numbers as doubles, as CEL does with JSON, except for
// integers such as ids that a double would round.
var exactNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, value *any) error {
	if d.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := d.ReadValue()
	if err != nil {
		return err
	}
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && (n > 1<<53 || n < -1<<53) {
		*value = n
		return nil
	}
	*value, err = strconv.ParseFloat(string(text), 64)
	return err
}))
