package server

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/agentos/agentos/model"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/chat"
	"github.com/agentos/agentos/internal/server/console"
	"github.com/agentos/agentos/internal/server/web"
)

const (
	// sessionTime is how long a browser stays signed in.
	sessionTime = 12 * time.Hour
	// recheck is how soon a revocation ends a request that is under way, such as a stream.
	recheck = 5 * time.Second
)

// identify returns the token whose secret has a hash. A session lasts only as long as the token that it began with.
func (s *Server) identify(ctx context.Context, hash string) (agentos.Token, error) {
	if subtle.ConstantTimeCompare([]byte(hash), []byte(agentos.HashToken(s.AdminToken))) == 1 && s.AdminToken != "" {
		return agentos.Token{Actor: agentos.Actor{Name: agentos.Admin, Roles: []string{agentos.Admin}}}, nil
	}
	t, err := s.Runtime.Authenticate(ctx, hash)
	if err == nil && t.Parent != "" {
		_, err = s.identify(ctx, t.Parent)
	}
	return t, err
}

// cookie returns one that no script reads, and that no other site can have sent with a write.
// Browsers share cookies among a host's ports, so each address names its own. That is the
// public one, since a balancer may give each node a different Host.
func (s *Server) cookie(r *http.Request, name, value string, age time.Duration) *http.Cookie {
	c := &http.Cookie{
		Name: name + "-" + agentos.HashToken(s.base(r))[:8], Value: value, Path: "/", MaxAge: int(age.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(s.base(r), "https:"),
	}
	if c.Secure {
		c.Name = "__Host-" + c.Name
	}
	return c
}

func (s *Server) cookieValue(r *http.Request, name string) string {
	if c, err := r.Cookie(s.cookie(r, name, "", 0).Name); err == nil {
		return c.Value
	}
	return ""
}

const sessionCookie = "agentos"

// secret returns what a request proves itself with.
func (s *Server) secret(r *http.Request) (string, error) {
	if kind, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(kind, "Bearer") && strings.TrimSpace(secret) != "" {
		return strings.TrimSpace(secret), nil
	}
	secret := s.cookieValue(r, sessionCookie)
	switch {
	case secret == "":
		return "", fmt.Errorf("%w: send one as Authorization: Bearer, or in AGENTOS_TOKEN", errNoToken)
	case r.Method != http.MethodGet && r.Method != http.MethodHead && r.Header.Get("Origin") == "": // guarded has checked one that is there
		return "", fmt.Errorf("%w: a write that rests on a cookie must have an Origin", agentos.ErrForbidden)
	}
	return secret, nil
}

var errNoToken = &api.Error{Code: "unauthorized", Message: "a token is needed"}

// authenticated passes a request on as its token's actor, for as long as that token holds.
func (s *Server) authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fail := web.Fail
		if chat.Serves(r.URL.Path) {
			fail = chat.Fail
		}
		secret, err := s.secret(r)
		hash := agentos.HashToken(secret)
		var t agentos.Token
		if err == nil {
			t, err = s.identify(r.Context(), hash)
		}
		if errors.Is(err, agentos.ErrUnknownToken) && r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html") {
			console.SignIn(w, s.Settings().OIDC != nil, "")
			return
		} else if err != nil {
			fail(w, err)
			return
		}
		hop, err := model.DecodeHop(r.Header.Get(model.HopHeader), time.Now())
		if err != nil {
			fail(w, api.Invalid("%v", err))
			return
		}
		ctx, end := context.WithCancelCause(model.WithHop(agentos.As(r.Context(), t.Actor), hop))
		defer end(nil)
		var watch func()
		watch = func() {
			if _, err := s.identify(ctx, hash); errors.Is(err, agentos.ErrUnknownToken) {
				end(err)
			} else if ctx.Err() == nil {
				time.AfterFunc(recheck, watch)
			}
		}
		defer time.AfterFunc(recheck, watch).Stop()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// signIn trades a token for a session, so that the browser never keeps the token.
func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	body, err := web.Body(w, r, 4<<10)
	form, _ := url.ParseQuery(string(body)) // what cannot be read has no token
	hash := agentos.HashToken(strings.TrimSpace(form.Get("token")))
	var t agentos.Token
	if err == nil {
		t, err = s.identify(r.Context(), hash)
	}
	if err == nil && t.Session {
		err = agentos.ErrUnknownToken // or it could be renewed for ever
	}
	s.admit(w, r, agentos.Token{Actor: t.Actor, Parent: hash}, form.Get("next"), err)
}

// admit begins a session and sends the browser on to one of our pages, unless there is an error to show.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, t agentos.Token, next string, err error) {
	var secret string
	if t.Session, t.Expires = true, time.Now().Add(sessionTime); err == nil {
		_, secret, err = s.Runtime.Issue(r.Context(), t)
	}
	if err != nil {
		console.SignIn(w, s.Settings().OIDC != nil, err.Error())
		return
	}
	if !ownPage.MatchString(next) {
		next = "/"
	}
	http.SetCookie(w, s.cookie(r, sessionCookie, secret, sessionTime))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

var ownPage = regexp.MustCompile(`^/\w[\w/?&=%.+-]*$`)

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	t, err := s.Runtime.Authenticate(r.Context(), agentos.HashToken(s.cookieValue(r, sessionCookie)))
	if err == nil && t.Session {
		_, err = s.Runtime.Revoke(agentos.As(r.Context(), agentos.Actor{Roles: []string{agentos.Admin}}), t.ID)
	}
	if err != nil {
		web.Fail(w, err)
		return
	}
	http.SetCookie(w, s.cookie(r, sessionCookie, "", -time.Second))
	w.WriteHeader(http.StatusNoContent)
}
