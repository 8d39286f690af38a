package mock

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestGeminiRefuses(t *testing.T) {
	const valid = `{"tools":[{"functionDeclarations":[{"name":"f","parametersJsonSchema":{"type":"object","properties":{"a":{"type":"string"}}}}]}],"contents":[
		{"role":"user","parts":[{"text":"hi"}]},
		{"role":"model","parts":[{"functionCall":{"id":"1","name":"f"},"thoughtSignature":"skip_thought_signature_validator"}]},
		{"role":"user","parts":[{"functionResponse":{"id":"1","name":"f","response":{}}}]}]}`
	req := httptest.NewRequest(http.MethodPost, "/?alt=sse", nil)
	req.SetPathValue("method", "gemini-3.5-flash:streamGenerateContent")
	if _, err := (gemini{}).parse(req, []byte(valid)); err != nil {
		t.Fatal(err)
	}
	for want, edit := range map[string][2]string{
		"missing a thought_signature": {"skip_thought_signature_validator", ""},
		"corrupted":                   {"skip_thought_signature_validator", "Zm9yZWlnbg=="},
		"number of function response": {`"response":{}}}`, `"response":{}}},{"text":"more"}`},
		"name of its call":            {`"name":"f","response"`, `"name":"g","response"`},
		"call id":                     {`"id":"1",`, ""},
		"immediately after a user":    {`"user","parts":[{"text"`, `"model","parts":[{"text"`},
		"one initialized field":       {`"hi"`, `""`},
		"$schema":                     {`"type":"object"`, `"type":"object","$schema":"x"`},
		"items":                       {`"string"`, `"array"`},
		"unknown":                     {`"text"`, `"content"`},
	} {
		_, err := gemini{}.parse(req, []byte(strings.ReplaceAll(valid, edit[0], edit[1])))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
