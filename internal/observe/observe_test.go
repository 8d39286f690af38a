package observe

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	prometheus "github.com/prometheus/common/model"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
)

func must(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// A receiver decodes with the OpenTelemetry Collector's own code.
type receiver struct {
	ptraceotlp.UnimplementedGRPCServer
	sync.Mutex
	down  bool
	spans []ptrace.Span
	text  string
}

func (r *receiver) take(request ptraceotlp.ExportRequest, key string) bool {
	r.Lock()
	defer r.Unlock()
	if r.down || key != "a b" {
		return false
	}
	text, _ := request.MarshalJSON()
	r.text += string(text)
	for _, s := range request.Traces().ResourceSpans().At(0).ScopeSpans().At(0).Spans().All() {
		r.spans = append(r.spans, s)
	}
	return true
}

func (r *receiver) Export(ctx context.Context, request ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	if !r.take(request, strings.Join(metadata.ValueFromIncomingContext(ctx, "x-key"), "")) {
		return ptraceotlp.NewExportResponse(), status.Error(codes.Unavailable, "down")
	}
	return ptraceotlp.NewExportResponse(), nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	body, _ := io.ReadAll(in.Body)
	request := ptraceotlp.NewExportRequest()
	decode := map[string]func([]byte) error{"application/json": request.UnmarshalJSON, "application/x-protobuf": request.UnmarshalProto}[in.Header.Get("Content-Type")]
	if in.URL.Path != "/v1/traces" || decode(body) != nil {
		w.WriteHeader(http.StatusBadRequest)
	} else if !r.take(request, in.Header.Get("X-Key")) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func (r *receiver) listen(t *testing.T, protocol string) string {
	if protocol != overGRPC {
		s := httptest.NewServer(r)
		t.Cleanup(s.Close)
		return s.URL
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := grpc.NewServer()
	ptraceotlp.RegisterGRPCServer(s, r)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(s.Stop)
	return "http://" + listener.Addr().String()
}

// paths names each span with its ancestors.
func (r *receiver) paths() (paths []string) {
	var path func(ptrace.Span) string
	path = func(s ptrace.Span) string {
		if s.ParentSpanID().IsEmpty() {
			return s.Name()
		} else if i := slices.IndexFunc(r.spans, func(p ptrace.Span) bool { return p.SpanID() == s.ParentSpanID() }); i >= 0 {
			return path(r.spans[i]) + " > " + s.Name()
		}
		return "orphan " + s.Name()
	}
	for _, s := range r.spans {
		paths = append(paths, path(s))
	}
	return paths
}

// from reads variables, less their OTEL_, from name=value lines.
func from(variables ...string) (*Exporter, error) {
	return FromEnv(func(name string) string {
		for _, v := range variables {
			if value, ok := strings.CutPrefix("OTEL_"+v, name+"="); ok {
				return value
			}
		}
		return ""
	})
}

func payer(t *testing.T) *agentostest.Harness {
	pay := tool.Func("pay", "", tool.Critical, func(context.Context, struct {
		To string `json:"to"`
	},
	) (string, error) {
		return "secret result", nil
	})
	return agentostest.New(t, agentos.Config{
		Agents:    []agentos.Agent{{Name: "payer", Tools: []tool.Tool{pay}}},
		Workflows: []agentos.Workflow{{Name: "flow", Plan: journal.Plan{Steps: []journal.Step{{Name: "one", Agent: "payer"}}}}},
	}, script.New(script.Call("pay", `{"to":"secret argument"}`), script.Say("secret answer")))
}

func TestOneTraceSpansAWaitARestartAndAnOutage(t *testing.T) {
	for protocol, content := range map[string]bool{overProtobuf: false, overJSON: true, overGRPC: false} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			h, r := payer(t), new(receiver)
			x, err := from("EXPORTER_OTLP_ENDPOINT="+r.listen(t, protocol), "EXPORTER_OTLP_PROTOCOL="+protocol, "EXPORTER_OTLP_HEADERS=x-key=a%20b",
				"SERVICE_NAME=shop", fmt.Sprint("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=", content))
			must(t, err)
			export := func(down bool) {
				r.Lock()
				r.down = down
				r.Unlock()
				var warned error
				if x.Trace(t.Context(), h.Store(), "", 0, func(err error) { warned = err })(time.Minute); (warned != nil) != down {
					t.Errorf("down is %t, and the warning is %v", down, warned)
				}
				h.Restart()
			}
			run := h.Run("flow", "secret input").Expect(journal.Blocked)
			export(false)
			h.Answer(run.ID, agentos.Decision{Verdict: agentos.Approve}).Expect(journal.Completed)
			export(true)
			export(false)
			export(false)

			const flow, agent = "invoke_workflow flow", "invoke_workflow flow > invoke_agent payer"
			got := slices.DeleteFunc(r.paths(), func(path string) bool { return path == flow+" > wait blocked" })
			if want := []string{agent + " > chat script", agent + " > wait blocked", agent + " > execute_tool pay", agent + " > chat script", agent, flow}; !slices.Equal(got, want) {
				t.Errorf("got %q", got)
			}
			for _, s := range r.spans {
				if s.TraceID().String() != TraceID(run.ID) || s.StartTimestamp() == 0 || s.EndTimestamp() < s.StartTimestamp() {
					t.Errorf("%s is in trace %s, from %s to %s", s.Name(), s.TraceID(), s.StartTimestamp(), s.EndTimestamp())
				}
			}
			for text, want := range map[string]bool{
				`"shop"`: true, "gen_ai.tool.name": true, "gen_ai.request.model": true,
				"secret input": content, "secret argument": content, "secret result": content, "secret answer": content,
			} {
				if strings.Contains(r.text, text) != want {
					t.Errorf("%s: want %t in %s", text, want, r.text)
				}
			}
		})
	}
}

func TestVariables(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://h/base/ "
	for variables, want := range map[string]string{
		"SERVICE_NAME=x":                  "off",
		endpoint + "SDK_DISABLED=TRUE":    "off",
		endpoint + "TRACES_EXPORTER=none": "off",
		endpoint:                          "http://h/base/v1/traces",
		endpoint + "EXPORTER_OTLP_TRACES_ENDPOINT=http://t": "http://t",
		"TRACES_EXPORTER=console,otlp":                      "http://localhost:4318/v1/traces",
		"EXPORTER_OTLP_ENDPOINT=h:4318":                     "error",
		endpoint + "EXPORTER_OTLP_PROTOCOL=thrift":          "error",
		endpoint + "EXPORTER_OTLP_HEADERS=token":            "error",
		endpoint + "EXPORTER_OTLP_TIMEOUT=10s":              "error",
	} {
		got := "off"
		if x, err := from(strings.Fields(variables)...); err != nil {
			got = "error"
		} else if x != nil {
			got = x.url
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", variables, got, want)
		}
	}
}

// lived returns the events of a task, a second apart.
func lived(id, agent string, payloads ...journal.Payload) journal.Append {
	a := journal.Append{Task: id}
	for i, p := range append([]journal.Payload{journal.TaskCreated{Name: agent, Definition: "d", Input: "secret"}, journal.TaskClaimed{}}, payloads...) {
		a.Events = append(a.Events, journal.Event{Time: time.Unix(int64(1e9+i), 0), Data: p})
	}
	return a
}

func monitored(t testing.TB, log io.Writer) (journal.Store, *Monitor) {
	store, err := sqlite.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	m, err := NewMonitor(t.Context(), store, slog.New(slog.NewJSONHandler(log, nil)))
	must(t, err)
	return store, m
}

func TestMetricsAndLogs(t *testing.T) {
	var log bytes.Buffer
	store, m := monitored(t, &log)
	const odd = "a\"b\\c\né"
	spend := journal.Spend{Model: "m", Usage: &model.Usage{Input: 100, Cached: 60, Output: 7}, USD: new(0.25)}
	appends := []journal.Append{
		lived("a", odd, journal.ModelRequested{}, journal.ModelFailed{Model: "m", Kind: model.RateLimit}, journal.ModelRequested{}, journal.ModelReplied{Spend: spend},
			journal.ToolFinished{Tool: "t", Outcome: journal.Errored}, journal.TaskEnded{State: journal.Failed, Reason: "secret"}),
		lived("b", "b", journal.ModelReplied{Spend: journal.Spend{Model: "m"}}, journal.TaskParked{State: journal.Escalated, Reason: "secret"}),
	}
	for i := range 3 * maxValues {
		appends = append(appends, lived(fmt.Sprint(i), fmt.Sprint("agent", i), journal.TaskEnded{State: journal.Completed}))
	}
	must(t, store.Append(t.Context(), appends...))
	_, err := m.Metrics(t.Context()) // so that counting twice would show
	must(t, err)
	text, err := m.Metrics(t.Context())
	must(t, err)
	parser := expfmt.NewTextParser(prometheus.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	must(t, err)
	got := map[string]float64{}
	for name, family := range families {
		for _, s := range family.GetMetric() {
			got[key(name, s)] = s.GetCounter().GetValue() + s.GetGauge().GetValue() + s.GetHistogram().GetSampleSum()
		}
	}
	for name, want := range map[string]float64{
		"tasks escalated": 1, "tasks_ended_total " + odd + " failed": 1, "tasks_ended_total (other) completed": 2*maxValues + 1,
		"task_duration_seconds " + odd: 7, "queue_wait_seconds b": 1, "model_duration_seconds m": 1, "escalations_total b": 1,
		"model_calls_total m ok": 2, "model_calls_total m rate_limit": 1, "tool_calls_total t error": 1,
		"tokens_total m input": 100, "tokens_total m cache_read": 60, "cost_usd_total m": 0.25, "unpriced_calls_total m": 1, "cache_hits_total prompt": 1,
	} {
		if got["agentos_"+name] != want {
			t.Errorf("%s is %v, want %v", name, got["agentos_"+name], want)
		}
	}
	if got["agentos_goroutines"] < 1 {
		t.Errorf("no goroutine is counted in %s", text)
	}
	if lines := log.String(); strings.Contains(lines, "secret") || strings.Count(lines, TraceID("a")) != 2 ||
		!strings.Contains(lines, `"level":"WARN","msg":"run waits","run":"b","agent":"b","trace_id":"`+TraceID("b")+`","state":"escalated"`) {
		t.Errorf("the log is %.1000s", lines)
	}
}

func key(name string, s *dto.Metric) string {
	for _, label := range s.GetLabel() {
		name += " " + label.GetValue()
	}
	return name
}

// BenchmarkScrape has one task in a hundred still waiting.
func BenchmarkScrape(b *testing.B) {
	for _, tasks := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(tasks), func(b *testing.B) {
			store, _ := monitored(b, io.Discard)
			for i := 0; i < tasks; i += 100 {
				appends := []journal.Append{lived(fmt.Sprintf("%08d", i), "a", journal.TaskParked{State: journal.Blocked})}
				for j := 1; j < 100; j++ {
					appends = append(appends, lived(fmt.Sprintf("%08d", i+j), "a", journal.TaskEnded{State: journal.Completed}))
				}
				must(b, store.Append(b.Context(), appends...))
			}
			m, err := NewMonitor(b.Context(), store, slog.Default())
			for must(b, err); b.Loop(); must(b, err) {
				_, err = m.Metrics(b.Context())
			}
		})
	}
}

func TestAMadeUpToolNameIsContent(t *testing.T) {
	for _, content := range []bool{false, true} {
		spans := newFold(content).apply(journal.Event{Data: journal.ToolFinished{Tool: "secret", Outcome: journal.Missing}})
		if strings.Contains(spans[0].String(), "secret") != content {
			t.Errorf("content is %t: %s", content, spans[0])
		}
	}
}
