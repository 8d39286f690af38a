package mock

import (
	"net/http"
	"strings"
	"testing"
)

func TestRefusesWhatAnthropicRefuses(t *testing.T) {
	const (
		hi     = `{"type":"text","text":"hi"}`
		result = `{"type":"tool_result","tool_use_id":"a"}`
		use    = `{"type":"tool_use","id":"a","name":"f","input":{}}`
		valid  = `{"model":"claude-sonnet-4-5","stream":true,"max_tokens":2000,"messages":[{"role":"user","content":[` + hi +
			`]},{"role":"assistant","content":[` + use + `]},{"role":"user","content":[` + result + `]}]}`
	)
	for want, change := range map[string][2]string{
		"":                       {"", ""},
		"max_tokens: field":      {`"max_tokens":2000,`, ""},
		"unknown object member":  {`"stream"`, `"seed":1,"stream"`},
		"alternate":              {`"assistant"`, `"user"`},
		`"text" block`:           {`"hi"`, `" "`},
		`"tool_result" block`:    {result, hi + "," + result},
		"has no result":          {result, hi},
		"is illegal":             {`"a"`, `"a.b"`},
		"end with a user":        {`]}]}`, `]},{"role":"assistant","content":[` + hi + `]}]}`},
		"different conversation": {use, `{"type":"thinking","thinking":"","signature":"x"},` + use},
		"start with a thinking":  {`"stream"`, `"thinking":{"type":"enabled","budget_tokens":1024},"stream"`},
		"less than max_tokens":   {`"stream"`, `"thinking":{"type":"enabled","budget_tokens":2000},"stream"`},
		"type.adaptive":          {`"stream"`, `"thinking":{"type":"adaptive"},"stream"`},
		"not supported for this": {`sonnet-4-5"`, `opus-4-7","temperature":0`},
		"top level":              {`"stream"`, `"tools":[{"name":"f","input_schema":{"type":"object","anyOf":[]}}],"stream"`},
	} {
		body := strings.ReplaceAll(valid, change[0], change[1])
		_, err := anthropic{}.parse(&http.Request{Header: http.Header{"Anthropic-Version": {"2023-06-01"}}}, []byte(body))
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
