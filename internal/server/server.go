// Package server serves a runtime over HTTP. Every route but /healthz is for someone
// who has shown a token, and goes through package api as that person.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/observe"
	"github.com/agentos/agentos/internal/server/a2a"
	"github.com/agentos/agentos/internal/server/agui"
	"github.com/agentos/agentos/internal/server/chat"
	"github.com/agentos/agentos/internal/server/console"
	"github.com/agentos/agentos/internal/server/mcp"
	"github.com/agentos/agentos/internal/server/web"
)

// A Server is the handler for one runtime.
type Server struct {
	Runtime *agentos.Runtime
	// Settings returns the config's, which may change between requests.
	Settings func() config.Server
	// AdminToken is a token for all tenants that is not stored.
	AdminToken string
	// Hooks, if set, takes the deliveries to /hooks/{name}.
	Hooks http.Handler
	// Monitor, if set, answers at /metrics.
	Monitor *observe.Monitor
	// Names are those of its TLS certificate.
	Names []string
	// Notice is how long it goes on answering with /healthz failing before it drains, so that a balancer can turn away first.
	Notice time.Duration
	Log    *slog.Logger

	leaving   atomic.Bool
	providers providers
	a2a       *a2a.Service
}

// Handler returns all of its routes.
func (s *Server) Handler() http.Handler {
	c := api.Client{Runtime: s.Runtime}
	private := http.NewServeMux()
	for _, route := range api.Routes {
		private.Handle(route.Method+" "+route.Path, s.operation(route))
	}
	private.HandleFunc(backupRoute.Method+" "+backupRoute.Path, s.backup)
	if s.Monitor != nil {
		private.HandleFunc("GET /metrics", s.metrics)
	}
	private.HandleFunc("GET /openapi.json", serveOpenAPI)
	private.HandleFunc("DELETE /session", s.signOut)
	private.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		web.Fail(w, api.NotFound("there is no route %.20s %.200s: see /openapi.json", r.Method, r.URL.Path))
	})
	private.Handle("/agui/", agui.New(c))
	private.Handle("/mcp", mcp.New(c))
	chat.Mount(private, c)
	s.a2a = &a2a.Service{Client: c, Log: s.Log, PrivatePush: func() bool { return s.Settings().PrivatePush }}
	s.a2a.Mount(private)
	private.Handle("/", console.New(c))

	// These prove who they are in their own ways.
	public := http.NewServeMux()
	public.HandleFunc("POST /session", s.signIn)
	public.HandleFunc("GET /session/oidc", s.beginOIDC)
	public.HandleFunc("GET /session/oidc/callback", s.finishOIDC)
	if s.Hooks != nil {
		public.Handle("POST /hooks/{name}", s.Hooks)
	}
	public.Handle("/", s.authenticated(private))
	return s.guarded(public)
}

// guarded refuses a request that a page of another site may have made a browser send.
func (s *Server) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h, settings, origin := w.Header(), s.Settings(), r.Header.Get("Origin")
		h.Set("Cache-Control", "no-store")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		listed := slices.Contains(settings.Origins, origin)
		if listed { // it brings its own token, and never gets to use a cookie
			h.Set("Access-Control-Allow-Origin", origin)
			h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
			h.Set("Access-Control-Expose-Headers", "*")
			r.Header.Del("Cookie")
		}
		switch {
		case r.URL.Path == "/healthz":
			s.health(w, r)
		case !s.answersTo(r.Host, settings):
			web.Fail(w, fmt.Errorf("%w: this server does not answer to the host %.200q: set server.url in its config", agentos.ErrForbidden, r.Host))
		case origin != "" && !listed && origin != s.base(r) && origin != scheme(r)+"://"+r.Host:
			web.Fail(w, fmt.Errorf("%w: a page at %.200q cannot use this server: list it under server.origins", agentos.ErrForbidden, origin))
		case listed && r.Method == http.MethodOptions:
			w.WriteHeader(http.StatusNoContent)
		default:
			next.ServeHTTP(w, r.WithContext(web.WithBase(r.Context(), s.base(r))))
		}
	})
}

// answersTo keeps a name that someone else controls from being pointed at this server.
func (s *Server) answersTo(host string, settings config.Server) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	public, err := url.Parse(settings.URL)
	return net.ParseIP(name) != nil || name == "localhost" || slices.Contains(s.Names, name) ||
		err == nil && name != "" && strings.EqualFold(public.Hostname(), name)
}

func scheme(r *http.Request) string {
	if r.TLS != nil {
		return "https"
	}
	return "http"
}

// base returns the address at which people reach the server.
func (s *Server) base(r *http.Request) string {
	return cmp.Or(strings.TrimSuffix(s.Settings().URL, "/"), scheme(r)+"://"+r.Host)
}

// Serve answers on a listener, and drives runs, until ctx ends and its Notice is over. It then takes
// no new request, lets critical calls end, and parks all other work for the next start.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	requests, hangUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer hangUp(nil)
	server := &http.Server{
		Handler: s.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return requests }, ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	go s.work(ctx)
	go s.a2a.Push(ctx)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.leaving.Store(true)
	time.Sleep(s.Notice)
	s.Log.Info("draining")
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = server.Shutdown(requests) // Close deals with what is left
	}()
	s.Runtime.Drain()
	select { // streams go on until here, so that they see how their runs were left
	case <-closed:
	case <-time.After(time.Second):
	}
	hangUp(agentos.ErrClosed)
	return server.Close()
}

// work outlasts a store that fails for a while.
func (s *Server) work(ctx context.Context) {
	for {
		err := s.Runtime.Work(ctx)
		if ctx.Err() != nil || errors.Is(err, agentos.ErrClosed) {
			return
		}
		s.Log.Error("cannot look for work", "error", err)
		time.Sleep(5 * time.Second)
	}
}
