package openai

import (
	"regexp"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
)

// sentBack returns the assistant message that to is sent, after local has
// replied with body and the reply has been stored and loaded.
func sentBack(t *testing.T, body string, to Config) message {
	t.Helper()
	got := answer(t, body)
	stored, err := json.Marshal(got.Message)
	if err != nil || got.err != nil {
		t.Fatal(err, got.err)
	}
	var loaded model.Message
	if err := json.Unmarshal(stored, &loaded); err != nil {
		t.Fatal(err)
	}
	var s server
	s.ask(t, to, turn(1, loaded)...)
	return s.messages(t)[1]
}

func TestDeepSeekGetsItsReasoningBack(t *testing.T) {
	body := recorded(t, "openai-chat/deepseek-reasoning-tool-stream.sse")
	equal(t, "reasoning", sentBack(t, body, local).ReasoningContent, new(answer(t, body).thinking))
}

func TestDeepSeekGetsEmptyReasoningOnForeignTurns(t *testing.T) {
	body := piece(`{"reasoning_content":"hm"}`) + fine
	equal(t, "reasoning", sentBack(t, body, Config{BaseURL: "https://api.deepseek.com"}).ReasoningContent, new(""))
}

func TestOpenRouterGetsOneSignedBlockBack(t *testing.T) {
	body := recorded(t, "openai-chat/openrouter-reasoning-tool-stream.sse")
	equal(t, "details", sentBack(t, body, local).ReasoningDetails, []detail{{
		Type:      "reasoning.text",
		Format:    "anthropic-claude-v1",
		Text:      new(answer(t, body).thinking),
		Signature: regexp.MustCompile(`"signature":"(.+?)"`).FindStringSubmatch(body)[1],
	}})
}

func TestReasoningBlocksKeepTheirValuesAndOrder(t *testing.T) {
	const (
		text      = `{"type":"reasoning.text","index":0,"format":"anthropic-claude-v1",`
		encrypted = `{"type":"reasoning.encrypted","index":0,"id":"a","data":"xyz"}`
		summary   = `{"type":"reasoning.summary","index":1,`
	)
	body := ""
	for _, d := range []string{
		text + `"text":"one "}`, text + `"text":"two"}`, text + `"signature":"s1"}`, text + `"text":"","signature":"s2"}`,
		encrypted, encrypted, summary + `"summary":"in "}`, summary + `"summary":"short"}`, text + `"text":"cut before its signa"}`,
	} {
		body += piece(`{"reasoning_details":[` + d + `]}`)
	}
	got, _ := json.Marshal(sentBack(t, body+finish("length"), local).ReasoningDetails)
	equal(t, "details", string(got), "["+text+`"text":"one two","signature":"s1"},`+text+`"text":"","signature":"s2"},`+
		encrypted+","+encrypted+","+summary+`"summary":"in short"}]`)
}

var signedCalls = piece(`{"extra_content":{"google":{"thought_signature":"on message"}}}`) +
	callPiece(`{"id":"a","function":{"name":"f","arguments":"{}"},"extra_content":{"google":{"thought_signature":"on call"}}}`) +
	callsF("b", "{}") + finish("stop")

func signatures(m message) []string {
	return []string{m.Extra.Google.Signature, m.ToolCalls[0].Extra.Google.Signature, m.ToolCalls[1].Extra.Google.Signature}
}

func TestGeminiGetsItsSignaturesBackInPlace(t *testing.T) {
	equal(t, "signatures", signatures(sentBack(t, signedCalls, local)), []string{"on message", "on call", ""})
}

func TestFallbackToGeminiSendsThePlaceholderSignature(t *testing.T) {
	gemini := Config{BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai/"}
	equal(t, "signatures", signatures(sentBack(t, signedCalls, gemini)), []string{"", "skip_thought_signature_validator", ""})
}

func TestReasoningGoesToNoOtherProviderOrModel(t *testing.T) {
	body := piece(`{"reasoning_content":"hm","reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]}`) + signedCalls
	for _, to := range []Config{{Model: "other", BaseURL: local.BaseURL}, {Model: local.Model, BaseURL: "http://other.test/v1"}} {
		got := sentBack(t, body, to)
		equal(t, "reasoning", got.reasoning, reasoning{})
		equal(t, "signatures", signatures(got), []string{"", "", ""})
	}
}
