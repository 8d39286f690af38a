package eval

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/expr"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// This file turns what a run recorded into the parts of a case.

const (
	// unrecorded is the result of a call that a person did not let run.
	unrecorded = "ok"
	// maxTurns is how many earlier turns of a thread a case keeps.
	maxTurns = 50
)

// readsFiles are the tools that have no fallback, since another file is better read than made up.
var readsFiles = []string{"read_file", "list_files", "search_files"}

// history returns the inputs and answers of the turns before a run.
func history(ctx context.Context, rt *agentos.Runtime, t *Trace) (said []Said, err error) {
	for range maxTurns {
		if t.created.Follows == "" {
			break
		}
		if t, err = ReadTrace(ctx, rt, t.created.Follows); err != nil {
			return nil, err
		}
		turn := []Said{{model.User, t.Input}, {model.Assistant, t.Said}}
		said = append(slices.DeleteFunc(turn, func(s Said) bool { return s.Text == "" }), said...)
	}
	return append(spoken(t.created), said...), nil
}

// stubs returns a run's results in order, and then each tool's latest as its fallback for other
// arguments. The tools that only touch the stage or the run's own state get none, and so really run.
func stubs(ctx context.Context, rt *agentos.Runtime, t *Trace) (recorded []journal.Stub, _ error) {
	var fallbacks []journal.Stub
	definitions := map[string]journal.Definition{}
	for _, call := range t.Calls {
		hash := call.task.Definition
		if _, known := definitions[hash]; !known {
			def, err := journal.ReadDefinition(ctx, rt.Store(), hash)
			if definitions[hash] = def; err != nil {
				return nil, err
			}
		}
		stub, ok := call.stub(definitions[hash])
		if !ok || t.yielding[call.Tool] { // its stub would hide the calls that it makes
			continue
		}
		if call.blob != "" {
			whole, err := rt.Store().Blob(ctx, call.blob)
			if stub.Output = string(whole); err != nil {
				return nil, err
			}
		}
		if recorded = append(recorded, stub); stub.Args != nil && !slices.Contains(readsFiles, stub.Tool) {
			stub.Args = nil
			fallbacks = append(slices.DeleteFunc(fallbacks, func(s journal.Stub) bool { return s.Tool == stub.Tool }), stub)
		}
	}
	return append(recorded, fallbacks...), nil
}

func (call Call) stub(def journal.Definition) (_ journal.Stub, ok bool) {
	stub := journal.Stub{Tool: call.Tool, Args: call.Args, Output: call.Result, Failed: call.Outcome == journal.Errored}
	ran := call.Outcome == journal.OK || call.Outcome == journal.Errored
	if !ran {
		stub.Output = unrecorded
	}
	if child := call.task.Child; child != nil && child.Address != "" {
		stub.Tool, stub.Args = child.Step, nil
		return stub, true
	}
	i := slices.IndexFunc(def.Tools, func(c tool.Contract) bool { return c.Name == call.Tool })
	if i < 0 || call.Outcome.Malformed() || call.Outcome == journal.Denied {
		return stub, false
	}
	c := def.Tools[i]
	if len(c.Bind) > 0 { // a stub is matched after binding, so these go by their order
		stub.Args = nil
	}
	staged := c.Confined || def.Stage != nil && slices.Contains(readsFiles, c.Name)
	return stub, call.asked || !staged && (c.Effect != tool.Read || ran && !c.Native)
}

// yaml returns the case with a line for each key and each item. All text is quoted, so none can be misread.
func (c Case) yaml() string {
	var text strings.Builder
	d := jsontext.NewDecoder(bytes.NewBufferString(oneLine(c)))
	for _, _ = d.ReadToken(); d.PeekKind() == '"'; { // it is our own JSON
		key, _ := d.ReadToken()
		text.WriteString(key.String() + ":")
		value, _ := d.ReadValue()
		var items []jsontext.Value
		if json.Unmarshal(value, &items) != nil {
			fmt.Fprintf(&text, " %s", value)
		}
		for _, item := range items {
			text.WriteString(yamlItem(item))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func yamlItem(object jsontext.Value) (text string) {
	d, lead := jsontext.NewDecoder(bytes.NewBuffer(object)), "\n  - "
	for _, _ = d.ReadToken(); d.PeekKind() == '"'; lead = "\n    " {
		key, _ := d.ReadToken()
		text += lead + key.String() + ": "
		value, _ := d.ReadValue()
		if plain := expr.Text(value); value.Kind() == '"' && strings.Contains(plain, `"`) && !strings.ContainsFunc(plain, func(r rune) bool { return !strconv.IsPrint(r) }) {
			text += "'" + strings.ReplaceAll(plain, "'", "''") + "'" // CEL and JSON read better without escapes
		} else {
			text += bareExponent.ReplaceAllStringFunc(string(value), withPoint)
		}
	}
	return text
}

// bareExponent finds the mantissas in JSON, and passes over its strings. YAML reads 1e9 as text, and 1.0e9 as a number.
var bareExponent = regexp.MustCompile(`"(\\.|[^"\\])*"|[\d.]+[eE]`)

func withPoint(found string) string {
	if strings.ContainsAny(found, `".`) {
		return found
	}
	return found[:len(found)-1] + ".0e"
}
