package openai

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// steps returns a history of n calls, each with a result of 1 KiB.
func steps(n int) []model.Message {
	history := []model.Message{hello}
	for i := range n {
		history = append(history, turn(i, calling("call_"+strconv.Itoa(i)))...)
		history[len(history)-1].Text = strings.Repeat("x", 1<<10)
	}
	return history
}

// BenchmarkEncodeStep encodes one step an operation, in conversations of
// several lengths. The cost of a step should be the same in all of them.
func BenchmarkEncodeStep(b *testing.B) {
	for name, open := range drivers {
		for _, length := range []int{50, 500, 5000} {
			b.Run(fmt.Sprint(name, "/", length, "_steps"), func(b *testing.B) {
				m, history := open(local), steps(length)
				var c *conversation
				b.ReportAllocs()
				for i := 0; b.Loop(); i = (i + 1) % length {
					if i == 0 {
						c = m.Open(model.Prompt{}).(*conversation)
					}
					if err := c.encode(history[:3+2*i]); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkCall sends one request over loopback in three ways. The figures
// include the server, and only the driver decodes the reply.
func BenchmarkCall(b *testing.B) {
	reply := callsF("call_1", `{"n":1}`) + finish("tool_calls") + counted + done
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, reply)
	}))
	defer s.Close()
	chat := New(Config{Model: "m", BaseURL: s.URL, APIKey: "k"})
	discard := func(res *http.Response, err error) error {
		if err != nil {
			return err
		}
		defer res.Body.Close()
		_, err = io.Copy(io.Discard, res.Body)
		return err
	}
	for _, length := range []int{10, 250} {
		history, c := steps(length), chat.Open(model.Prompt{})
		var capture server
		next(b.Context(), capture.chat(local).Open(model.Prompt{}), history...)
		body := []byte(capture.sent)

		run := func(name string, call func() error) {
			b.Run(fmt.Sprint(length, "_steps/", name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := call(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("net_http", func() error {
			return discard(wire.Client.Post(s.URL, "application/json", bytes.NewReader(body))) //nolint:bodyclose // discard closes it
		})
		run("sdk", func() error {
			var res *http.Response
			err := chat.client.Post(b.Context(), "chat/completions", body, &res)
			return discard(res, err)
		})
		run("driver", func() error {
			_, err := c.Next(b.Context(), history, func(model.Delta) {})
			return err
		})
	}
}
