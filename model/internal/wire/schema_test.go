package wire

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/agentos/agentos/model"
)

// quoted lets JSON be written with single quotes.
func quoted(s string) []byte { return []byte(strings.ReplaceAll(s, "'", `"`)) }

const ordinarySchema = `{'type':'object','description':'d','properties':{'z':{'type':['string','null'],'description':'last'},` +
	`'not':{'default':{'$ref':'#'}},'a':{'type':'array','items':{'enum':[1,2]},'maxItems':3}},'required':['z'],'additionalProperties':false}`

func TestToolsAdaptsSchemas(t *testing.T) {
	for in, want := range map[string]string{
		ordinarySchema: ordinarySchema,
		``:             `{'type':'object','properties':{}}`,
		`{'$schema':'x','type':['object','null'],'properties':{'a':{'type':'array'},'b':true,'c':{'type':'any','required':true}}}`:                                               `{'type':'object','properties':{'a':{'type':'array','items':{}},'b':{},'c':{}}}`,
		`{'properties':{'a':{'$ref':'#/$defs/a~1b','description':'mine'}},'$defs':{'a/b':{'type':'number','description':'its'}}}`:                                                `{'properties':{'a':{'type':'number','description':'mine'}},'type':'object'}`,
		`{'type':'object','properties':{'next':{'$ref':'#'},'far':{'$ref':'other.json'}}}`:                                                                                       `{'type':'object','properties':{'next':{'type':'object'},'far':{}}}`,
		`{'oneOf':[{'properties':{'k':{'const':1},'a':{'type':'string'}},'required':['k','a']},{'properties':{'k':{'const':2}},'required':['k'],'additionalProperties':false}]}`: `{'properties':{'k':{'anyOf':[{'const':1},{'const':2}]},'a':{'type':'string'}},'required':['k'],'type':'object'}`,
		`{'type':'object','properties':{'a b':{'type':'string'}},'required':['a b'],'additionalProperties':false}`:                                                               `{'type':'object','properties':{},'required':[],'description':'Also takes the required property \'a b\': {\'type\':\'string\'}'}`,
	} {
		got, warnings := Tools([]model.Tool{{Name: "t", Input: quoted(in)}})
		if len(got) != 1 || !bytes.Equal(got[0].Input, quoted(want)) {
			t.Errorf("%s\n got %s %v\nwant %s", in, got, warnings, quoted(want))
		}
	}
}

func TestToolsLeavesOutWhatItCannotAdapt(t *testing.T) {
	for _, in := range []string{`{`, `false`, `{'a':1,'a':2}`, `{'type':'string'}`, `{'anyOf':[{'type':'array'}]}`, `{'title':'` + strings.Repeat("x", maxSchema) + `'}`} {
		got, warnings := Tools([]model.Tool{{Name: "awkward", Input: quoted(in)}, {Name: "fine"}})
		if len(got) != 1 || got[0].Name != "fine" || len(warnings) != 1 || !strings.Contains(warnings[0], "awkward") {
			t.Errorf("%.40s gave %d tools and %q", in, len(got), warnings)
		}
	}
}

func TestReferencesCannotBlowUp(t *testing.T) {
	in := `{'properties':{'a':{'$ref':'#/$defs/0'}},'$defs':{'end':{}`
	for i := range 60 {
		in += fmt.Sprintf(`,'%d':{'properties':{'a':{'$ref':'#/$defs/%[2]d'},'b':{'$ref':'#/$defs/%[2]d'},'c':{'$ref':'#/$defs/%[2]d'}}}`, i, i+1)
	}
	if out, err := adapt(quoted(in + "}}")); err != nil || len(out) > 2*maxInlined {
		t.Errorf("got %d bytes, %v", len(out), err)
	}
}

func randomSchema(r *rand.Rand, depth int) string {
	forms := []string{
		[]string{`'type':'object'`, `'type':['array','integer']`}[r.IntN(2)], `'required':['a']`, `'additionalProperties':false`, `'const':1`,
		`'properties':{'a':S,'b':{'$ref':'#'}}`, `'patternProperties':{'^b':S}`, `'items':S`, `'prefixItems':[S]`,
		`'oneOf':[S,S]`, `'anyOf':[S,S]`, `'allOf':[S,S]`, `'not':S`, `'$ref':'#/$defs/d'`,
	}
	if depth == 0 {
		forms = forms[:4]
	}
	var members []string
	for _, i := range r.Perm(len(forms))[:r.IntN(4)] {
		members = append(members, forms[i])
	}
	parts := strings.Split(strings.Join(members, ","), "S")
	for i := range len(parts) - 1 {
		parts[i] += randomSchema(r, depth-1)
	}
	return "{" + strings.Join(parts, "") + "}"
}

func TestToolsOnlyLoosens(t *testing.T) {
	compile := func(schema []byte) *jsonschema.Schema {
		doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
		c := jsonschema.NewCompiler()
		if err != nil || c.AddResource("urn:s", doc) != nil {
			t.Fatalf("%s: %v", schema, err)
		}
		return c.MustCompile("urn:s")
	}
	r, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 1500 {
		definition := strings.ReplaceAll(randomSchema(r, 2), `'$ref':'#/$defs/d'`, `'title':'t'`)
		in := quoted(strings.Replace(`{'$defs':{'d':`+definition+`},`+randomSchema(r, 3)[1:], ",}", "}", 1))
		out, err := adapt(in)
		original, adapted := compile(in), compile([]byte("false"))
		if err == nil {
			adapted = compile(out)
		}
		for _, args := range []string{`{}`, `{'a':1}`, `{'a':'s','b':1}`, `{'a':[1,'s']}`, `{'a':[{},1]}`, `{'b':{'a':1}}`, `{'a':{'a':1,'b':{}},'c':1}`} {
			value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(quoted(args)))
			if original.Validate(value) != nil {
				continue
			}
			if accepted++; adapted.Validate(value) != nil {
				t.Fatalf("%s fits\n%s but not\n%s %v", args, in, out, err)
			}
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d arguments fitted their schemas", accepted)
	}
}

func TestStrict(t *testing.T) {
	const closed = `{'type':'object','properties':{'a':%s},'required':['a'],'additionalProperties':false%s}`
	with := func(property string) string { return fmt.Sprintf(closed, property, "") }
	for schema, want := range map[string]bool{
		with(`{'type':['string','null'],'description':'d'}`):                                           true,
		with(`{'type':'array','items':{'anyOf':[{'type':'string','enum':['x']},{'type':'null'}]}}`):    true,
		fmt.Sprintf(closed, `{'$ref':'#/$defs/n'}`, `,'$defs':{'n':{'type':'number'}}`):                true,
		fmt.Sprintf(closed, `{'$ref':'#/$defs/n'}`, `,'$defs':{'n':`+with(`{'$ref':'#/$defs/n'}`)+`}`): false,
		with(`{'$ref':'#'}`): false, with(`{'type':'integer','minimum':1}`): false, with(`{'type':'array'}`): false,
		with(`{'type':'object'}`): false, with(`{}`): false, with(`{'type':'string','format':'uri'}`): false,
		`{'type':'object','properties':{'a':{'type':'string'}},'additionalProperties':false}`: false,
		`{'type':'string'}`: false, `true`: false, ``: false,
	} {
		if Strict(quoted(schema)) != want {
			t.Errorf("Strict(%s) is not %v", schema, want)
		}
	}
}

func BenchmarkAdaptOrdinarySchema(b *testing.B) {
	tools := []model.Tool{{Name: "t", Input: quoted(ordinarySchema)}}
	for b.Loop() {
		Tools(tools)
	}
}
