package expr_test

import (
	"testing"

	"github.com/agentos/agentos/internal/expr"
)

func TestValuesPassThroughTemplatesUnchanged(t *testing.T) {
	const item = `{"half":0.5,"huge":18446744073709551615,"id":9007199254740993,"list":[1,null,true,[]],"n":3,"text":"{{ input }}"}`
	for template, want := range map[string]string{
		`{{ item }}`:                      item,
		`{{ item.n + 1 }}`:                `4`,
		`{{ item.n > item.half }}`:        `true`,
		`#{{ item.id }} {{ item.text }}`:  `"#9007199254740993 {{ input }}"`,
		`{{ [item.n, {"a": null}] }}`:     `[3,{"a":null}]`,
		`{{ "{{" }}{{ item.list[1] }} }}`: `"{{ }}"`,
	} {
		parsed, err := expr.Parse(template)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := parsed.JSON(expr.Values{"item": expr.Decode([]byte(item))}); string(got) != want {
			t.Errorf("%s gives %s, %v; want %s", template, got, err, want)
		}
	}
}
