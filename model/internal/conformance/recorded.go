package conformance

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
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
		Text  string `json:"text"`
		Calls []struct {
			Name string         `json:"name"`
			Args jsontext.Value `json:"arguments"`
		} `json:"tool_calls"`
		Finish string          `json:"finish_reason"`
		Kind   model.ErrorKind `json:"error_kind"`
	} `json:"expect"`
}

// Recording returns one of the recorded replies of real providers.
func Recording(t testing.TB, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Shared(t, "recorded"), file))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Recorded checks a driver against each recording of its wire format, of which there must be so many.
func Recorded(t *testing.T, wire string, count int, driver Driver) {
	var all []recording
	if err := json.Unmarshal(Recording(t, "index.json"), &all); err != nil {
		t.Fatal(err)
	}
	if all = slices.DeleteFunc(all, func(r recording) bool { return r.Wire != wire }); len(all) < count {
		t.Errorf("found %d recordings, not %d", len(all), count)
	}
	for _, r := range all {
		t.Run(filepath.Base(r.File), func(t *testing.T) {
			body := Recording(t, r.File)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", r.ContentType)
				w.WriteHeader(r.Status)
				_, _ = w.Write(body) // the driver reports what it missed
			}))
			defer server.Close()
			r.check(t, next(t.Context(), driver(model.Config{Model: "recorded", BaseURL: server.URL, APIKey: "unused-key"}).Open(prompt), user("hi")))
		})
	}
}

func (r recording) check(t *testing.T, got result) {
	want := r.Expect
	equal(t, "error kind", got.kind(), want.Kind)
	equal(t, "text", got.Message.Text, want.Text)
	if want.Kind == "" {
		equal(t, "streamed text", got.text, want.Text)
		equal(t, "cut short", got.Stop == model.Length, slices.Contains([]string{"length", "max_tokens", "MAX_TOKENS"}, want.Finish))
	}
	usage := &want.Usage
	if *usage == (model.Usage{}) {
		usage = nil
	}
	equal(t, "usage", got.Usage, usage)

	canonical := func(args jsontext.Value) string {
		if len(args) == 0 {
			return "{}"
		}
		if err := args.Canonicalize(); err != nil {
			t.Errorf("%s: %v", args, err)
		}
		return string(args)
	}
	var gotCalls, wantCalls []string
	for _, c := range got.Message.Calls {
		gotCalls = append(gotCalls, c.Name+canonical(c.Args))
	}
	for _, c := range want.Calls {
		wantCalls = append(wantCalls, c.Name+canonical(c.Args))
	}
	equal(t, "calls", gotCalls, wantCalls)
}
