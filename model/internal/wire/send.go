package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	// MaxReply is the most bytes in one event, and in what a driver keeps of a reply.
	MaxReply = 16 << 20
	// EventSize counts towards MaxReply for each event, so that a flood of empty ones ends too.
	EventSize = 8
	// MaxParts is the most calls or blocks in a reply.
	MaxParts = 4096
	// StallTimeout is the longest wait for the next event. A local model that
	// reads a long prompt, or one that reasons in silence, takes many minutes.
	// Keep-alive comments do not extend it.
	StallTimeout = 20 * time.Minute

	maxRefusal     = 64 << 10
	refusalTimeout = 10 * time.Second
	drainTimeout   = time.Second
)

var (
	// ErrTooLarge ends a reply that passes [MaxReply].
	ErrTooLarge = fmt.Errorf("the reply is larger than %d MiB", MaxReply>>20)

	errStalled = fmt.Errorf("the server sent nothing for %v", StallTimeout)
)

// A Post makes one request, which it passes through [Body.Attach].
type Post func(context.Context) (*http.Response, error)

// Send posts b and passes each event of the reply to receive, until that
// reports the last one or fails, or the reply ends. An error status gives a
// [*Refusal]. The status is 0 if there was no response.
func (b *Body) Send(ctx context.Context, post Post, receive func(Event) (last bool, err error)) (status int, err error) {
	watched, cancel := context.WithCancelCause(b.traced(ctx))
	defer cancel(nil)
	watchdog := time.AfterFunc(StallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()

	res, err := post(watched)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		watchdog.Reset(refusalTimeout)
		refusal.read()
		return refusal.Status, refusal
	}
	if err == nil {
		defer res.Body.Close()
		status, err = res.StatusCode, follow(res.Body, watchdog, receive)
	}
	if err != nil && watched.Err() != nil {
		err = context.Cause(watched)
	}
	return status, err
}

func follow(body io.Reader, watchdog *time.Timer, receive func(Event) (bool, error)) error {
	events := openEvents(body)
	defer events.close()
	for {
		event, err := events.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read the reply: %w", err)
		}
		last, err := receive(event)
		if err != nil {
			return err
		}
		if last {
			break
		}
		watchdog.Reset(StallTimeout)
	}
	// A connection is reused only if its response was read to the end. The
	// reply is whole already, so a failure here costs just the connection.
	if events.err == nil {
		watchdog.Reset(drainTimeout)
		_, _ = io.Copy(io.Discard, body)
	}
	return nil
}
