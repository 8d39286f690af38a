package gemini

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"cloud.google.com/go/auth"
	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// failure turns whatever ended a call into a [*model.Error], or the context's error.
func (s *server) failure(ctx context.Context, status int, err error) error {
	if token, ok := errors.AsType[*auth.Error](err); ok && token.Response != nil && !token.Temporary() {
		err = signInFailed(token)
	}
	return wire.Failure(ctx, status, err, s.config.APIKey, explain)
}

// A problem is an error as Google describes it.
type problem struct {
	Code    int                `json:"code"`
	Message string             `json:"message"`
	Details wire.GoogleDetails `json:"details"`
}

// parseProblem returns nil unless body is an error, alone or in an array.
func parseProblem(body []byte) *problem {
	if body = bytes.TrimSpace(body); !bytes.HasPrefix(body, []byte("[")) {
		body = []byte("[" + string(body) + "]")
	}
	var list []struct {
		Error *problem `json:"error"`
	}
	if json.Unmarshal(body, &list, wire.Lenient) != nil || len(list) == 0 {
		return nil
	}
	return list[len(list)-1].Error
}

func explain(r *wire.Refusal) model.Error {
	p := cmp.Or(parseProblem(r.Body), &problem{})
	return model.Error{
		Kind:       p.kind(cmp.Or(r.Status, p.Code)),
		Message:    cmp.Or(p.Message, strings.TrimSpace(string(r.Body)), http.StatusText(r.Status)),
		RetryAfter: cmp.Or(p.Details.RetryDelay(), r.RetryAfter()),
	}
}

// kind ignores the word "quota", which per-minute limits use too. The status
// is 0 for an error inside a stream that names none.
func (p *problem) kind(status int) model.ErrorKind {
	switch {
	case p.Details.DailyQuota(), p.Details.Because("BILLING_DISABLED"), status == http.StatusPaymentRequired,
		wire.Says(p.Message, "spending cap", "credits are depleted"):
		return model.Quota
	case status == http.StatusTooManyRequests:
		return model.RateLimit
	case status == http.StatusRequestEntityTooLarge, wire.Says(p.Message, "payload size exceeds"), wire.Says(p.Message, "input token count") && wire.Says(p.Message, "exceeds the maximum"):
		return model.Overflow
	case status == http.StatusUnauthorized, status == http.StatusForbidden,
		p.Details.Because("API_KEY_INVALID"), wire.Says(p.Message, "api key not valid", "api key expired"):
		return model.Auth
	case status == http.StatusNotFound:
		return model.NotFound
	case status == 0, status == http.StatusRequestTimeout, status >= 499: // 499 is the server's own cancellation
		return model.Unavailable
	}
	return model.InvalidRequest
}
