package config

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

var drivers = map[string]string{
	"chat":      "provider: deepseek, model: deepseek-v4-pro, base_url: '%s/v1'",
	"mistral":   "provider: mistral, model: mistral-large-latest, base_url: '%s/v1'",
	"responses": "provider: openai-responses, model: gpt-5.4, base_url: '%s/v1'",
	"anthropic": "provider: anthropic, model: claude-sonnet-4-5, base_url: '%s'",
	"gemini":    "provider: gemini, model: gemini-3.5-flash, base_url: '%s'",
}

func TestEveryDriverHandsOverToEveryOther(t *testing.T) {
	for from, first := range drivers {
		for to, second := range drivers {
			if from == to {
				continue
			}
			t.Run(from+" to "+to, func(t *testing.T) {
				look := func(ids ...string) (calls []mock.Call) {
					for _, id := range ids {
						calls = append(calls, mock.Call{ID: id, Name: "list_files", Args: "{}"})
					}
					return calls
				}
				a := mock.New(mock.Reply{Reasoning: "FIRST", Calls: look("a_1", "a_2")}, mock.Reply{Status: 429, Error: "busy"}, mock.Reply{Text: "done"})
				defer a.Close()
				b := mock.New(mock.Reply{Reasoning: "SECOND", Text: "Once more.", Calls: look("a_1")})
				defer b.Close()
				text := fmt.Sprintf("models:\n  a: {%s, %s}\n  b: {%s, %[2]s}\nagents: {x: {model: [a, b], tools: [list_files]}}",
					fmt.Sprintf(first, a.URL), "reasoning: low, api_key: "+mock.Key, fmt.Sprintf(second, b.URL))
				r := harness(t, text).Run("x", "go").Expect(journal.Completed)
				there, back := b.Requests()[0], a.Requests()[2]
				if len(r.Ran()) != 3 || strings.Count(there.Body, Name) != 2 || strings.Count(back.Body, Name) != 3 {
					t.Errorf("ran %v, and sent %s and then %s", r.Ran(), there.Body, back.Body)
				}
				if strings.Contains(there.Body, "FIRST") || strings.Contains(back.Body, "SECOND") {
					t.Error("reasoning went to another provider")
				}
			})
		}
	}
}

func TestTheCatalogue(t *testing.T) {
	for name, want := range map[string]*model.Price{
		"anthropic/claude-sonnet-4-5":  {Input: 3, CachedInput: 0.3, CacheWrite: 3.75, Output: 15, Listed: true},
		"openai/gpt-4o":                {Input: 2.5, CachedInput: 1.25, CacheWrite: 2.5, Output: 10, Listed: true},
		"openai/gpt-5.4":               {Input: 2.5, CachedInput: 0.25, CacheWrite: 2.5, Output: 15, Listed: true},
		"openai/gpt-5.6-sol":           {Input: 5, CachedInput: 0.5, CacheWrite: 6.25, Output: 30, Listed: true},
		"gemini/gemini-3.7-flash":      {Input: 0.75, CachedInput: 0.075, CacheWrite: 0.75, Output: 3.75, Listed: true},
		"deepseek/deepseek-v4-flash":   {Input: 0.14, CachedInput: 0.0028, CacheWrite: 0.14, Output: 0.28, Listed: true},
		"ollama/anything":              {},
		"openai/gpt-4":                 nil,
		"mistral/mistral-large-latest": nil,
	} {
		provider, id, _ := strings.Cut(name, "/")
		v, _ := vendorNamed(provider)
		if diff := cmp.Diff(want, v.lookUp(id).Price); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	for _, v := range vendors {
		if !strings.Contains(string(Schema), `"`+v.name+`"`) {
			t.Errorf("the schema lacks provider %s", v.name)
		}
		if v.listed != "" && (len(catalogue()[v.listed]) == 0 || v.usual != "" && v.lookUp(v.usual).Price == nil) {
			t.Errorf("the catalogue lacks %s or its usual model", v.name)
		}
	}
}

func TestOllamaHost(t *testing.T) {
	for host, want := range map[string]string{
		"0.0.0.0": "http://127.0.0.1:11434/v1", ":8000": "http://127.0.0.1:8000/v1", "box": "http://box:11434/v1", "[::1]": "http://[::1]:11434/v1",
		"https://box/": "https://box/v1", "http://box:1/v1": "http://box:1/v1",
	} {
		if got := atOllama(model.Config{BaseURL: host}).BaseURL; got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
}

func TestEveryProviderReachesItsServer(t *testing.T) {
	for _, spec := range []string{
		"provider: azure, model: gpt-4o, base_url: '%s'",
		"provider: azure-responses, model: gpt-4o, base_url: '%s'",
		"provider: bedrock, model: us.anthropic.claude-sonnet-4-6, region: us-east-1, base_url: '%s'",
		"provider: vertex, model: claude-sonnet-4-6, region: global, project: p, base_url: '%s'",
		"provider: vertex, model: gemini-3.5-flash, region: global, project: p, base_url: '%s'",
		"provider: ollama, model: qwen3, base_url: '%s'",
		"provider: qwen, model: qwen3.6-plus, base_url: '%s/v1'",
		"provider: groq, model: qwen/qwen3-32b, base_url: '%s/v1'",
		"provider: openrouter, model: anthropic/claude-sonnet-4.6, base_url: '%s/v1'",
	} {
		t.Run(strings.Split(spec, ",")[0], func(t *testing.T) {
			s := mock.New(mock.Reply{Text: "Hello."})
			defer s.Close()
			h := harness(t, fmt.Sprintf("models: {m: {api_key: %s, "+spec+"}}\nagents: {x: {model: m, retries: 0}}", mock.Key, s.URL))
			if got := h.Run("x", "go").Expect(journal.Completed).Text(); got != "Hello." {
				t.Errorf("got %q", got)
			}
		})
	}
}

func harness(t *testing.T, text string) *agentostest.Harness {
	t.Helper()
	path := filepath.Join(t.TempDir(), Name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return agentostest.New(t, cfg, nil)
}

// The strict mocks refuse a result without its call, and a signature over a history that has changed.
func TestEveryDriverAcceptsEveryPagedHistory(t *testing.T) {
	for name, spec := range drivers {
		for _, window := range []int{4000, 5500, 9000} {
			t.Run(fmt.Sprint(name, " ", window), func(t *testing.T) {
				random, s := rand.New(rand.NewPCG(uint64(window), 0)), mock.New()
				defer s.Close()
				for step := range 40 {
					reply := mock.Reply{Reasoning: "hm", Text: strings.Repeat("so ", 1+random.IntN(400))}
					for i := range 1 + random.IntN(4) {
						reply.Calls = append(reply.Calls, mock.Call{ID: fmt.Sprint("call_", step, "_", i), Name: "read_file", Args: `{"path":"agentos.yaml"}`})
					}
					s.Add(reply)
				}
				s.Add(mock.Reply{Text: "done"}, mock.Reply{Text: "done"})
				h := harness(t, fmt.Sprintf("models: {m: {"+spec+", api_key: %s, reasoning: low, context_window: %d, max_output_tokens: 2000}}\n"+
					"agents: {x: {model: m, tools: [read_file], constraints: [Never push.]}}", s.URL, mock.Key, window))
				r := h.Run("x", "the goal").Expect(journal.Completed)
				for _, sent := range s.Requests() {
					if sent.Refused != "" || len(sent.Tools) > 0 && (!strings.Contains(sent.System, "Never push.") || !strings.HasPrefix(sent.Messages[0].Text, "the goal")) {
						t.Fatalf("%s: %.500s", sent.Refused, sent.Body)
					}
				}
				if len(agentostest.All[journal.ContextSwapped](r)) < 2 {
					t.Error("it was not swapped twice")
				}
			})
		}
	}
}
