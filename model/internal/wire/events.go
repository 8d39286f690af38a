package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"
)

// An Event is the data of one server-sent event. It is valid until the next.
type Event struct {
	Data []byte
	// Plain marks JSON that came with no framing and ran to the end of the body:
	// the answer of a server that does not stream, or an error.
	Plain bool
}

// events splits a body into events. It goes by the bytes and not by the
// Content-Type, which compatible servers and proxies get wrong.
type events struct {
	body  io.Reader
	err   error // what ended body, perhaps ahead of the lines still buffered
	lines *bufio.Scanner
	buf   [4 << 10]byte
	data  []byte
}

var eventsPool = sync.Pool{New: func() any { return new(events) }}

func openEvents(body io.Reader) *events {
	e := eventsPool.Get().(*events)
	e.body, e.err, e.lines = body, nil, bufio.NewScanner(e)
	e.lines.Buffer(e.buf[:], MaxReply)
	return e
}

func (e *events) close() {
	e.body, e.lines = nil, nil
	eventsPool.Put(e)
}

func (e *events) Read(p []byte) (n int, err error) {
	n, e.err = e.body.Read(p)
	return n, e.err
}

// next returns the next event that has data, or io.EOF at a clean end.
func (e *events) next() (Event, error) {
	e.data = e.data[:0]
	plain := false
	for e.lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(e.lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			if len(e.data) > 0 && !plain {
				return Event{Data: e.data}, nil
			}
			continue
		}
		if plain = plain || line[0] == '{' || line[0] == '['; !plain {
			field, value, _ := bytes.Cut(line, []byte(":"))
			if string(field) != "data" {
				continue
			}
			line = bytes.TrimSpace(value)
		}
		if len(e.data) > 0 {
			e.data = append(e.data, '\n')
		}
		if e.data = append(e.data, line...); len(e.data) > MaxReply {
			return Event{}, ErrTooLarge
		}
	}
	switch err := e.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Event{}, ErrTooLarge
	case err != nil:
		return Event{}, err
	case len(e.data) == 0:
		return Event{}, io.EOF
	}
	return Event{Data: e.data, Plain: plain}, nil // some servers omit the last blank line
}
