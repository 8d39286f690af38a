package anthropic

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/agentos/agentos/model"
)

func TestStopReasons(t *testing.T) {
	for reason, want := range map[string]string{
		"end_turn": "", "tool_use": "", "stop_sequence": "", "max_tokens": "length", "refusal": "refused",
		"model_context_window_exceeded": "overflow", "pause_turn": "unavailable", "unheard_of": "unavailable", "": "unavailable",
	} {
		o := hear(t, whole(words)+ends(reason))
		same(t, reason, string(o.Stop)+string(o.kind), want)
		same(t, "usage", o.Usage, &model.Usage{Input: 8, CacheWrite: 3, Output: 9})
	}
}

func TestCutCallIsNotRepaired(t *testing.T) {
	for _, reason := range []string{"max_tokens", "tool_use"} {
		o := hear(t, begin+opens(0, use)+adds(0, "input_json", "partial_json", `{"a":`)+closes(0)+ends(reason))
		same(t, reason, o.Message.Calls, []model.Call{{ProviderID: "a", Name: "f", Args: []byte(`{"a":`)}})
	}
}

func TestUnknownTypesAreSkipped(t *testing.T) {
	o := hear(t, whole(`{"type":"novel"}`)+sse("novel", "")+opens(1, words)+adds(1, "novel", "text", "x")+closes(1)+ends("end_turn"))
	same(t, "text", o.Message.Text, "Hello")
}

func TestMalformedStreams(t *testing.T) {
	for title, body := range map[string]string{
		"no start":         opens(0, words) + closes(0),
		"two starts":       whole(words) + begin,
		"a lost block":     begin + opens(1, words) + closes(1),
		"no such block":    begin + adds(-1, "text", "text", "x"),
		"a closed block":   whole(words) + adds(0, "text", "text", "x"),
		"an open block":    begin + opens(0, use),
		"the wrong delta":  begin + opens(0, use) + adds(0, "text", "text", "x") + closes(0),
		"broken JSON":      whole(words) + "data: {\"type\":\n\n",
		"too much to keep": begin + opens(0, `{"type":"thinking"}`) + strings.Repeat(adds(0, "thinking", "thinking", strings.Repeat("x", 1<<20)), 17) + closes(0),
	} {
		same(t, title, hear(t, body+ends("end_turn")).kind, model.Unavailable)
	}
	same(t, "a nameless call", hear(t, whole(`{"type":"tool_use"}`)+ends("tool_use")).kind, model.BadToolCall)
}

// FuzzAnyBody checks that any bytes give a classified error, or a reply that had an end.
func FuzzAnyBody(f *testing.F) {
	f.Add(whole(`{"type":"thinking","thinking":"a","signature":"s"}`, words, use) + ends("tool_use"))
	f.Add(begin + opens(0, use) + adds(0, "input_json", "partial_json", "{") + ends("max_tokens"))
	f.Add(`{"type":"message","content":[` + words + `],"stop_reason":"end_turn"}`)
	f.Add(`[{"error":{"message":"no"}}]`)
	f.Fuzz(func(t *testing.T, body string) {
		o := hear(t, body)
		if o.err != nil {
			same(t, "message beside an error", o.Message, model.Message{})
			return
		}
		same(t, "length of the streamed text", len(o.streamed), len(o.Message.Text))
		if !strings.Contains(body, `\u`) {
			holds(t, body, `"stop_reason"`)
		}
		if n := o.Message.Native; n != nil && !n.Data.IsValid() {
			t.Errorf("native data %s", n.Data)
		}
	})
}

// FuzzCutStream deals a reply into random pieces. All of them give the reply
// back, and a cut anywhere gives an error.
func FuzzCutStream(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		pieces := []string{"{", "}", `"`, `\`, "\n\n", " ", sse("message_stop", ""), "部署", "🙂"}
		kinds := [][3]string{{`{"type":"text"}`, "text", "text"}, {use, "input_json", "partial_json"}, {`{"type":"thinking"}`, "thinking", "thinking"}}
		body, want := begin, [3]string{}
		for i := range r.IntN(6) {
			k := r.IntN(len(kinds))
			body += opens(i, kinds[k][0])
			for range 1 + r.IntN(5) {
				piece := pieces[r.IntN(len(pieces))]
				body, want[k] = body+adds(i, kinds[k][1], kinds[k][2], piece)+sse("ping", ""), want[k]+piece
			}
			body += closes(i)
		}
		body += ends("end_turn")
		o, args := hear(t, body), ""
		for _, c := range o.Message.Calls {
			args += string(c.Args)
		}
		same(t, "reply", []string{fmt.Sprint(o.err), o.Message.Text, args}, []string{"<nil>", want[0], want[1]})
		same(t, "kind when cut", hear(t, body[:r.IntN(len(body)-len("\n\n"))]).kind, model.Unavailable)
	})
}
