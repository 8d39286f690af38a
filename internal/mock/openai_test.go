package mock_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/mock"
)

func TestOpenAIFormatsRefuseBadReasoningFilesAndSchemas(t *testing.T) {
	s := mock.New()
	defer s.Close()
	const chat, responses = "chat/completions", "responses"
	const loose = `{"type":"object","properties":{"a":{"type":"string"}}}`
	for _, c := range []struct{ path, members, want string }{
		{chat, `"messages":[{"role":"assistant","content":"","reasoning_content":"x"}]`, "not what this model wrote"},
		{chat, `"messages":[{"role":"tool","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,"}}]}]`, "illegal in this message"},
		{chat, `"messages":[{"role":"user","content":[{"type":"file","file":{"file_data":"data:application/pdf;base64,"}}]}]`, "needs a filename"},
		{chat, `"tools":[{"function":{"parameters":{"type":"object","properties":{"a":{"type":"array"}}}}}]`, "missing items"},
		{chat, `"tools":[{"function":{"parameters":{"oneOf":[{}]}}}]`, "no union"},
		{chat, `"response_format":{"json_schema":{"name":"a","strict":true,"schema":` + loose + `}}`, "additionalProperties"},
		{responses, `"tools":[{"parameters":` + loose + `}]`, "additionalProperties"},
		{responses, `"max_output_tokens":15`, "at least 16"},
		{responses, `"input":[{"type":"reasoning","id":"rs_1"}]`, "required following item"},
		{responses, `"input":[{"type":"function_call","id":"fc_after_rs_1"}]`, "required reasoning item"},
		{responses, `"input":[{"type":"reasoning","id":"rs_1","summary":[]},{"id":"fc_after_rs_1"}]`, "encrypted content"},
	} {
		body := strings.NewReader(`{"model":"m","stream":true,"store":false,` + c.members + `}`)
		req, _ := http.NewRequest(http.MethodPost, s.URL+"/v1/"+c.path, body)
		req.Header.Set("Authorization", "Bearer "+mock.Key)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if !strings.Contains(string(got), c.want) {
			t.Errorf("%s: got %s, want %q", c.members, got, c.want)
		}
	}
}
