package openai

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// unreadable is the failure for an event that reports an error or, if err is
// set, did not decode.
func unreadable(event wire.Event, err error) error {
	if err == nil || parseProblem(event.Data).Message != "" {
		return &wire.Refusal{Body: bytes.Clone(event.Data)}
	}
	return fmt.Errorf("malformed reply: %w", err)
}

func badCall() error {
	return &model.Error{Kind: model.BadToolCall, Message: "the model wrote a tool call that cannot be read"}
}

// A credentialError is how Azure's libraries mark a failure to get or send credentials.
type credentialError interface {
	error
	NonRetriable()
}

// failure turns whatever ended a call into a [*model.Error], or the context's error.
func (e *endpoint) failure(ctx context.Context, status int, err error) error {
	if _, denied := errors.AsType[credentialError](err); denied {
		err = &model.Error{Kind: model.Auth, Message: err.Error()}
	}
	return wire.Failure(ctx, status, err, e.config.APIKey, e.dialect.explain)
}

func (d *dialect) explain(r *wire.Refusal) model.Error {
	p := parseProblem(r.Body)
	out := model.Error{
		Message:    cmp.Or(string(p.Message), strings.TrimSpace(string(r.Body)), http.StatusText(r.Status)),
		RetryAfter: cmp.Or(r.RetryAfter(), p.Details.RetryDelay()),
	}
	if p.Metadata.Raw != "" {
		out.Message += ": " + string(p.Metadata.Raw)
	}
	out.Kind = d.kind(p, cmp.Or(r.Status, p.status()), out)
	switch should := r.Header.Get("X-Should-Retry"); {
	case should == "true" && !out.Kind.Recoverable():
		out.Kind = model.Unavailable
	case should == "false" && out.Kind == model.RateLimit:
		out.Kind = model.Quota
	case should == "false" && out.Kind == model.Unavailable:
		out.Kind = model.InvalidRequest
	}
	return out
}

// kind goes by the body first, because one status covers several causes.
// The status is 0 for an error inside a stream that names none.
func (d *dialect) kind(p problem, status int, e model.Error) model.ErrorKind {
	named := func(names ...string) bool {
		return slices.Contains(names, string(p.Code)) || slices.Contains(names, string(p.Type))
	}
	says := func(phrases ...string) bool { return wire.Says(e.Message, phrases...) }
	switch {
	case named("tool_use_failed"):
		return model.BadToolCall
	case named("content_filter", "invalid_prompt"):
		return model.Refusal
	case d.quotaIsRate && named("insufficient_quota"), status == http.StatusPaymentRequired && e.RetryAfter > 0:
		return model.RateLimit
	case status == http.StatusPaymentRequired, p.Details.DailyQuota(),
		named("insufficient_quota", "credit_balance_exhausted", "project_spend_limit_exceeded", "Arrearage"):
		return model.Quota
	case status == http.StatusTooManyRequests:
		return model.RateLimit
	case status == http.StatusRequestEntityTooLarge, named("context_length_exceeded", "exceed_context_size_error"),
		says("maximum context length", "prompt is too long", "range of input length"),
		says("input token count") && says("exceeds the maximum"):
		return model.Overflow
	case named("rate_limit_exceeded", "rate_limit_error"):
		return model.RateLimit
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		named("invalid_api_key", "authentication_error"), says("api key not valid"):
		return model.Auth
	case status == http.StatusNotFound, named("model_not_found"):
		return model.NotFound
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status >= http.StatusInternalServerError:
		return model.Unavailable
	case status != 0, named("invalid_request_error"):
		return model.InvalidRequest
	}
	return model.Unavailable
}

// A problem is an error as a server describes it.
type problem struct {
	Message    loose `json:"message"`
	Type       loose `json:"type"`
	Code       loose `json:"code"`
	StatusCode loose `json:"status_code"`
	Metadata   struct {
		Raw loose `json:"raw"` // from OpenRouter, the words of the provider behind it
	} `json:"metadata"`
	Details wire.GoogleDetails `json:"details"`

	Error loose `json:"error"` // another problem, or just its message
}

// parseProblem reads what it can of a problem that is bare, under "error", or
// in an array. A body that is none of these is left to speak for itself.
func parseProblem(body []byte) problem {
	var list []problem
	if json.Unmarshal(body, &list, wire.Lenient) != nil || len(list) == 0 {
		list = make([]problem, 1)
		_ = json.Unmarshal(body, &list[0], wire.Lenient)
	}
	p := list[0]
	if strings.HasPrefix(string(p.Error), "{") {
		_ = json.Unmarshal([]byte(p.Error), &p, wire.Lenient)
	} else {
		p.Message = cmp.Or(p.Message, p.Error)
	}
	return p
}

// status returns the HTTP status that p names, or 0.
func (p problem) status() int {
	status, _ := strconv.Atoi(string(cmp.Or(p.StatusCode, p.Code)))
	if status < 400 || status > 599 {
		return 0
	}
	return status
}
