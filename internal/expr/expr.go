// Package expr evaluates the CEL in workflows and routing rules, alone or between {{ and }}.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/memo"
)

// maxCost bounds the work of one evaluation.
const maxCost = 10_000_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("input", cel.StringType), cel.Variable("tenant", cel.StringType), cel.Variable("difficulty", cel.DoubleType),
		cel.Variable("vars", cel.MapType(cel.StringType, cel.StringType)), cel.Variable("steps", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("output", cel.DynType), cel.Variable("item", cel.DynType), cel.Variable("index", cel.IntType), cel.Variable("round", cel.IntType),
		cel.Variable("args", cel.DynType), cel.Variable("caller", cel.StringType),
		cel.Variable("body", cel.DynType), cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)),
		cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.Lists(),
	)
})

// Values are the variables of an evaluation, as CEL takes them.
type Values = map[string]any

// Decode returns JSON as a variable's value. Whole numbers are ints, so that ids keep every digit.
func Decode(value jsontext.Value) (decoded any) {
	_ = json.Unmarshal(value, &decoded, wholeNumbers) // no value is null
	return decoded
}

var wholeNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(d *jsontext.Decoder, v *any) error {
	if d.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	number, err := d.ReadValue()
	if n, wrong := strconv.ParseInt(string(number), 10, 64); wrong == nil {
		*v = n
	} else if n, wrong := strconv.ParseUint(string(number), 10, 64); wrong == nil {
		*v = n
	} else if err == nil {
		*v, err = strconv.ParseFloat(string(number), 64)
	}
	return err
}))

// native returns a result as a value that encodes to JSON.
func native(v ref.Val) any {
	switch v := v.(type) {
	case traits.Mapper:
		object := Values{}
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key := keys.Next()
			object[fmt.Sprint(key.Value())] = native(v.Get(key))
		}
		return object
	case traits.Lister:
		var list []any
		for items := v.Iterator(); items.HasNext() == types.True; {
			list = append(list, native(items.Next()))
		}
		return list
	case types.Null:
		return nil
	}
	return v.Value()
}

// An Expr is compiled.
type Expr struct {
	source  string
	tree    *cel.Ast
	program cel.Program
}

// Compile checks an expression's syntax, names and types.
func Compile(source string) (*Expr, error) { return remembered(source) }

var remembered = memo.Of(func(source string) (*Expr, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	return compile(env, source)
})

// CompileOver is [Compile] with other variables, of any type, in place of the usual ones.
func CompileOver(source string, names ...string) (*Expr, error) {
	options := []cel.EnvOption{cel.CrossTypeNumericComparisons(true), ext.Strings(), ext.Lists()}
	for _, name := range names {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}
	return compile(env, source)
}

func compile(env *cel.Env, source string) (*Expr, error) {
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, fmt.Errorf("%s, in `%s`", issues.Errors()[0].Message, strings.TrimSpace(source))
	}
	program, err := env.Program(tree, cel.CostLimit(maxCost))
	return &Expr{strings.TrimSpace(source), tree, program}, err
}

// Paths returns each variable that the expression reads, with the fields that it selects from it.
func (e *Expr) Paths() (paths [][]string) {
	var path func(ast.Expr) []string
	path = func(x ast.Expr) []string {
		switch args := x.AsCall().Args(); {
		case x.Kind() == ast.IdentKind:
			return []string{x.AsIdent()}
		case x.Kind() == ast.SelectKind && path(x.AsSelect().Operand()) != nil:
			return append(path(x.AsSelect().Operand()), x.AsSelect().FieldName())
		case x.AsCall().FunctionName() == "_[_]" && args[1].Kind() == ast.LiteralKind && path(args[0]) != nil:
			return append(path(args[0]), fmt.Sprint(args[1].AsLiteral().Value()))
		}
		return nil
	}
	ast.PreOrderVisit(e.tree.NativeRep().Expr(), ast.NewExprVisitor(func(x ast.Expr) {
		if p := path(x); p != nil {
			paths = append(paths, p)
		}
	}))
	return paths
}

// Only refuses an expression that reads any variable but some.
func (e *Expr) Only(names ...string) error {
	env, _ := environment() // it has compiled this
	for _, path := range e.Paths() {
		declared := slices.ContainsFunc(env.Variables(), func(v *decls.VariableDecl) bool { return v.Name() == path[0] })
		if declared && !slices.Contains(names, path[0]) && !slices.Contains(e.locals(), path[0]) {
			return fmt.Errorf("it can use %s, but not %s", strings.Join(names, ", "), path[0])
		}
	}
	return nil
}

// locals returns the names that macros such as map bind.
func (e *Expr) locals() (names []string) {
	ast.PreOrderVisit(e.tree.NativeRep().Expr(), ast.NewExprVisitor(func(x ast.Expr) {
		if x.Kind() == ast.ComprehensionKind {
			names = append(names, x.AsComprehension().IterVar())
		}
	}))
	return names
}

// JSON evaluates the expression.
func (e *Expr) JSON(values Values) (data jsontext.Value, err error) {
	result, _, err := e.program.Eval(values)
	if err == nil {
		data, err = json.Marshal(native(result), json.Deterministic(true))
	}
	if err != nil {
		return nil, fmt.Errorf("`%s`: %w", e.source, err)
	}
	return data, nil
}

// Holds evaluates a condition. The nil Expr holds.
func (e *Expr) Holds(values Values) (bool, error) {
	if e == nil {
		return true, nil
	}
	data, err := e.JSON(values)
	if err == nil && data.Kind() != 't' && data.Kind() != 'f' {
		err = fmt.Errorf("`%s` is %.80s, not true or false", e.source, data)
	}
	return data.Kind() == 't', err
}

// A Template is text with expressions in it. What they give is never evaluated again.
type Template struct {
	texts []string // one before each expression, and one after the last
	Exprs []*Expr
}

// Parse compiles a template.
func Parse(text string) (t Template, _ error) {
	for {
		before, rest, found := strings.Cut(text, "{{")
		if t.texts = append(t.texts, before); !found {
			return t, nil
		}
		source, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return t, errors.New(`{{ is never closed: write {{ "{{" }} for the marks themselves`)
		}
		e, err := Compile(source)
		if err != nil {
			return t, err
		}
		t.Exprs, text = append(t.Exprs, e), after
	}
}

// JSON fills the template in. One that is a single expression keeps that value's type.
func (t Template) JSON(values Values) (jsontext.Value, error) {
	if len(t.Exprs) == 1 && t.texts[0]+t.texts[1] == "" {
		return t.Exprs[0].JSON(values)
	}
	var text strings.Builder
	for i, e := range t.Exprs {
		value, err := e.JSON(values)
		if err != nil {
			return nil, err
		}
		text.WriteString(t.texts[i] + Text(value))
	}
	return jsontext.AppendQuote(nil, text.String()+t.texts[len(t.Exprs)])
}

// Text returns a string as it is, null as nothing, and any other value as JSON.
func Text(value jsontext.Value) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
