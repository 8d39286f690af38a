package mcp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/tool/mcp"
)

func handler(server *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
}

func serve(t *testing.T, h http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func TestHTTPFaults(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	stream := func(events string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, events)
		}
	}
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed to another origin") })
	for _, c := range []struct {
		says    string
		fault   http.HandlerFunc
		inDoubt bool
	}{
		{"Too Many Requests", status(429), false},
		{"Forbidden", status(403), false},
		{"check its value", status(401), false},
		{"another origin", http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP, false},
		{"Bad Gateway", status(502), true},
		{"EOF", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
		{"without response", stream(""), true},
		{"cannot resume", stream("id: 1\nretry: 1\ndata:\n\n"), true},
	} {
		t.Run(c.says, func(t *testing.T) {
			var calls atomic.Int32
			good := handler(newServer())
			server := serve(t, func(w http.ResponseWriter, r *http.Request) {
				equal(t, r.Header.Get("Authorization"), "Bearer mine")
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				switch {
				case r.Method == http.MethodGet:
					http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"cannot resume"}}`, http.StatusBadRequest)
				case bytes.Contains(body, []byte(`"echo"`)):
					calls.Add(1)
					c.fault(w, r)
				default:
					good.ServeHTTP(w, r)
				}
			})
			set := open(t, mcp.Config{URL: server.URL + "/mcp?key=hush", Headers: map[string]string{"authorization": "Bearer mine"}})
			equal(t, strings.Contains(fails(t, set, "echo", c.inDoubt, c.says).Error(), "hush"), false)
			call(t, set, "pid", "")
			equal(t, calls.Load(), 1)
		})
	}
}

func TestAServerThatRestartsOrStops(t *testing.T) {
	var current atomic.Value
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		current.Load().(http.Handler).ServeHTTP(w, r)
	})
	server.Config.SetKeepAlivesEnabled(false) // a call on a connection that is just closing is in doubt
	set := open(t, mcp.Config{URL: server.URL})
	for range 2 {
		current.Store(handler(newServer()))
		call(t, set, "pid", "")
	}
	server.Close()
	_ = fails(t, set, "pid", false, "refused")
}

func TestAServerThatKnowsOnlyTheNewestProtocol(t *testing.T) {
	good := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return newServer() }, &sdk.StreamableHTTPOptions{Stateless: true})
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") < "2026" {
			http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"too old"}}`, http.StatusBadRequest)
			return
		}
		good.ServeHTTP(w, r)
	})
	equal(t, call(t, open(t, mcp.Config{URL: server.URL}), "echo", "{}").Text, "key-1 {}")
}

func TestAnEndlessListIsCutOff(t *testing.T) {
	server := newServer()
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, r sdk.Request) (sdk.Result, error) {
			if method != "tools/list" {
				return next(ctx, method, r)
			}
			page := &sdk.ListToolsResult{NextCursor: "more"}
			for range 500 {
				page.Tools = append(page.Tools, &sdk.Tool{Name: "again"})
			}
			return page, nil
		}
	})
	_, err := open(t, mcp.Config{URL: serve(t, handler(server).ServeHTTP).URL}).List(t.Context())
	contains(t, fmt.Sprint(err), "over the limit of 5000 tools")
}

func TestSilenceEndsOneCallAndSparesTheOthers(t *testing.T) {
	server, arrived, release := newServer(), make(chan bool), make(chan bool)
	server.AddTool(&sdk.Tool{Name: "wait", InputSchema: map[string]string{"type": "object"}},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			arrived <- true
			<-release
			return text("done"), nil
		})
	set := open(t, mcp.Config{URL: serve(t, handler(server).ServeHTTP).URL})
	start := func(ctx context.Context) <-chan error {
		done := make(chan error, 1)
		go func() {
			_, err := set.Run(ctx, "s__wait", tool.Call{})
			done <- err
		}()
		<-arrived
		return done
	}
	ctx, cancel := context.WithCancel(t.Context())
	impatient, patient := start(ctx), start(t.Context())
	cancel()
	equal(t, errors.Is(<-impatient, tool.ErrInDoubt), true)
	_, err := set.Run(ctx, "s__wait", tool.Call{})
	equal(t, errors.Is(err, context.Canceled) && !errors.Is(err, tool.ErrInDoubt), true)
	call(t, set, "pid", "")
	close(release)
	must(t, <-patient)
}
