package mcp

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/agentos/agentos/internal/weburl"
)

// web carries requests to an HTTP server, with its headers and its token.
type web struct {
	config Config
	base   *http.Transport
	header http.Header
	tokens *tokens // nil if none may be sent
}

func newWeb(c Config) *web {
	w := &web{config: c, header: http.Header{}, base: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second,
	}}
	for name, value := range c.Headers {
		w.header.Set(name, value)
	}
	if w.header.Get("Authorization") == "" && c.Home != "" {
		w.tokens = newTokens(c)
	}
	return w
}

func (w *web) transport() sdk.Transport {
	return &sdk.StreamableClientTransport{
		Endpoint:             w.config.URL,
		HTTPClient:           &http.Client{Transport: w, CheckRedirect: sameOrigin},
		DisableStandaloneSSE: true, // a task keeps the tools that it started with
		MaxRetries:           2,    // of resuming a reply's stream, which sends no call again
		MaxEventSize:         maxMessage,
	}
}

// sameOrigin keeps headers, tokens and arguments from following a redirect elsewhere.
func sameOrigin(req *http.Request, via []*http.Request) error {
	if to := weburl.Origin(req.URL); to != weburl.Origin(via[0].URL) {
		return fmt.Errorf("it redirects to another origin, %s: if you trust that, configure it as the url", to)
	}
	if len(via) >= 10 {
		return errors.New("it redirects in a loop")
	}
	return nil
}

// A denial is a server's refusal of our credentials.
type denial struct {
	advice    string
	challenge http.Header
}

func (d *denial) Error() string { return d.advice }

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	token, err := w.tokens.access(ctx, "")
	if err != nil {
		return nil, err
	}
	resp, err := w.send(req, token)
	if err == nil && resp.StatusCode == http.StatusUnauthorized && token != "" {
		resp.Body.Close()
		if token, err = w.tokens.access(ctx, token); err == nil && token != "" {
			resp, err = w.send(req, token)
		}
	}
	if err != nil {
		return nil, err
	}
	scopes, lacking := wanted(resp.Header)
	if resp.StatusCode != http.StatusUnauthorized && (resp.StatusCode != http.StatusForbidden || !lacking) {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxMessage)
		return resp, nil
	}
	resp.Body.Close()
	denied := &denial{fmt.Sprintf("it needs you to sign in: run `agentos login %s`", w.config.Name), resp.Header}
	if w.header.Get("Authorization") != "" {
		denied.advice = "it refused the Authorization header: check its value"
	}
	deliveryOf(ctx).denied.Store(denied)
	return nil, errors.Join(denied, w.tokens.want(ctx, scopes))
}

// wanted returns the scopes that a challenge names, and whether a token lacked them.
func wanted(h http.Header) (scopes []string, lacking bool) {
	challenges, _ := oauthex.ParseWWWAuthenticate(h.Values("WWW-Authenticate")) // a malformed one names none
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return strings.Fields(c.Params["scope"]), c.Params["error"] == "insufficient_scope"
		}
	}
	return nil, false
}

// send counts a message as delivered from when it has a connection, unless the
// status says that it was turned away.
func (w *web) send(req *http.Request, token string) (resp *http.Response, err error) {
	ctx := req.Context()
	var counted atomic.Bool
	undo := func(string) {
		if counted.Swap(false) {
			deliveryOf(ctx).Add(-1)
		}
	}
	out := req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: undo, // net/http asks for a second only if the first carried nothing
		GotConn: func(httptrace.GotConnInfo) {
			if req.Method == http.MethodPost && !counted.Swap(true) {
				deliveryOf(ctx).Add(1)
			}
		},
	}))
	if req.GetBody != nil {
		if out.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	for name, values := range w.header {
		if out.Header.Get(name) == "" {
			out.Header[name] = values
		}
	}
	if token != "" {
		out.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err = w.base.RoundTrip(out)
	if err == nil && resp.StatusCode >= http.StatusTemporaryRedirect && resp.StatusCode < http.StatusInternalServerError {
		undo("")
	}
	return resp, err
}

// mask hides the tokens, which a server may quote, and the URL, which may hold a key.
func (w *web) mask(text string) string {
	if u, err := url.Parse(w.config.URL); err == nil {
		text = strings.ReplaceAll(text, u.RequestURI()+`"`, `"`)
	}
	return w.tokens.mask(text)
}
