package mock

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// fail gives a wrong key as 400, and a wait in the body instead of a header.
func (gemini) fail(w http.ResponseWriter, status int, message string) {
	var detail string
	if wait := w.Header().Get("Retry-After"); wait != "" {
		w.Header().Del("Retry-After")
		detail = `{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":` + quote(wait+"s") + `}`
	}
	if status == http.StatusUnauthorized {
		status, detail = http.StatusBadRequest, `{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"API_KEY_INVALID"}`
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"code":%d,"message":%s,"details":[%s]}}`, status, quote(message), detail)
}

// stream signs the first call, or else an empty text at the end. A call arrives
// whole, so one whose arguments are cut short does not arrive at all.
func (gemini) stream(w http.ResponseWriter, to Request, r Reply, hold func() bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	var usage string
	if u := r.Usage; u != nil {
		usage = fmt.Sprintf(`,"usageMetadata":{"promptTokenCount":%d,"cachedContentTokenCount":%d,"candidatesTokenCount":%d,"thoughtsTokenCount":%d}`,
			u.Input, u.Cached, u.Output-u.Output/2, u.Output/2)
	}
	send := func(part, rest string) {
		fmt.Fprintf(w, `data: {"candidates":[{"content":{"parts":[{%s}],"role":"model"}%s}]%s}`+"\r\n\r\n", part, rest, usage)
		_ = http.NewResponseController(w).Flush() // the client may have left
	}
	sign := func(onCall bool) string {
		return `,"thoughtSignature":"` + base64.StdEncoding.EncodeToString([]byte(geminiSeal(to.Model, onCall)+r.Reasoning)) + `"`
	}
	if r.Reasoning != "" && strings.Contains(to.Body, `"includeThoughts":true`) {
		send(`"thought":true,"text":`+quote(r.Reasoning), "")
	}
	for word := range strings.SplitAfterSeq(r.Text, " ") {
		send(`"text":`+quote(word), "")
	}
	if !hold() {
		return
	}
	finish, last := "STOP", `"text":""`
	for i, c := range r.Calls {
		call, args := `"name":`+quote(c.Name), jsontext.Value(strings.TrimSpace(c.Args))
		if len(args) > 0 {
			if args.Compact() != nil || args.Kind() != '{' {
				finish = "MALFORMED_FUNCTION_CALL"
				break
			}
			call += `,"args":` + string(args)
		}
		if !to.oldGemini() {
			call += `,"id":` + quote(c.ID)
		}
		if call = `"functionCall":{` + call + `}`; i == 0 {
			call += sign(true)
		}
		send(call, "")
	}
	switch {
	case r.Cut:
		return
	case r.Error != "":
		fmt.Fprintf(w, "{\n  \"error\": {\"code\": 503, \"message\": %s}\n}\n", quote(r.Error)) // with no framing
		return
	case r.Stop == OutputLimit:
		finish = "MAX_TOKENS"
	case len(r.Calls) == 0:
		last += sign(false)
	}
	send(last, `,"finishReason":"`+finish+`"`)
}
