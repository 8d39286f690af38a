package mock

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"
)

// bedrockClaude is the Messages format in AWS's binary frames. It takes [Key] as
// a bearer token, or as the id of an access key, whose signature it does not verify.
type bedrockClaude struct{}

// vertexClaude is the Messages format at Google's address.
type vertexClaude struct{ anthropic }

func (bedrockClaude) key(h http.Header) string {
	if scope, signed := strings.CutPrefix(h.Get("Authorization"), "AWS4-HMAC-SHA256 Credential="); signed {
		id, _, _ := strings.Cut(scope, "/")
		return id
	}
	return strings.TrimPrefix(h.Get("Authorization"), "Bearer ")
}

func (bedrockClaude) parse(r *http.Request, body []byte) (Request, error) {
	return parseCloudClaude(body, r.PathValue("model"), "bedrock-2023-05-31", false)
}

func (vertexClaude) parse(r *http.Request, body []byte) (Request, error) {
	model, streams := strings.CutSuffix(r.PathValue("call"), ":streamRawPredict")
	if !streams {
		return Request{}, errors.New("the mock only streams")
	}
	return parseCloudClaude(body, model, "vertex-2023-10-16", true)
}

func parseCloudClaude(body []byte, model, version string, stream bool) (Request, error) {
	in, err := decodeClaude(body)
	if err != nil {
		return Request{}, err
	}
	if in.Version != version || in.Model != "" || in.Stream != stream {
		return Request{}, fmt.Errorf("the body needs anthropic_version %s, no model, and stream %t", version, stream)
	}
	return in.read(model)
}

func (bedrockClaude) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"message":%s}`, quote(message))
}

func (vertexClaude) fail(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `[{"error":{"code":%d,"message":%s}}]`, status, quote(message))
}

func (bedrockClaude) stream(w http.ResponseWriter, to Request, r Reply, hold func() bool) {
	w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	playClaude(to, r, hold, func(kind, data string) {
		class, name, payload := "event", "chunk", `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(data))+`"}`
		if kind == "error" {
			class, name, payload = "exception", "serviceUnavailableException", `{"message":`+quote(r.Error)+`}`
		}
		frame := eventstream.Message{Payload: []byte(payload)}
		frame.Headers.Set(":message-type", eventstream.StringValue(class))
		frame.Headers.Set(":"+class+"-type", eventstream.StringValue(name))
		_ = eventstream.NewEncoder().Encode(w, frame) // the client may have left
		_ = http.NewResponseController(w).Flush()
	})
}
