package testenv

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// A Cable passes connections on to the server that it is plugged into, or drops them.
type Cable struct {
	// URL is the server's, through the cable.
	URL string

	t       testing.TB
	mu      sync.Mutex
	refused chan struct{}
	address string
	open    []net.Conn
}

// NewCable returns one for a server's URL, not plugged in.
func NewCable(t testing.TB, server string) *Cable {
	t.Helper()
	u, err := url.Parse(server)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	u.Host = listener.Addr().String()
	c := &Cable{URL: u.String(), t: t, refused: make(chan struct{}, 1)}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.join(near)
		}
	}()
	return c
}

func (c *Cable) join(near net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	far, err := net.Dial("tcp", c.address)
	if err != nil {
		if near.Close(); len(c.refused) == 0 {
			c.refused <- struct{}{}
		}
		return
	}
	go func() { _, _ = io.Copy(near, far); near.Close() }()
	go func() { _, _ = io.Copy(far, near); far.Close() }()
	c.open = append(c.open, near)
}

// Plug breaks all connections, and takes new ones to a server's URL unless that is empty.
func (c *Cable) Plug(server string) {
	u, err := url.Parse(server)
	must(c.t, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		conn.Close()
	}
	c.address, c.open, c.refused = u.Host, nil, make(chan struct{}, 1)
}

// Refused yields once the cable has dropped a connection since it was last plugged.
func (c *Cable) Refused() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refused
}
