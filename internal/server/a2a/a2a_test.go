package a2a_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/servertest"
)

// serve returns a server with an instant agent, and a function that posts to that.
func serve(t testing.TB) (api.Client, func(version, body string) string) {
	site := servertest.New(t)
	return site.Client, func(version, body string) string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, site.URL+"/a2a/instant", strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer " + site.Token}, "A2a-Version": {version}}
		reply, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body) // a cut one fails its check
		return string(text)
	}
}

func call(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

func message(id int, parts string) string {
	return fmt.Sprintf(`{"message":{"messageId":"%d","role":"ROLE_USER","parts":[%s]}}`, id, parts)
}

func TestAMalformedCallGetsTheProtocolsErrorAndStartsNothing(t *testing.T) {
	c, post := serve(t)
	sound := message(1, `{"text":"Go."}`)
	for body, code := range map[string]int{
		`{`:                                -32700,
		`{"id":1,"method":"GetTask"}`:      -32600,
		call("message/send", sound):        -32601,
		call("SendMessage", "null"):        -32602,
		call("SendStreamingMessage", "{}"): -32602,
		call("GetTask", "{}"):              -32602,
		call("GetTask", `{"id":"-"}`):      -32001,

		call("ListTasks", `{"pageSize":101}`):                                                      -32602,
		call("SendMessage", message(1, "null")):                                                    -32602,
		call("SendMessage", message(1, `{"raw":"AAAA"}`)):                                          -32602,
		call("SendMessage", message(1, `{"url":"`+c.URL+`"}`)):                                     -32005,
		call("SendMessage", `{"configuration":{"historyLength":-1},`+sound[1:]):                    -32602,
		call("SendMessage", `{"configuration":{"taskPushNotificationConfig":{}},`+sound[1:]):       -32602,
		call("SendMessage", strings.Replace(sound, `"role"`, `"metadata":{"vars":[1]},"role"`, 1)): -32602,
	} {
		if got := post("1.0", body); !strings.Contains(got, fmt.Sprint(`"code":`, code)) {
			t.Errorf("%s: want %d, got %s", body, code, got)
		}
	}
	if got := post("10.0", call("SendMessage", sound)); !strings.Contains(got, `"id":1,"error":{"code":-32009`) {
		t.Errorf("another version got %s", got)
	}
	if page, err := api.Runs.Call(t.Context(), c, api.Search{}); err != nil || len(page.Runs) > 0 {
		t.Errorf("they started %d runs: %v", len(page.Runs), err)
	}
	if got := post("1.0", call("SendMessage", sound)); !strings.Contains(got, "Done.") {
		t.Errorf("a sound message got %s", got)
	}
}

func TestAListCountsAllItsPages(t *testing.T) {
	c, post := serve(t)
	for i := range 3 {
		post("1.0", call("SendMessage", message(i, `{"text":"Go."}`)))
	}
	page, err := api.Runs.Call(t.Context(), c, api.Search{Limit: 1, Brief: true, Count: true})
	if err != nil || page.Total != 3 || strings.Contains(page.Runs[0].Text(), "Done.") {
		t.Fatalf("got %+v and %v", page, err)
	}
	for _, params := range []string{`"pageSize":1`, `"pageToken":"` + page.Next + `"`, `"pageSize":1,"status":"TASK_STATE_COMPLETED"`} {
		for _, artifacts := range []bool{false, true} {
			got := post("1.0", call("ListTasks", fmt.Sprintf(`{%s,"includeArtifacts":%t}`, params, artifacts)))
			if !strings.Contains(got, `"totalSize":3`) || strings.Contains(got, "Done.") != artifacts {
				t.Errorf("%s, with artifacts %t: %s", params, artifacts, got)
			}
		}
	}
}

func BenchmarkOverhead(b *testing.B) {
	b.Run("a2a", func(b *testing.B) {
		_, post := serve(b)
		for i := 0; b.Loop(); i++ {
			if got := post("1.0", call("SendStreamingMessage", message(i, `{"text":"Go."}`))); !strings.Contains(got, "Done.") {
				b.Fatal(got)
			}
		}
	})
	b.Run("http", servertest.Plain)
}
