//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
)

// ServeHTTP is the model. It makes the shape's calls, each with its number for an id, and then answers.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body bytes.Buffer
	body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	if _, err := io.Copy(&body, r.Body); err != nil {
		return
	}
	const mark, chunk = `"tool_call_id":"c`, `data: {"choices": [{"index": 0, "delta": %s}]}` + "\n\n"
	step, stop := 0, "stop"
	if i := bytes.LastIndex(body.Bytes(), []byte(mark)); i >= 0 {
		digits, _, _ := bytes.Cut(body.Bytes()[i+len(mark):], []byte(`"`))
		step = must(strconv.Atoi(string(digits))) + 1
	}
	w.Header().Set("Content-Type", "text/event-stream")
	name, args, answer := s.reply(s.n, step)
	if name != "" {
		stop = "tool_calls"
		fmt.Fprintf(w, chunk, fmt.Sprintf(`{"tool_calls": [{"index": 0, "id": "c%d", "type": "function", "function": {"name": %q, "arguments": %q}}]}`, step, name, args))
	}
	for piece := range slices.Chunk([]byte(answer), 40) {
		fmt.Fprintf(w, chunk, fmt.Sprintf(`{"content": %q}`, piece))
	}
	fmt.Fprintf(w, `data: {"choices": [{"index": 0, "delta": {}, "finish_reason": %q}], "usage": {"prompt_tokens": %d, "completion_tokens": 10}}`+"\n\ndata: [DONE]\n\n", stop, body.Len()/4)
}
