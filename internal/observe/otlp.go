package observe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/agentos/agentos/internal/weburl"
)

// The protocols of OTLP.
const overProtobuf, overJSON, overGRPC = "http/protobuf", "http/json", "grpc"

// An Exporter sends spans to an OTLP receiver. It uses OTLP's message types over
// net/http, since the SDK would cost every process memory, whether or not it traces.
type Exporter struct {
	url, protocol string
	headers       map[string]string
	content       bool
	resource      resource.Resource
	client        http.Client
}

// FromEnv returns the exporter that the OTEL_ variables ask for, or nil if they ask for none.
// Its errors leave out the values that may hold a secret.
func FromEnv(getenv func(string) string) (*Exporter, error) {
	get := func(name string) string { return strings.TrimSpace(getenv("OTEL_" + name)) }
	word := func(name string) string { return strings.ToLower(get(name)) }
	option := func(name string) string { return cmp.Or(get("EXPORTER_OTLP_TRACES_"+name), get("EXPORTER_OTLP_"+name)) }
	exporters := strings.FieldsFunc(word("TRACES_EXPORTER"), func(r rune) bool { return r == ',' || r == ' ' })
	if word("SDK_DISABLED") == "true" || !slices.Contains(exporters, "otlp") && (len(exporters) > 0 || option("ENDPOINT") == "") {
		return nil, nil //nolint:nilnil // off is no error
	}
	x := &Exporter{
		protocol: cmp.Or(strings.ToLower(option("PROTOCOL")), overProtobuf),
		content:  slices.Contains([]string{"true", "span_only", "span_and_event"}, word("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")),
		client:   http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	switch x.protocol {
	case overProtobuf, overJSON:
		x.url = cmp.Or(get("EXPORTER_OTLP_TRACES_ENDPOINT"), strings.TrimSuffix(cmp.Or(option("ENDPOINT"), "http://localhost:4318"), "/")+"/v1/traces")
	case overGRPC:
		x.url = strings.TrimSuffix(cmp.Or(option("ENDPOINT"), "http://localhost:4317"), "/") + "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
		protocols := new(http.Protocols)
		protocols.SetHTTP2(true)
		protocols.SetUnencryptedHTTP2(true)
		x.client.Transport = &http.Transport{Protocols: protocols}
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %s, %s or %s, not %.40q", overProtobuf, overJSON, overGRPC, x.protocol)
	}
	if weburl.Parse(x.url) == nil {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL that begins with http:// or https://")
	}
	milliseconds, err := strconv.ParseUint(cmp.Or(option("TIMEOUT"), "10000"), 10, 31)
	if x.client.Timeout = time.Duration(milliseconds) * time.Millisecond; err != nil {
		return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT must be a number of milliseconds")
	}
	if x.headers, err = pairs(option("HEADERS")); err != nil {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_HEADERS %w", err)
	}
	attributes, err := pairs(get("RESOURCE_ATTRIBUTES"))
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES %w", err)
	}
	attributes["service.name"] = cmp.Or(get("SERVICE_NAME"), attributes["service.name"], "agentos")
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		x.resource.Attributes = append(x.resource.Attributes, textAttribute(key, attributes[key]))
	}
	return x, nil
}

func pairs(list string) (map[string]string, error) {
	all := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		key, value, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(value))
		if key = strings.TrimSpace(key); ok && key != "" && err == nil {
			all[key] = value
		} else if ok || key != "" {
			return nil, errors.New("must be written name=value,name=value, with percent-encoded values")
		}
	}
	return all, nil
}

// errRefused marks a failure that the same spans would meet again.
var errRefused = errors.New("the OTLP receiver refused them")

// encode returns the body of a request, and may spoil the spans. TracesData has the same encoding as an export request.
func (x *Exporter) encode(spans []*trace.Span) (body []byte, contentType string, err error) {
	data := &trace.TracesData{ResourceSpans: []*trace.ResourceSpans{{
		Resource: &x.resource, ScopeSpans: []*trace.ScopeSpans{{Scope: &common.InstrumentationScope{Name: "agentos"}, Spans: spans}},
	}}}
	if x.protocol == overJSON {
		for _, s := range spans {
			s.TraceId, s.SpanId, s.ParentSpanId = asHex(s.TraceId), asHex(s.SpanId), asHex(s.ParentSpanId)
			for _, link := range s.Links {
				link.TraceId, link.SpanId = asHex(link.TraceId), asHex(link.SpanId)
			}
		}
		body, err = protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(data)
		return body, "application/json", err
	}
	if body, err = proto.Marshal(data); x.protocol == overGRPC {
		return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...), "application/grpc", err
	}
	return body, "application/x-protobuf", err
}

// asHex returns the bytes whose base64, which protojson writes, is an id's hexadecimal, which OTLP wants.
func asHex(id []byte) []byte {
	spelt, _ := base64.StdEncoding.DecodeString(hex.EncodeToString(id)) // 16 or 32 such digits are valid
	return spelt
}

func (x *Exporter) send(ctx context.Context, spans []*trace.Span) error {
	body, contentType, err := x.encode(spans)
	if err != nil {
		return err
	}
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, x.url, bytes.NewReader(body)) // FromEnv has parsed it
	for name, value := range x.headers {
		request.Header.Set(name, value)
	}
	if request.Header.Set("Content-Type", contentType); x.protocol == overGRPC {
		request.Header.Set("TE", "trailers")
	}
	reply, err := x.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	defer reply.Body.Close()
	_, _ = io.CopyN(io.Discard, reply.Body, 1<<20) // trailers follow it
	const ok, invalidArgument = "0", "3"
	switch status := cmp.Or(reply.Trailer.Get("Grpc-Status"), reply.Header.Get("Grpc-Status")); {
	case reply.StatusCode == http.StatusBadRequest || reply.StatusCode == http.StatusRequestEntityTooLarge || status == invalidArgument:
		return errRefused
	case reply.StatusCode/100 != 2:
		return fmt.Errorf("the OTLP receiver answered with status %d", reply.StatusCode)
	case x.protocol == overGRPC && status != ok:
		return fmt.Errorf("the OTLP receiver answered with gRPC status %.10q", status)
	}
	return nil
}
