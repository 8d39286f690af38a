package openai

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/agentos/agentos/model"
)

func at(vendor, name string) Config {
	return Config{Model: name, Vendor: vendor, BaseURL: local.BaseURL, APIKey: "k"}
}

func TestEachVendorGetsItsOwnSettings(t *testing.T) {
	const sampling = `"temperature":0,"top_p":1,`
	boilerplate := regexp.MustCompile(`^.*"stream":true,|"stream_options":.*?},|"prompt_cache_key":"\w+",|,?"messages".*`)
	for _, c := range []struct {
		vendor, model string
		effort        model.Effort
		want          string
	}{
		{"", "m", "low", sampling + `"seed":7,"reasoning_effort":"low"`},
		{"openai", "gpt-4o", "low", sampling + `"seed":7`},
		{"openai", "o3", "none", `"seed":7,"reasoning_effort":"low"`},
		{"openai", "gpt-5-mini", "none", `"seed":7,"reasoning_effort":"minimal"`},
		{"openai", "gpt-5.5", "", `"seed":7`},
		{"openai", "gpt-5.5", "none", sampling + `"seed":7,"reasoning_effort":"none"`},
		{"azure", "mine", "high", `"seed":7,"reasoning_effort":"high"`},
		{"deepseek", "m", "none", sampling + `"thinking":{"type":"disabled"}`},
		{"deepseek", "m", "high", sampling + `"reasoning_effort":"high","thinking":{"type":"enabled"}`},
		{"qwen", "m", "none", sampling + `"seed":7,"enable_thinking":false`},
		{"openrouter", "anthropic/claude", "low", sampling + `"seed":7,"reasoning":{"effort":"low"},"cache_control":{"type":"ephemeral"}`},
		{"groq", "llama", "low", sampling + `"seed":7`},
		{"groq", "openai/gpt-oss-20b", "none", sampling + `"seed":7,"reasoning_effort":"low"`},
		{"mistral", "m", "low", sampling + `"random_seed":7`},
		{"gemini", "m", "low", sampling + `"reasoning_effort":"low"`},
	} {
		var s server
		config := at(c.vendor, c.model)
		config.Temperature, config.TopP, config.Seed, config.Reasoning = new(0.0), new(1.0), new(int64(7)), c.effort
		s.ask(t, config)
		equal(t, c.vendor+"/"+c.model, boilerplate.ReplaceAllString(s.sent, ""), c.want)
	}
}

func TestOutputModeIsUsedOnlyWhereSafe(t *testing.T) {
	mode := regexp.MustCompile(`json_schema|json_object|$`)
	for vendor, want := range map[string][]string{
		"openai": {"json_schema", "json_schema"}, "": {"json_schema", ""}, "deepseek": {"json_object", ""}, "qwen": {"", ""},
	} {
		for name, open := range drivers {
			var got []string
			for _, tools := range [][]model.Tool{nil, {{Name: "f"}}} {
				var s server
				output := []byte(`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`)
				next(t.Context(), open(at(vendor, "m"), s.client()).Open(model.Prompt{System: "Answer in JSON.", Tools: tools, Output: output}), hello)
				got = append(got, mode.FindString(s.sent))
			}
			equal(t, name+" at "+vendor, got, want)
		}
	}
}

func TestCachingIsOnByDefault(t *testing.T) {
	var s server
	p := model.Prompt{System: "Be brief."}
	next(t.Context(), s.chat(at("openrouter", "qwen/qwen3-max")).Open(p), hello)
	contains(t, s.sent, `"text":"Be brief.","cache_control":{"type":"ephemeral"}`)
	for _, open := range drivers {
		key := func(history ...model.Message) string {
			next(t.Context(), open(at("openai", "m"), s.client()).Open(p), history...)
			return regexp.MustCompile(`"prompt_cache_key":"\w+"`).FindString(s.sent)
		}
		equal(t, "key after a restart", key(hello, hello), key(hello))
		equal(t, "another task has the key", key(model.Message{Role: model.User, Text: "other"}) == key(hello), false)
	}
}

func TestOnlyOpenRouterIsBelievedAboutCost(t *testing.T) {
	s := server{body: recorded(t, "openai-chat/openrouter-reasoning-tool-stream.sse")}
	equal(t, "at OpenRouter", s.ask(t, at("openrouter", "m")).USD, new(0.001322))
	equal(t, "elsewhere", s.ask(t, local).USD, nil)
	s.body = event(`{"usage":{"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":5}}}`) + says("cut")
	equal(t, "of a failed call with one's own key", s.ask(t, at("openrouter", "m")).USD, new(5.25))
}

func TestMistralNeverGetsAUserMessageAfterAResult(t *testing.T) {
	var s server
	history := append(turn(1, calling("a", "b")), hello)
	history[1].Files = []model.File{{Type: model.PDF}}
	s.ask(t, at("mistral", "m"), append(append(history, turn(2, calling("c"))...), hello)...)
	roles := strings.ReplaceAll(fmt.Sprint(regexp.MustCompile(`"role":"\w+`).FindAllString(s.sent, -1)), `"role":"`, "")
	equal(t, "roles", roles, "[user assistant tool tool assistant user user assistant tool assistant user]")
	contains(t, s.sent, `"document_url":"data:application/pdf`)
}

func TestFileThatAVendorRefusesBecomesANote(t *testing.T) {
	s := server{body: fine}
	got := s.ask(t, at("deepseek", "m"), model.Message{Role: model.User, Files: []model.File{{Name: "a.png", Type: "image/png"}}})
	contains(t, s.sent, `a.png\" was left out`)
	contains(t, fmt.Sprint(got.Warnings), "takes no image/png")
}

func TestReasoningSurvivesANamedServerMoving(t *testing.T) {
	for vendor, field := range map[string]string{"ollama": `"reasoning":"hm"`, "llama.cpp": `"reasoning_content":"hm"`} {
		s, config := server{body: piece("{"+field+"}") + fine}, at(vendor, "m")
		m := s.ask(t, config).Message
		config.BaseURL = "http://local.test:81/v1"
		s.ask(t, config, m, hello)
		contains(t, s.sent, field)
	}
}
