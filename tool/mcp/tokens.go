package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// authClient talks to authorisation servers. It has none of the configured headers.
var authClient = &http.Client{Timeout: 30 * time.Second, CheckRedirect: sameOrigin}

// A grant is what a sign-in leaves on disk.
type grant struct {
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	Resource     string           `json:"resource"`
	Token        oauth2.Token     `json:"token"`
	// Scopes are those that the next sign-in asks for: all that the server has wanted.
	Scopes []string `json:"scopes"`
}

// tokens keeps the grant for one server, in a file that processes share. A nil
// *tokens has none and keeps none.
type tokens struct {
	path string

	mu   sync.Mutex
	used []string // the latest access tokens
}

// newTokens names the file after the URL too, so a token never goes to another.
func newTokens(c Config) *tokens {
	sum := sha256.Sum256([]byte(c.Name + " " + c.URL))
	return &tokens{path: filepath.Join(c.Home, "mcp", fmt.Sprintf("%x.json", sum[:16]))}
}

// access returns a token other than the rejected one, or "" if that takes a sign-in.
func (t *tokens) access(ctx context.Context, rejected string) (string, error) {
	if t == nil {
		return "", nil
	}
	usable := func(g *grant) bool { return g.Token.Valid() && g.Token.AccessToken != rejected }
	g, err := t.read()
	if err == nil && !usable(g) && g.Token.RefreshToken != "" {
		err = t.update(ctx, func(latest *grant) error {
			if g = latest; usable(g) || g.Token.RefreshToken == "" {
				return nil // another caller got there first
			}
			return g.refresh(ctx)
		})
	}
	if err != nil || g.Token.AccessToken == rejected {
		return "", err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if token := g.Token.AccessToken; token != "" && !slices.Contains(t.used, token) {
		t.used = append(t.used[max(len(t.used)-7, 0):], token)
	}
	return g.Token.AccessToken, nil
}

func (g *grant) refresh(ctx context.Context) error {
	// A refresh token may work only once, so the answer is awaited even if the caller leaves.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, authClient)
	// This is the library's one way to send the resource, which MCP requires, with a refresh.
	token, err := (&clientcredentials.Config{
		ClientID: g.ClientID, ClientSecret: g.ClientSecret, TokenURL: g.TokenURL, AuthStyle: g.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Token.RefreshToken}, "resource": {g.Resource}},
	}).Token(ctx)
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case ok && refusal.Response.StatusCode < http.StatusInternalServerError && refusal.Response.StatusCode != http.StatusTooManyRequests:
		g.Token = oauth2.Token{}
	case err != nil:
		return fmt.Errorf("renew the sign-in: %w", withoutBody(err))
	default:
		g.Token = *token
	}
	return nil
}

// withoutBody drops what a token endpoint said, which may quote a secret.
func withoutBody(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fmt.Errorf("the authorisation server answered %s", strings.TrimSpace(refusal.Response.Status+" "+refusal.ErrorCode))
	}
	return err
}

// want has the next sign-in ask for these scopes too.
func (t *tokens) want(ctx context.Context, scopes []string) error {
	if t == nil || len(scopes) == 0 {
		return nil
	}
	return t.update(ctx, func(g *grant) error {
		g.Scopes = union(g.Scopes, scopes)
		return nil
	})
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (t *tokens) mask(text string) string {
	if t == nil {
		return text
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, token := range t.used {
		text = strings.ReplaceAll(text, token, "[token]")
	}
	return text
}

// read takes a damaged file for an empty one, which the next sign-in replaces.
func (t *tokens) read() (*grant, error) {
	data, err := os.ReadFile(t.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var g grant
	if json.Unmarshal(data, &g) != nil {
		g = grant{}
	}
	return &g, nil
}

// update changes the grant under a lock. Readers need none: the file is replaced whole.
func (t *tokens) update(ctx context.Context, change func(*grant) error) error {
	if err := os.MkdirAll(filepath.Dir(t.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(t.path + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	g, err := t.read()
	if err != nil {
		return err
	}
	// Opened first, so that a folder that cannot be written costs no refresh token.
	next, err := os.OpenFile(t.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	if err = change(g); err == nil {
		err = json.MarshalWrite(next, g)
	}
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), t.path)
}
