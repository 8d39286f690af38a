//go:build linux

package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// A call is one of a tool. A prompt is a list of them, which the model makes in turn.
type call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func prompt(calls ...call) string { return string(must(json.Marshal(calls))) }

const chunk = `data: {"choices": [{"index": 0, "delta": %s, "finish_reason": %s}], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}` + "\n\n"

// answer is a model that remembers nothing. It repeats a call only if that met a full disk.
func answer(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct {
			Role    string `json:"role"`
			Content string `json:"content"`
		} `json:"messages"`
	}
	if json.UnmarshalRead(r.Body, &request) != nil {
		return // its sender was killed
	}
	var calls []call
	for _, m := range request.Messages {
		if m.Role == "user" && calls == nil {
			check(json.Unmarshal([]byte(m.Content), &calls))
		} else if m.Role == "tool" && !isFull(m.Content) {
			calls = calls[1:]
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, chunk, `{"content": "Well. "}`, "null")
	_ = http.NewResponseController(w).Flush() // as above
	// Most replies are quick and some are slow, since the journal is written differently for each.
	if len(request.Messages)%5 == 4 {
		time.Sleep(15 * time.Millisecond)
	}
	if len(calls) == 0 {
		fmt.Fprintf(w, chunk, `{"content": "Done."}`, `"stop"`)
	} else {
		const delta = `{"tool_calls": [{"index": 0, "id": "c%d", "type": "function", "function": %s}]}`
		fmt.Fprintf(w, chunk, fmt.Sprintf(delta, len(request.Messages), must(json.Marshal(calls[0]))), `"tool_calls"`)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func isFull(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "no space left") || strings.Contains(text, "disk is full") ||
		strings.Contains(text, "out of diskspace") || strings.Contains(text, "couldn't write") // git gives no cause when it is a ref
}
