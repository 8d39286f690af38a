package tool

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"
)

// userTypes gives users' types the meaning that they have in encoding/json. But
// names match exactly, so a function reads the same arguments as the policy did.
var userTypes = json.JoinOptions(jsonv1.DefaultOptionsV1(),
	json.MatchCaseInsensitiveNames(false), jsontext.EscapeForHTML(false))

// Func makes a tool from a Go function.
//
// In must be a struct. The schema comes from its fields: a `json` tag names one,
// omitempty or omitzero makes it optional, and a `jsonschema` tag describes it.
// A string or a [Result] goes to the model as it is, and any other as JSON.
//
// Func panics if In has no JSON Schema.
func Func[In, Out any](name, description string, effect Effect, fn func(context.Context, In) (Out, error)) Tool {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(fmt.Errorf("tool %s: %w", name, err))
	}
	input, err := json.Marshal(schema)
	if err != nil {
		panic(fmt.Errorf("tool %s: %w", name, err))
	}
	return Tool{
		Contract: Contract{Name: name, Description: description, Input: input, Effect: effect},
		Run: func(ctx context.Context, call Call) (Result, error) {
			out, err := invoke(ctx, call, fn)
			if err != nil {
				return Result{}, err
			}
			switch out := any(out).(type) {
			case string:
				return Result{Text: out}, nil
			case Result:
				return out, nil
			}
			text, err := json.Marshal(out, userTypes)
			if err != nil {
				// The call has taken effect, so this must not read as its failure.
				return Result{Text: fmt.Sprintf("The call succeeded, but its result is not JSON: %v", err)}, nil
			}
			return Result{Text: string(text)}, nil
		},
	}
}

// ProbeFunc makes a [Tool.Probe] from a function of the call's arguments.
func ProbeFunc[In any](fn func(context.Context, In) (happened bool, err error)) func(context.Context, Call) (bool, error) {
	return func(ctx context.Context, call Call) (bool, error) { return invoke(ctx, call, fn) }
}

// Current returns the call that a function given to [Func] or [ProbeFunc] is
// serving. Pass its Key to any service that accepts an idempotency key.
func Current(ctx context.Context) Call {
	call, _ := ctx.Value(currentKey{}).(Call)
	return call
}

type currentKey struct{}

func invoke[In, Out any](ctx context.Context, call Call, fn func(context.Context, In) (Out, error)) (Out, error) {
	var in In
	if err := json.Unmarshal(call.Args, &in, userTypes); err != nil {
		var none Out
		return none, fmt.Errorf("invalid arguments: %w", err)
	}
	return fn(context.WithValue(ctx, currentKey{}, call), in)
}
