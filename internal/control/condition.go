package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("vars", cel.MapType(cel.StringType, cel.StringType)),
		cel.Variable("paths", cel.ListType(cel.StringType)),
		cel.Variable("core", cel.BoolType), cel.Variable("untrusted", cel.BoolType), cel.Variable("confidence", cel.DoubleType),
		cel.Variable("follow_up", cel.BoolType), cel.Variable(runVariable, cel.DynType),
		cel.Macros(cel.GlobalMacro("total", 1, expandTotal), cel.GlobalMacro("total", 2, expandTotal)),
		cel.Function("total", cel.Overload("total_of_run", []*cel.Type{cel.DynType, cel.StringType, cel.StringType}, cel.DoubleType,
			cel.FunctionBinding(func(args ...ref.Val) ref.Val {
				return types.Double(args[0].(run).total(string(args[1].(types.String)), string(args[2].(types.String))))
			}))),
		cel.CrossTypeNumericComparisons(true), ext.Strings(),
	}
	for _, name := range []string{"tool.name", "tool.effect", "agent", "workflow", "caller", "tenant", "resource"} {
		options = append(options, cel.Variable(name, cel.StringType))
	}
	return cel.NewEnv(options...)
})

// A CEL function cannot see variables, so total(…) becomes total(@run, …). No rule can spell that name.
const runVariable = "@run"

type run struct {
	types.Null
	total func(tool, field string) float64
}

func expandTotal(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
	return f.NewCall("total", f.NewIdent(runVariable), args[0], append(args, f.NewLiteral(types.String("")))[1]), nil
}

// A Condition is a compiled CEL expression about a [Call].
type Condition struct {
	tree    *cel.Ast
	program cel.Program
	tool    string // the only one that it can match, if it says so plainly
	totals  bool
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
		return nil, fmt.Errorf("%s, at column %d of `%s` (a rule can use tool.name, tool.effect, args, resource, paths, core, "+
			"agent, workflow, caller, tenant, vars, confidence, untrusted, follow_up and total())",
			first.Message, first.Location.Column()+1, source)
	}
	if t := tree.OutputType(); t != cel.BoolType && t != cel.DynType {
		return nil, fmt.Errorf("`%s` is a %s, not true or false", source, t)
	}
	program, err := env.Program(tree, cel.EvalOptions(cel.OptOptimize))
	c := &Condition{tree: tree, program: program, tool: onlyTool(tree.NativeRep().Expr())}
	c.totals = len(c.Totals()) > 0
	return c, err
}

// onlyTool returns x for a condition such as `tool.name == "x" && …`, which is
// false for any other tool, whatever the rest of it comes to.
func onlyTool(e ast.Expr) string {
	switch call := e.AsCall(); call.FunctionName() {
	case operators.LogicalAnd:
		return cmp.Or(onlyTool(call.Args()[0]), onlyTool(call.Args()[1]))
	case operators.Equals:
		if call.Args()[0].AsIdent() == "tool.name" {
			return stringOf(call.Args()[1])
		}
	}
	return ""
}

func stringOf(e ast.Expr) string {
	text, _ := e.AsLiteral().(types.String)
	return string(text)
}

// Totals returns the tool and the field of each use of total(), where they are written out.
func (c *Condition) Totals() (uses [][2]string) {
	ast.PreOrderVisit(c.tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if call := e.AsCall(); call.FunctionName() == "total" {
			uses = append(uses, [2]string{stringOf(call.Args()[1]), stringOf(call.Args()[2])})
		}
	}))
	return uses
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
				found = append(found, stringOf(value))
			}
		}
	}))
	return slices.DeleteFunc(found, func(text string) bool { return text == "" })
}

func (c *Condition) matches(vars *variables) (bool, error) {
	if c.tool != "" && c.tool != vars.Tool {
		return false, nil
	}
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
