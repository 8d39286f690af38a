package model

import (
	"fmt"
	"time"
)

// An Error is a failed model call, classified by its driver.
type Error struct {
	Kind       ErrorKind
	Status     int           // the HTTP status: 200 if a reply had begun, 0 if there was none
	Message    string        // the provider's own words, where it gave any
	RetryAfter time.Duration // how long the provider asked us to wait, or 0
}

func (e *Error) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	return fmt.Sprintf("HTTP %d: %s", e.Status, e.Message)
}

// ErrorKind is the class of an [Error]. It alone decides what happens next.
type ErrorKind string

// The recoverable kinds.
const (
	Unavailable ErrorKind = "unavailable"   // no connection, a timeout, a 5xx, or a cut or malformed reply
	RateLimit   ErrorKind = "rate_limit"    // too many requests or tokens for now
	BadToolCall ErrorKind = "bad_tool_call" // the model wrote a call that cannot be parsed
	EmptyReply  ErrorKind = "empty_reply"   // the model wrote neither text nor a call
)

// The fatal kinds.
const (
	Auth           ErrorKind = "auth"            // the key is missing, wrong or not allowed to do this
	Quota          ErrorKind = "quota"           // the account is out of money or allowance
	NotFound       ErrorKind = "not_found"       // no such model or address
	Overflow       ErrorKind = "overflow"        // the request does not fit the context window
	InvalidRequest ErrorKind = "invalid_request" // the provider refuses the request as it is
	Refusal        ErrorKind = "refusal"         // the model or a content filter declined
)

// Recoverable reports whether the same request may succeed later.
func (k ErrorKind) Recoverable() bool {
	return k == Unavailable || k == RateLimit || k == BadToolCall || k == EmptyReply
}
