package mock

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// anthropic is Anthropic's Messages format, streamed.
type anthropic struct{}

func (anthropic) key(h http.Header) string {
	if token, ok := strings.CutPrefix(h.Get("Authorization"), "Bearer "); ok {
		return token
	}
	return h.Get("X-Api-Key")
}

func (anthropic) parse(r *http.Request, body []byte) (Request, error) {
	in, err := decodeClaude(body)
	if err != nil {
		return Request{}, err
	}
	if r.Header.Get("Anthropic-Version") != "2023-06-01" || in.Version != "" || !in.Stream {
		return Request{}, errors.New("the mock only streams version 2023-06-01, named in the header")
	}
	return in.read(in.Model)
}

var claudeErrors = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
	404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
}

func claudeError(status int, message string) string {
	kind, ok := claudeErrors[status]
	if !ok {
		kind = "api_error"
	}
	return fmt.Sprintf(`"error":{"type":%q,"message":%s}`, kind, quote(message))
}

func (anthropic) fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error",%s}`, claudeError(status, message))
}

func (anthropic) stream(w http.ResponseWriter, to Request, r Reply, hold func() bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	playClaude(to, r, hold, func(kind, data string) {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, data)
		_ = http.NewResponseController(w).Flush() // the client may have left
	})
}

// playClaude emits the events of a reply, with text and arguments split over several.
func playClaude(to Request, r Reply, hold func() bool, emit func(kind, data string)) {
	send := func(kind, members string) { emit(kind, strings.TrimSuffix(`{"type":"`+kind+`",`+members, ",")+"}") }
	index := 0
	block := func(start string, deltas ...string) {
		send("content_block_start", fmt.Sprintf(`"index":%d,"content_block":%s`, index, start))
		for _, delta := range deltas {
			send("content_block_delta", fmt.Sprintf(`"index":%d,"delta":%s`, index, delta))
		}
		send("content_block_stop", fmt.Sprintf(`"index":%d`, index))
		index++
	}
	split := func(kind, field, text, after string) (deltas []string) {
		for part := range strings.SplitAfterSeq(text, after) {
			deltas = append(deltas, fmt.Sprintf(`{"type":%q,%q:%s}`, kind, field, quote(part)))
		}
		return deltas
	}
	var input, output string
	if u := r.Usage; u != nil {
		input = fmt.Sprintf(`,"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}`, u.Input-u.Cached, u.Cached, min(1, u.Output))
		output = fmt.Sprintf(`,"usage":{"output_tokens":%d}`, u.Output)
	}
	send("message_start", `"message":{"type":"message","role":"assistant","content":[],"stop_reason":null`+input+`}`)
	send("ping", "")
	if r.Reasoning != "" {
		in, _ := decodeClaude([]byte(to.Body)) // it was accepted
		block(`{"type":"thinking","thinking":"","signature":""}`, append(split("thinking_delta", "thinking", r.Reasoning, " "),
			`{"type":"signature_delta","signature":"`+in.sign(to.Model, len(in.Messages), r.Reasoning)+`"}`)...)
	}
	if r.Text != "" {
		block(`{"type":"text","text":""}`, split("text_delta", "text", r.Text, " ")...)
	}
	if !hold() {
		return
	}
	for _, c := range r.Calls {
		block(fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, quote(c.ID), quote(c.Name)), split("input_json_delta", "partial_json", c.Args, ":")...)
	}
	stop := "end_turn"
	switch {
	case r.Cut:
		return
	case r.Error != "":
		send("error", claudeError(529, r.Error))
		return
	case r.Stop == OutputLimit:
		stop = "max_tokens"
	case r.Stop != EndOfTurn && len(r.Calls) > 0:
		stop = "tool_use"
	}
	send("message_delta", `"delta":{"stop_reason":"`+stop+`"}`+output)
	send("message_stop", "")
}
