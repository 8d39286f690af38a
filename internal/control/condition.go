package control

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/ext"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("tool.name", cel.StringType),
		cel.Variable("tool.effect", cel.StringType),
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("agent", cel.StringType),
		cel.Variable("tenant", cel.StringType),
		cel.Variable("vars", cel.MapType(cel.StringType, cel.StringType)),
		cel.CrossTypeNumericComparisons(true),
		ext.Strings(),
	)
})

// A Condition is a compiled CEL expression about a [Call].
type Condition struct {
	tree    *cel.Ast
	program cel.Program
}

// CompileCondition checks an expression's syntax, names and types.
func CompileCondition(source string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s, at column %d of `%s` (a rule can use tool.name, tool.effect, args, agent, tenant and vars)",
			first.Message, first.Location.Column()+1, source)
	}
	if t := tree.OutputType(); t != cel.BoolType && t != cel.DynType {
		return nil, fmt.Errorf("`%s` is a %s, not true or false", source, t)
	}
	program, err := env.Program(tree, cel.EvalOptions(cel.OptOptimize))
	return &Condition{tree, program}, err
}

// Literals returns the strings that the condition compares a variable with.
// A misspelt one would make a rule that never matches.
func (c *Condition) Literals(variable string) []string {
	var found []string
	ast.PreOrderVisit(c.tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		op := e.AsCall().FunctionName()
		if op != operators.Equals && op != operators.NotEquals && op != operators.In {
			return
		}
		sides := e.AsCall().Args()
		for i, side := range sides {
			if side.AsIdent() != variable {
				continue
			}
			other := sides[1-i]
			for _, value := range append([]ast.Expr{other}, other.AsList().Elements()...) {
				if value.Kind() != ast.LiteralKind {
					continue
				}
				if text, ok := value.AsLiteral().Value().(string); ok {
					found = append(found, text)
				}
			}
		}
	}))
	return found
}

func (c *Condition) matches(vars *variables) (bool, error) {
	value, _, err := c.program.Eval(vars)
	if err != nil {
		return false, err
	}
	matches, ok := value.Value().(bool)
	if !ok {
		return false, errors.New("it is not true or false")
	}
	return matches, nil
}

// variables presents a call to CEL, and parses its arguments only if a rule reads them.
type variables struct {
	Call
	args map[string]any
}

func (v *variables) Parent() cel.Activation { return nil }

func (v *variables) ResolveName(name string) (any, bool) {
	switch name {
	case "tool.name":
		return v.Tool, true
	case "tool.effect":
		return string(v.Effect), true
	case "agent":
		return v.Agent, true
	case "tenant":
		return v.Tenant, true
	case "vars":
		return v.Vars, true
	case "args":
		if v.args == nil && json.Unmarshal(v.Args, &v.args, exactNumbers) != nil {
			v.args = nil
		}
		return v.args, v.args != nil
	}
	return nil, false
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
