package anthropic

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

func explain(r *wire.Refusal) model.Error {
	p := parseProblem(r.Body)
	p.Message = cmp.Or(p.Message, string(bytes.TrimSpace(r.Body)), http.StatusText(r.Status))
	return model.Error{Kind: p.kind(r), Message: p.Message, RetryAfter: r.RetryAfter()}
}

// A problem is an error as a server describes it.
type problem struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// parseProblem reads a problem that is under "error", bare as at Bedrock, or in
// an array as at Vertex. A body that is none of these is left to speak for itself.
func parseProblem(body []byte) problem {
	var in struct {
		problem
		Error problem `json:"error"`
	}
	_ = json.Unmarshal(bytes.Trim(body, "[] \r\n"), &in, wire.Lenient, json.MatchCaseInsensitiveNames(true))
	return cmp.Or(in.Error, in.problem)
}

// statuses gives the status that an error inside a stream would have had outside it.
var statuses = map[string]int{
	"invalid_request_error": 400, "authentication_error": 401, "billing_error": 402, "permission_error": 403,
	"not_found_error": 404, "request_too_large": 413, "rate_limit_error": 429,
	"validationException": 400, "throttlingException": 429, // Bedrock
}

// kind goes by the body first, because 400 and 429 each cover several causes.
func (p problem) kind(r *wire.Refusal) model.ErrorKind {
	status, retry := cmp.Or(r.Status, statuses[p.Type]), r.Header.Get("X-Should-Retry")
	switch {
	case status == http.StatusPaymentRequired, bytes.Contains(r.Body, []byte("spend_limit_reached")),
		status == http.StatusBadRequest && wire.Says(p.Message, "usage limit", "spend limit", "credit balance"),
		status == http.StatusTooManyRequests && retry == "false":
		return model.Quota
	case status == http.StatusTooManyRequests:
		return model.RateLimit
	case status == http.StatusRequestEntityTooLarge, wire.Says(p.Message, "prompt is too long", "input is too long", "exceed context limit"):
		return model.Overflow
	case retry == "true":
		return model.Unavailable
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return model.Auth
	case status == http.StatusNotFound, status/100 == 3, wire.Says(p.Message, "model identifier is invalid"):
		return model.NotFound
	case wire.Says(p.Message, "blocked by content filtering"):
		return model.Refusal
	case retry != "false" && (status == 0 || status == http.StatusRequestTimeout || status == http.StatusConflict || status >= 500):
		return model.Unavailable
	}
	return model.InvalidRequest
}
