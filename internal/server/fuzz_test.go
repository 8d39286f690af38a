package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/server/servertest"
)

func FuzzNoMessageIsTheServersFault(f *testing.F) {
	doors := [][2]string{
		{"/v1/runs", `{"name":"instant","input":"Go.","vars":{"a":"b"},"key":"k"}`},
		{"/v1/chat/completions", `{"model":"instant","stream":true,"messages":[{"role":"user","content":[{"type":"text","text":"Go."}]}]}`},
		{"/agui/instant", `{"threadId":"t","runId":"1","tools":[],"messages":[{"id":"m","role":"user","content":[{"type":"text","text":"Go."}]}]}`},
		{"/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"instant","arguments":{"prompt":"Go."}}}`},
		{"/a2a/instant", `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"m","role":"ROLE_USER","parts":[{"text":"Go."}]}}}`},
	}
	for i, door := range doors {
		f.Add(uint8(i), door[1])
	}
	s := servertest.New(f)
	f.Fuzz(func(t *testing.T, i uint8, body string) {
		door := doors[int(i)%len(doors)]
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+door[0], strings.NewReader(body))
		r.Header = http.Header{"Authorization": {"Bearer " + s.Token}, "Content-Type": {"application/json"}, "Accept": {"*/*"}, "A2a-Version": {"1.0"}}
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		if status := response.StatusCode; err != nil || status >= 500 || status >= 400 && (len(reply) == 0 || body == door[1]) {
			t.Fatalf("%s answers %d: %s (%v)", door[0], status, reply, err)
		}
	})
}
