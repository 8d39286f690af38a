package mock_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/mock"
)

func TestRefusesWhatOpenAIRefuses(t *testing.T) {
	s := mock.New(mock.Reply{Text: "Fine."})
	defer s.Close()
	const call = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]}`
	const result = `{"role":"tool","tool_call_id":"a","content":""}`
	const pair = call + "," + result
	for _, c := range []struct{ key, messages, want string }{
		{"wrong", pair, "Incorrect API key"},
		{mock.Key, call, "has no result"},
		{mock.Key, call + `,{"role":"user","content":""},` + result, "has no result"},
		{mock.Key, pair + "," + result, "answers no open call"},
		{mock.Key, pair + "," + pair, "illegal or repeated"},
		{mock.Key, strings.ReplaceAll(pair, `"a"`, `""`), "illegal or repeated"},
		{mock.Key, strings.ReplaceAll(pair, `"f"`, `"a.b"`), "is illegal"},
		{mock.Key, strings.ReplaceAll(pair, `{}`, `{`), "not JSON"},
		{mock.Key, pair, "Fine."},
		{mock.Key, pair, "no reply left"},
	} {
		body := strings.NewReader(`{"model":"m","stream":true,"messages":[` + c.messages + `]}`)
		req, _ := http.NewRequest(http.MethodPost, s.URL+"/v1/chat/completions", body)
		req.Header.Set("Authorization", "Bearer "+c.key)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if !strings.Contains(string(got), c.want) {
			t.Errorf("%s: got %s, want %q", c.messages, got, c.want)
		}
	}
}
