package gemini

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/conformance"
)

const signedParts = `{'text':'plan','thought':true,'thoughtSignature':'S1'},{'text':'é'},{'text':'b','thoughtSignature':'S2'},` +
	`{'functionCall':{'id':'x.1','name':'f','args':{'z':12345678901234567890,'a':1}},'thoughtSignature':'S3'},` +
	`{'functionCall':{'id':'x.2','name':'f','args':{}}},{'text':'','thoughtSignature':'S4'}`

func holds(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, js(part)) {
		t.Errorf("%s\ndoes not hold %s", text, js(part))
	}
}

func named(name string) Config {
	config := local
	config.Model = name
	return config
}

func TestSignaturesGoBackOnTheirPartsToTheirModel(t *testing.T) {
	f := &fake{reply: event(`{'text':'unsigned','thought':true}`, "") + event(signedParts, "STOP")}
	reply, err := f.next(t, New(local), hello)
	equal(t, "error", err, nil)
	history := conformance.Extend([]model.Message{hello}, reply.Message)
	resend := func(m *Model) string {
		_, err := f.next(t, m, history...)
		equal(t, "error", err, nil)
		return f.sent
	}
	holds(t, resend(New(local)), `{'role':'model','parts':[`+signedParts+`]},{'role':'user','parts':[{'functionResponse':{'id':'x.1','name':'f'`)

	foreign := func(sent string) {
		equal(t, "signatures", strings.Count(sent, "thoughtSignature"), 1)
		equal(t, "reasoning leaked", strings.Contains(sent, "plan"), false)
		holds(t, sent, foreignSignature)
	}
	foreign(resend(New(named("gemini-3.1-pro-preview"))))
	foreign(resend(Vertex{Project: "p"}.New(local)))
	history[1].Text = "edited"
	foreign(resend(New(local)))
}

func TestSettings(t *testing.T) {
	for name, want := range map[string]string{
		"gemini-2.0-flash high":       `{'contents'`,
		"gemma-3-27b-it ":             `{'contents'`,
		"gemini-2.5-flash none":       `false,'thinkingBudget':0}`,
		"gemini-2.5-pro none":         `false,'thinkingBudget':128}`,
		"gemini-2.5-pro medium":       `{'includeThoughts':true,'thinkingBudget':8192}`,
		"gemini-3-pro-preview medium": `'HIGH'`,
		"gemini-3.1-pro-preview none": `false,'thinkingLevel':'LOW'}`,
		"gemini-3.5-flash none":       `'MINIMAL'`,
		"gemini-3.7-flash none":       `'LOW'`,
		"gemini-flash-latest medium":  `'MEDIUM'`,
		"gemini-3.5-flash ":           `{'includeThoughts':true}`,
	} {
		name, effort, _ := strings.Cut(name, " ")
		f, config := &fake{reply: finished}, named(name)
		config.Reasoning = model.Effort(effort)
		_, _ = f.next(t, New(config), hello)
		holds(t, f.sent, want)
	}
	f, config := &fake{reply: finished}, local
	config.TopP, config.Seed = new(0.5), new(int64(1<<32+7))
	_, _ = f.next(t, New(config), hello)
	holds(t, f.sent, `'topP':0.5,'seed':7`)
}

func TestAwkwardRequestsPassTheMock(t *testing.T) {
	prompt := model.Prompt{
		Tools:  []model.Tool{{Name: "f"}, {Name: "broken", Input: []byte("{")}},
		Output: []byte(`{"type":"object","properties":{},"additionalProperties":false}`),
	}
	history := conformance.Extend([]model.Message{{Role: model.User}, {Role: model.Assistant}}, model.Message{Calls: []model.Call{{Name: "f", Args: []byte("{}")}}})
	history[3].Text, history[3].Files = "\xff", []model.File{{Type: "image/gif", Data: []byte("GIF")}}
	for name, ownMode := range map[string]bool{newest: true, "gemini-2.5-pro": false} {
		server := mock.New(mock.Reply{Text: "a"}, mock.Reply{Text: "b"})
		t.Cleanup(server.Close)
		c := New(Config{Model: name, BaseURL: server.URL, APIKey: mock.Key}).Open(prompt)
		for _, warnings := range []int{1, 0} {
			reply, err := c.Next(t.Context(), history, func(model.Delta) {})
			equal(t, "error", err, nil)
			equal(t, "warnings", len(reply.Warnings), warnings)
		}
		equal(t, "output mode beside tools", server.Requests()[0].Output != "", ownMode)
	}
}

// BenchmarkEncodeStep encodes one step an operation, in conversations of
// several lengths. The cost of a step should be the same in all of them.
func BenchmarkEncodeStep(b *testing.B) {
	native := &model.Native{Provider: "gemini", Model: newest, Data: fmt.Appendf(nil, `[{"call":true,"signature":"%0500d"}]`, 0)}
	for _, length := range []int{50, 500, 5000} {
		b.Run(fmt.Sprint(length, "_steps"), func(b *testing.B) {
			m, history := New(local), []model.Message{hello}
			for i := range length {
				history = conformance.Extend(history, model.Message{Native: native, Calls: []model.Call{{ProviderID: fmt.Sprint(i), Name: "f", Args: []byte(`{"n":1}`)}}})
				history[len(history)-1].Text = strings.Repeat("x", 1<<10)
			}
			var c *conversation
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 1) % length {
				if i == 0 {
					c = &conversation{Model: m}
				}
				if err := c.encode(history[:3+2*i]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
