package api

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
)

// Malformed explains why JSON could not be read, and names the field.
func Malformed(err error) error {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return Invalid("the body is not valid JSON: %.300s", strings.TrimPrefix(err.Error(), "jsontext: "))
	case errors.Is(err, json.ErrUnknownName):
		return Invalid("there is no field %.100q", strings.TrimPrefix(string(wrong.JSONPointer), "/"))
	case wrong.JSONPointer == "":
		return Invalid("the body must be a JSON object")
	case wrong.Err != nil:
		return Invalid("the field %.100s is not valid: %.200v", wrong.JSONPointer[1:], wrong.Err)
	}
	return Invalid("the field %.100s has the wrong type", wrong.JSONPointer[1:])
}

// Invalid returns an [agentos.ErrInvalid].
func Invalid(format string, args ...any) error {
	return &Error{Code: "invalid", Message: fmt.Sprintf(format, args...)}
}

// NotFound returns a [journal.ErrNotFound].
func NotFound(format string, args ...any) error {
	return &Error{Code: "not_found", Message: fmt.Sprintf(format, args...)}
}

// An Error is how a failure travels.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// classes lists the codes from the most specific, each with the errors that it stands for.
var classes = []struct {
	code   string
	status int
	errs   []error
}{
	{"unauthorized", http.StatusUnauthorized, []error{agentos.ErrUnknownToken, agentos.ErrForbidden}},
	{"forbidden", http.StatusForbidden, []error{agentos.ErrForbidden}},
	{"not_found", http.StatusNotFound, []error{journal.ErrNotFound, knowledge.ErrNotFound, agentos.ErrInvalid}},
	{"not_found", http.StatusNotFound, []error{knowledge.ErrNotFound}},
	{"too_large", http.StatusRequestEntityTooLarge, []error{errTooLarge, agentos.ErrInvalid}},
	{"conflict", http.StatusConflict, []error{errStale, agentos.ErrInvalid}},
	{"invalid", http.StatusBadRequest, []error{agentos.ErrInvalid}},
	{"stopped", http.StatusLocked, []error{agentos.ErrStopped}},
	{"elsewhere", http.StatusConflict, []error{agentos.ErrElsewhere}},
	{"full", http.StatusTooManyRequests, []error{agentos.ErrFull}},
	{"closed", http.StatusServiceUnavailable, []error{agentos.ErrClosed}},
}

var errTooLarge, errStale = errors.New("too large"), errors.New("stale")

// Is reports whether the code stands for an error.
func (e *Error) Is(target error) bool {
	for _, c := range classes {
		if c.code == e.Code {
			return slices.Contains(c.errs, target)
		}
	}
	return false
}

// Classify returns an error as it travels, and its HTTP status.
func Classify(err error) (*Error, int) {
	if _, stale := errors.AsType[*knowledge.Conflict](err); stale {
		err = &Error{"conflict", err.Error()}
	}
	for _, c := range classes {
		if errors.Is(err, c.errs[0]) {
			return &Error{c.code, err.Error()}, c.status
		}
	}
	return &Error{"internal", err.Error()}, http.StatusInternalServerError
}
