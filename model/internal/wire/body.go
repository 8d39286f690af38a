package wire

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Body is a JSON request whose last member is an array that only grows. It is
// kept whole in one buffer, so that sending it takes no encoding and no copy.
type Body struct {
	buf []byte

	// readers counts the transports that may still be reading buf. One can
	// outlive its request, if that was cancelled or answered early.
	readers *atomic.Int32
}

const closing = "]}"

// Lenient is for all JSON on the wire. Text from a tool may be any bytes, local
// servers cut tokens in the middle of a character, and proxies repeat members.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// NewBody encodes request, a struct whose last field is an empty array.
func NewBody[T any](request *T) (*Body, error) {
	buf, err := json.Marshal(request, Lenient)
	if err != nil {
		return nil, err
	}
	return &Body{buf, new(atomic.Int32)}, nil
}

// traced returns a context whose requests stop counting as readers once they are written. The trace is new
// each time, because net/http chains the context's own into it for good.
func (b *Body) traced(ctx context.Context) context.Context {
	readers := b.readers
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { readers.Add(-1) }})
}

// unshare lets buf be changed, by leaving the old bytes to any transport that may still read them.
func (b *Body) unshare() {
	if b.readers.Load() != 0 {
		b.buf, b.readers = slices.Clone(b.buf), new(atomic.Int32)
	}
}

// Append adds an element to the end of b's array. On an error b is unchanged.
func Append[T any](b *Body, element *T) error {
	b.unshare()
	end := b.End()
	out := bytes.NewBuffer(b.buf[:end])
	if b.buf[end-1] != '[' {
		out.WriteByte(',')
	}
	err := json.MarshalWrite(out, element, Lenient)
	if err != nil {
		out.Truncate(end)
	}
	out.WriteString(closing)
	b.buf = out.Bytes()
	return err
}

// Attach is the SDK middleware that gives a request this body. A body passed
// to the SDK itself gets a wrapper that hides from net/http that it is in
// memory, and the headers then go out in a packet of their own.
//
// It also keeps an error's body from the SDK, which would read it without
// bound. [Body.Send] reads it.
func (b *Body) Attach(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	buf, readers := b.buf, b.readers
	req.GetBody = func() (io.ReadCloser, error) {
		readers.Add(1)
		return io.NopCloser(bytes.NewReader(buf)), nil
	}
	req.Body, _ = req.GetBody()
	req.ContentLength = int64(len(buf))
	req.Header.Set("Content-Type", "application/json")

	res, err := next(req)
	if err == nil && res.StatusCode >= http.StatusMultipleChoices {
		return nil, &Refusal{Status: res.StatusCode, Header: res.Header, unread: res.Body}
	}
	return res, err
}
