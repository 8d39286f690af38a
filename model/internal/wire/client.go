// Package wire is what the HTTP model drivers share: a request body that grows
// in place, a bounded exchange with a server, the errors that end one, and ids
// and schemas that every provider accepts.
package wire

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/agentos/agentos/internal/weburl"
)

// Client is the default client of every driver. It keeps a connection for each
// of many thousands of tasks, where net/http's own keeps two for a host. It
// follows no redirect, because net/http would take a key's header to any host.
var Client = &http.Client{CheckRedirect: stay, Transport: &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         dial,
	ForceAttemptHTTP2:   true,
	HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
	TLSHandshakeTimeout: 30 * time.Second,
	MaxIdleConnsPerHost: 1 << 14,
	IdleConnTimeout:     90 * time.Second,
	DisableCompression:  true,    // a server that compresses holds tokens back
	WriteBufferSize:     4 << 10, // each task in flight holds one, and directConn sends the rest in one more system call
}}

// SameOrigin is [Client] for a driver that follows redirects within one server.
var SameOrigin = &http.Client{Transport: Client.Transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if weburl.Origin(next.URL) != weburl.Origin(via[0].URL) || len(via) >= 10 {
		return http.ErrUseLastResponse
	}
	return nil
}}

func stay(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Unsent is a transport that hands each request back as an error, which shows
// the address and the headers that an SDK would send.
type Unsent struct{ Request *http.Request }

// RoundTrip always fails, with an [Unsent] that holds r.
func (Unsent) RoundTrip(r *http.Request) (*http.Response, error) { return nil, Unsent{r} }

func (Unsent) Error() string { return "not sent" }

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: 30 * time.Second}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return directConn{conn}, nil
}

// A directConn sends what overflows the write buffer straight from the body's
// memory. Left alone, net/http copies it 32 KiB at a time through a new buffer.
type directConn struct{ net.Conn }

// ReadFrom can ignore the limit, which is the Content-Length: a [Body] has
// exactly that many bytes.
func (c directConn) ReadFrom(r io.Reader) (int64, error) {
	if limited, ok := r.(*io.LimitedReader); ok {
		r = limited.R
	}
	return io.Copy(c.Conn, r)
}
