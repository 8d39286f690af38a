package openai

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/model"
)

type recording struct {
	File        string `json:"file"`
	Wire        string `json:"wire"`
	Status      int    `json:"status"`
	ContentType string `json:"content_type"`
	Expect      struct {
		model.Usage
		Text      string `json:"text"`
		ToolCalls []struct {
			Name      string         `json:"name"`
			Arguments jsontext.Value `json:"arguments"`
		} `json:"tool_calls"`
		FinishReason string          `json:"finish_reason"`
		ErrorKind    model.ErrorKind `json:"error_kind"`
	} `json:"expect"`
}

func recorded(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Shared(t, "recorded"), file))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func canonical(t *testing.T, value jsontext.Value) string {
	t.Helper()
	if err := value.Canonicalize(); err != nil {
		t.Errorf("%s: %v", value, err)
	}
	return string(value)
}

func TestRecordedReplies(t *testing.T) {
	var index []recording
	if err := json.Unmarshal([]byte(recorded(t, "index.json")), &index); err != nil {
		t.Fatal(err)
	}
	seen := 0
	for _, r := range index {
		if r.Wire != "openai-chat" {
			continue
		}
		seen++
		t.Run(filepath.Base(r.File), func(t *testing.T) {
			s := server{status: r.Status, header: http.Header{"Content-Type": {r.ContentType}}, body: recorded(t, r.File)}
			got, want := s.ask(t, local), r.Expect
			equal(t, "error kind", got.kind(), want.ErrorKind)
			equal(t, "text", got.Message.Text, want.Text)
			equal(t, "streamed text", got.text, want.Text)
			if want.ErrorKind == "" {
				equal(t, "cut short", got.Stop == model.Length, want.FinishReason == "length")
			}

			usage := &want.Usage
			if *usage == (model.Usage{}) {
				usage = nil
			}
			equal(t, "usage", got.Usage, usage)

			var gotCalls, wantCalls []string
			for _, c := range got.Message.Calls {
				gotCalls = append(gotCalls, c.Name+canonical(t, c.Args))
			}
			for _, c := range want.ToolCalls {
				wantCalls = append(wantCalls, c.Name+canonical(t, c.Arguments))
			}
			equal(t, "calls", gotCalls, wantCalls)
		})
	}
	if seen < 24 {
		t.Errorf("found %d recordings, want at least 24", seen)
	}
}

func TestRecordedReasoningIsStreamed(t *testing.T) {
	for file, start := range map[string]string{
		"deepseek-reasoning-tool-stream.sse":   "The user",
		"openrouter-reasoning-tool-stream.sse": "The user is asking for",
		"mistral-reasoning-stream.sse":         "The user is asking for 2+2.",
		"ollama-tool.json":                     "The conversation:",
	} {
		got := answer(t, recorded(t, "openai-chat/"+file)).thinking
		if !strings.HasPrefix(got, start) || strings.HasPrefix(got, start+start) {
			t.Errorf("%s: the reasoning is %q, want it to start with %q, once", file, got, start)
		}
	}
}
