// Package web is what the server's handlers share: bounded bodies, errors and event streams.
package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/journal"
)

// patience is how long a client may take to send a body, or to take a write.
const patience = time.Minute

// Body reads a request's, unless it is over a limit.
func Body(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := &api.Error{Code: "too_large", Message: fmt.Sprintf("the body is over this route's limit of %d KiB", limit>>10)}
	if r.ContentLength > limit {
		return nil, tooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience)) // a recorder has none
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	} else if err != nil {
		return nil, api.Invalid("the body could not be read: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// JSON replies with a value.
func JSON[T any](w http.ResponseWriter, status int, value T) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value, journal.JSON, jsontext.AllowInvalidUTF8(true)) // the client has gone
	_, _ = io.WriteString(w, "\n")
}

// Impatient drops a client that stops reading, however long the reply is.
type Impatient struct{ http.ResponseWriter }

func (w Impatient) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(patience)) // a recorder has none
	return w.ResponseWriter.Write(data)
}

// Flush leaves its error for the next write to meet.
func (w Impatient) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

// Fail replies with an error.
func Fail(w http.ResponseWriter, err error) {
	refusal, status := api.Classify(err)
	Advise(w, status)
	JSON(w, status, refusal)
}

// Advise sets the headers that go with an error's status.
func Advise(w http.ResponseWriter, status int) {
	switch status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
}

// heartbeat is how often a quiet stream says that it is alive.
const heartbeat = 15 * time.Second

// A Stream is a reply of server-sent events. A reader that takes nothing for a minute is dropped.
type Stream struct {
	w     http.ResponseWriter
	mu    sync.Mutex
	timer *time.Timer
	err   error
}

// NewStream begins one. The handler must close it before it returns.
func NewStream(w http.ResponseWriter) *Stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	s := &Stream{w: w}
	s.mu.Lock()
	s.timer = time.AfterFunc(heartbeat, func() { _ = s.Write(":\n\n") }) // the next event meets the same error
	s.mu.Unlock()
	_ = s.Write("")
	return s
}

// Write sends whole events, or comments.
func (s *Stream) Write(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		control := http.NewResponseController(s.w)
		_ = control.SetWriteDeadline(time.Now().Add(patience))
		_, err := io.WriteString(s.w, text)
		s.err = errors.Join(err, control.Flush())
		s.timer.Reset(heartbeat)
	}
	return s.err
}

// Data sends one line of data, after any other fields.
func (s *Stream) Data(fields string, data []byte) error {
	return s.Write(fields + "data: " + string(data) + "\n\n")
}

// Close ends its heartbeat.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = io.ErrClosedPipe
	s.timer.Stop()
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Time{})
}

type baseKey struct{}

// WithBase returns a context that knows the address at which people reach the server.
func WithBase(ctx context.Context, url string) context.Context {
	return context.WithValue(ctx, baseKey{}, url)
}

// Base returns that address, with no slash at its end.
func Base(ctx context.Context) string {
	url, _ := ctx.Value(baseKey{}).(string)
	return url
}
