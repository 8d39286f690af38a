// Package observe derives traces, metrics and logs from the journal's feed, so that
// the engine does nothing for them and they hold across restarts.
package observe

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// maxContent is the most characters of one text in a span.
const maxContent = 4096

// TraceID returns the id of a run's trace, in hexadecimal.
func TraceID(run string) string { return hex.EncodeToString(traceID(run)) }

func traceID(run string) []byte {
	sum := sha256.Sum256([]byte(run))
	return sum[:16]
}

// spanID names a span by the event that begins it.
func spanID(task string, seq int64) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d", task, seq))
	return sum[:8]
}

// A span is one that has begun.
type span struct{ *trace.Span }

func textAttribute(key, value string) *common.KeyValue {
	return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: strings.ToValidUTF8(value, "\uFFFD")}}}
}

func (s span) set(key string, value *common.AnyValue) {
	s.Attributes = append(s.Attributes, &common.KeyValue{Key: key, Value: value})
}

func (s span) text(key, value string) {
	if value != "" {
		s.Attributes = append(s.Attributes, textAttribute(key, value))
	}
}

func (s span) number(key string, n int64) {
	s.set(key, &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: n}})
}

// fail marks it with a kind of error. The error's own words may be content.
func (s span) fail(kind string) {
	s.text("error.type", kind)
	s.Status = &trace.Status{Code: trace.Status_STATUS_CODE_ERROR}
}

// A fold turns one task's events into spans. It reads nothing else, so any process makes the same spans of them.
type fold struct {
	content bool
	// pos is that of the latest event.
	pos              int64
	task, chat, wait span
	calls            map[string]span
	args             map[string]string
	done             []*trace.Span
}

func newFold(content bool) *fold {
	return &fold{content: content, calls: map[string]span{}, args: map[string]string{}}
}

func begin(e journal.Event, operation, subject string) span {
	return span{&trace.Span{
		TraceId: traceID(e.Run), SpanId: spanID(e.Task, e.Seq), ParentSpanId: spanID(e.Task, 1),
		Name: strings.ToValidUTF8(fmt.Sprintf("%s %.100s", operation, subject), "\uFFFD"), Kind: trace.Span_SPAN_KIND_INTERNAL, StartTimeUnixNano: uint64(e.Time.UnixNano()),
	}}
}

// operate begins a span of the GenAI conventions, which is named after one of its attributes.
func operate(e journal.Event, operation, key, subject string) span {
	s := begin(e, operation, subject)
	s.text("gen_ai.operation.name", operation)
	s.text(key, fmt.Sprintf("%.100s", subject))
	return s
}

func (f *fold) end(s *span, e journal.Event) {
	if s.Span != nil {
		s.EndTimeUnixNano = max(s.StartTimeUnixNano, uint64(e.Time.UnixNano()))
		f.done, s.Span = append(f.done, s.Span), nil
	}
}

// apply returns the spans that an event ends.
func (f *fold) apply(e journal.Event) []*trace.Span {
	f.pos, f.done = e.Pos, nil
	switch p := e.Data.(type) {
	case journal.TaskCreated:
		f.created(e, p)
	case journal.TaskParked:
		f.wait = begin(e, "wait", string(p.State))
	case journal.TaskClaimed:
		f.end(&f.wait, e)
	case journal.ModelRequested:
		f.chat = operate(e, "chat", "gen_ai.request.model", p.Model)
		f.chat.Kind = trace.Span_SPAN_KIND_CLIENT
		f.chat.number("agentos.step", int64(p.Step))
		if p.Seed != nil {
			f.chat.number("gen_ai.request.seed", *p.Seed)
		}
	case journal.ModelReplied, journal.ModelFailed, journal.ModelInterrupted, journal.ModelVoted, journal.ContextSwapped:
		if f.chat.Span != nil {
			f.answered(e)
		}
	case journal.ToolStarted:
		f.calls[p.Call] = f.call(e, p.Call, p.Tool)
		f.calls[p.Call].number("agentos.attempt", int64(p.Attempt))
	case journal.ToolInterrupted:
		f.returned(e, p.Call, p.Tool, journal.Interrupted, "")
	case journal.ToolYielded:
		f.returned(e, p.Call, p.Tool, journal.OK, "")
		f.remember(p.Inner)
	case journal.ToolFinished:
		f.returned(e, p.Call, p.Tool, p.Outcome, p.Output)
		delete(f.args, p.Call)
	case journal.TaskEnded:
		f.task.text("agentos.state", string(p.State))
		if p.State == journal.Failed {
			f.task.fail(string(p.State))
		} else if f.content && p.Output != nil {
			var text string
			_ = json.Unmarshal(p.Output, &text) // any other value is shown as JSON
			f.task.text("gen_ai.output.messages", messages(model.Message{Role: model.Assistant, Text: cmp.Or(text, string(p.Output))}, "stop"))
		}
		f.end(&f.task, e)
	}
	return f.done
}

func (f *fold) created(e journal.Event, p journal.TaskCreated) {
	switch {
	case p.Workflow:
		f.task = operate(e, "invoke_workflow", "gen_ai.workflow.name", p.Name)
	case p.Child != nil && p.Child.Call != nil:
		f.task = begin(e, "step", p.Child.Step)
		f.remember(*p.Child.Call)
	default:
		f.task = operate(e, "invoke_agent", "gen_ai.agent.name", p.Name)
	}
	if f.task.ParentSpanId = nil; p.Child != nil {
		f.task.ParentSpanId = spanID(e.Run, 1)
		f.task.text("agentos.workflow.step", p.Child.Step)
	}
	if p.Follows != "" {
		f.task.Links = []*trace.Span_Link{{TraceId: traceID(p.Follows), SpanId: spanID(p.Follows, 1)}}
	}
	f.task.text("gen_ai.conversation.id", p.Topic)
	f.task.text("agentos.run.id", e.Run)
	f.task.text("agentos.task.id", e.Task)
	f.task.text("agentos.tenant", p.Tenant)
	if p.Rehearsal != nil {
		f.task.set("agentos.rehearsal", &common.AnyValue{Value: &common.AnyValue_BoolValue{BoolValue: true}})
	}
	if f.content {
		f.task.text("gen_ai.input.messages", messages(model.Message{Role: model.User, Text: p.Input}, ""))
	}
}

func (f *fold) answered(e journal.Event) {
	s := f.chat
	if spend, _ := journal.Spent(e.Data); spend.Usage != nil {
		s.number("gen_ai.usage.input_tokens", spend.Usage.Input)
		s.number("gen_ai.usage.output_tokens", spend.Usage.Output)
		s.number("gen_ai.usage.cache_read.input_tokens", spend.Usage.Cached)
		s.number("gen_ai.usage.cache_creation.input_tokens", spend.Usage.CacheWrite)
		if spend.USD != nil {
			s.set("agentos.cost.usd", &common.AnyValue{Value: &common.AnyValue_DoubleValue{DoubleValue: *spend.USD}})
		}
	}
	switch p := e.Data.(type) {
	case journal.ModelFailed:
		s.fail(string(p.Kind))
	case journal.ModelInterrupted:
		s.fail(string(journal.Interrupted))
	case journal.ModelReplied:
		reason := cmp.Or(string(p.Stop), "stop")
		if len(p.Message.Calls) > 0 {
			reason = "tool_call"
		}
		s.set("gen_ai.response.finish_reasons", &common.AnyValue{Value: &common.AnyValue_ArrayValue{ArrayValue: &common.ArrayValue{Values: []*common.AnyValue{textAttribute("", reason).Value}}}})
		if f.remember(p.Message.Calls...); f.content {
			s.text("gen_ai.output.messages", messages(p.Message, reason))
		}
	}
	f.end(&f.chat, e)
}

func (f *fold) remember(calls ...model.Call) {
	for _, c := range calls {
		if f.content {
			f.args[c.ID] = clip(string(c.Args))
		}
	}
}

func (f *fold) call(e journal.Event, id, tool string) span {
	s := operate(e, "execute_tool", "gen_ai.tool.name", tool)
	s.text("gen_ai.tool.call.id", id)
	s.text("gen_ai.tool.call.arguments", f.args[id])
	return s
}

// returned ends an attempt. A result that no attempt gave, such as a denial, is a span of no length.
func (f *fold) returned(e journal.Event, id, tool string, outcome journal.Outcome, output string) {
	if outcome == journal.Missing && !f.content { // a model may have made the name up, of anything that it has read
		tool = overflow
	}
	s, started := f.calls[id]
	if delete(f.calls, id); !started {
		s = f.call(e, id, tool)
	}
	if outcome != journal.OK {
		s.fail(string(outcome))
	}
	if f.content {
		s.text("gen_ai.tool.call.result", clip(output))
	}
	f.end(&s, e)
}

func clip(text string) string { return fmt.Sprintf("%.*s", maxContent, text) }

// messages spells one message as the conventions' list of them.
func messages(m model.Message, finish string) string {
	type part struct {
		Type    string `json:"type"`
		Content string `json:"content,omitzero"`
		ID      string `json:"id,omitzero"`
		Name    string `json:"name,omitzero"`
	}
	type message struct {
		Role   model.Role `json:"role"`
		Parts  []part     `json:"parts"`
		Finish string     `json:"finish_reason,omitzero"`
	}
	out := message{Role: m.Role, Finish: finish}
	if m.Text != "" {
		out.Parts = []part{{Type: "text", Content: clip(m.Text)}}
	}
	for _, c := range m.Calls {
		out.Parts = append(out.Parts, part{Type: "tool_call", ID: c.ID, Name: c.Name})
	}
	data, _ := json.Marshal([]message{out}, jsontext.AllowInvalidUTF8(true)) // it holds only strings
	return string(data)
}
