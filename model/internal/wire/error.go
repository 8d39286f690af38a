package wire

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/weburl"
	"github.com/agentos/agentos/model"
)

// ParseBase reads a base URL. Its error shows the example, since the address may hold a password.
func ParseBase(text, example string) (*url.URL, error) {
	base := weburl.Parse(text)
	if base == nil {
		return nil, &model.Error{Kind: model.NotFound, Message: "the base URL is not an HTTP address: write it like " + example}
	}
	return base, nil
}

// Unencodable is the failure of a request that could not be written.
func Unencodable(err error) error {
	return &model.Error{Kind: model.InvalidRequest, Message: "encode the request: " + err.Error()}
}

// Failure turns whatever ended a call into the context's error, or else a [*model.Error] that does not
// hold key. The driver explains a server's refusal. An error of no known kind counts as [model.Unavailable].
func Failure(ctx context.Context, status int, err error, key string, explain func(*Refusal) model.Error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	out := model.Error{Kind: model.Unavailable, Message: err.Error()}
	if known, ok := errors.AsType[*model.Error](err); ok {
		out = *known
	} else if r, ok := errors.AsType[*Refusal](err); ok {
		out = explain(r)
		if to, _, _ := strings.Cut(r.Header.Get("Location"), "?"); r.Status/100 == 3 && to != "" {
			out.Message = fmt.Sprintf("the redirect to %.200q is not followed: if you trust that address, put it in the base URL", to)
		}
	}
	out.Status, out.Message = status, redact(out.Message, key)
	return &out
}

// Says reports whether a message, in any case, holds one of the lower-case phrases.
func Says(message string, phrases ...string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// redact makes a server's words fit for the journal: without key, which some
// servers echo, of bounded length, and valid UTF-8.
func redact(message, key string) string {
	const mask, maxMessage, shortKey = "[key]", 2000, 8
	if len(key) >= shortKey {
		message = strings.ReplaceAll(message, key, mask)
	} else if word, err := regexp.Compile(`\b` + regexp.QuoteMeta(key) + `\b`); key != "" && err == nil {
		message = word.ReplaceAllString(message, mask) // a placeholder such as "x" is also part of many words
	}
	if len(message) > maxMessage {
		message = message[:maxMessage] + "…"
	}
	return strings.ToValidUTF8(message, "")
}
