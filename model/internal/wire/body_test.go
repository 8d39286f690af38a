package wire

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func newList(t *testing.T) *Body {
	t.Helper()
	b, err := NewBody(&struct{ List []string }{})
	if err != nil {
		t.Fatal(err)
	}
	add(t, b, "a")
	return b
}

func add(t *testing.T, b *Body, element string) {
	t.Helper()
	if err := Append(b, &element); err != nil {
		t.Fatal(err)
	}
}

func send(ctx context.Context, b *Body, url string, do func(*http.Request) (*http.Response, error)) error {
	_, err := b.Send(ctx, func(ctx context.Context) (*http.Response, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
		if err != nil {
			return nil, err
		}
		return b.Attach(req, do)
	}, func(Event) (bool, error) { return true, nil })
	return err
}

func TestBodyGrowsInPlaceOnceSent(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer s.Close()
	b := newList(t)
	b.buf = append(make([]byte, 0, 1<<10), b.buf...)
	start := &b.buf[0]
	for range 3 {
		if err := send(t.Context(), b, s.URL, func(req *http.Request) (*http.Response, error) {
			res, err := Client.Do(req)
			if err == nil {
				_, err = io.Copy(io.Discard, res.Body)
			}
			return res, err
		}); err != nil {
			t.Fatal(err)
		}
		add(t, b, "b")
	}
	if &b.buf[0] != start {
		t.Error("the body was copied")
	}
}

func TestAbandonedRequestKeepsItsBytes(t *testing.T) {
	b := newList(t)
	var unread io.Reader
	err := send(t.Context(), b, "http://local.test", func(req *http.Request) (*http.Response, error) {
		unread = req.Body
		return nil, context.Canceled
	})
	add(t, b, "b")
	if old, _ := io.ReadAll(unread); err == nil || string(old) != `{"List":["a"]}` || string(b.buf) != `{"List":["a","b"]}` {
		t.Errorf("after %v the transport reads %s and the body is %s", err, old, b.buf)
	}
}

func TestFailedAppendLeavesTheBodyWhole(t *testing.T) {
	b := newList(t)
	if err := Append(b, new(jsontext.Value(`{"cut`))); err == nil || string(b.buf) != `{"List":["a"]}` {
		t.Errorf("after %v the body is %s", err, b.buf)
	}
}

func TestATraceHearsOnlyOfItsOwnRequest(t *testing.T) {
	b := newList(t)
	var heard [3]int
	for step := range heard {
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { heard[step]++ }})
		if err := send(ctx, b, "http://local.test", func(req *http.Request) (*http.Response, error) {
			httptrace.ContextClientTrace(req.Context()).WroteRequest(httptrace.WroteRequestInfo{})
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		}); err != nil {
			t.Fatal(err)
		}
		add(t, b, "b")
	}
	if heard != [3]int{1, 1, 1} || b.readers.Load() != 0 {
		t.Errorf("the steps' traces heard of %v requests, and %d readers are left", heard, b.readers.Load())
	}
}
