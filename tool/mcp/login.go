package mcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/agentos/agentos/internal/weburl"
)

// loginTimeout is how long a person has to sign in.
const loginTimeout = 10 * time.Minute

// Login signs a person in to an HTTP server, and keeps the tokens under Home. It
// calls open with the page that they must visit, in a browser on this machine.
func Login(ctx context.Context, c Config, open func(url string) error) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	if err := login(ctx, c, open); err != nil {
		return fmt.Errorf("sign in to %s: %w", c.Name, withoutBody(err))
	}
	return nil
}

func login(ctx context.Context, c Config, open func(string) error) error {
	if err := Check(c); err != nil {
		return err
	}
	store := newWeb(c).tokens
	if c.URL == "" || store == nil {
		return errors.New("signing in is for a server with a url and no Authorization header, and needs a state folder")
	}
	earlier, err := store.read()
	if err != nil {
		return err
	}
	refusal := &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}
	if refusal.Header, err = challenge(ctx, c); err != nil {
		return err
	}
	back, err := listen()
	if err != nil {
		return err
	}
	defer back.close()

	var resource string
	flow := &auth.AuthorizationCodeHandlerConfig{
		Client:                authClient,
		RequestRefreshToken:   true,
		AcceptUnadvertisedIss: true,
		ScopeFilter:           func(found []string) []string { return union(found, earlier.Scopes) },
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "AgentOS", RedirectURIs: []string{back.url}, GrantTypes: []string{"authorization_code", "refresh_token"},
			ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: "none",
		}},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			page := weburl.Parse(args.URL)
			if page == nil {
				return nil, errors.New("the server's sign-in page is not a web address")
			}
			resource = page.Query().Get("resource")
			return back.await(ctx, page, open)
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			return oauth2.StaticTokenSource(token), store.update(ctx, func(g *grant) error {
				*g = grant{
					ClientID: client.ClientID, ClientSecret: client.ClientSecret, TokenURL: client.Endpoint.TokenURL,
					AuthStyle: client.Endpoint.AuthStyle, Resource: resource, Token: *token, Scopes: client.Scopes,
				}
				return nil
			})
		},
	}
	if c.ClientID != "" {
		flow.PreregisteredClient = &oauthex.ClientCredentials{ClientID: c.ClientID}
		if c.ClientSecret != "" {
			flow.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: c.ClientSecret}
		}
	}
	handler, err := auth.NewAuthorizationCodeHandler(flow)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, nil)
	if err != nil {
		return err
	}
	return handler.Authorize(ctx, req, refusal)
}

// challenge returns the headers with which the server refuses a stranger. One that
// guards only its calls sends none, and is found by its well-known addresses.
func challenge(ctx context.Context, c Config) (http.Header, error) {
	c.Home = ""
	stranger := newSet(c)
	defer stranger.Close()
	_, err := stranger.tools(ctx)
	if denied, ok := errors.AsType[*denial](err); ok {
		return denied.challenge, nil
	}
	return nil, err
}

// A callback is the loopback address to which the browser returns.
type callback struct {
	url      string
	listener net.Listener
}

func listen() (*callback, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return &callback{"http://" + listener.Addr().String() + "/callback", listener}, nil
}

func (c *callback) close() { c.listener.Close() }

func (c *callback) await(ctx context.Context, page *url.URL, open func(string) error) (*auth.AuthorizationResult, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != page.Query().Get("state") {
			http.Error(w, "This is not the sign-in that AgentOS is waiting for.", http.StatusBadRequest)
			return
		}
		http.Error(w, "You can close this page and return to the terminal.", http.StatusOK)
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	server.SetKeepAlivesEnabled(false) // so closing the listener is all the clean-up there is
	go server.Serve(c.listener)        //nolint:errcheck // it ends when the listener closes
	if err := open(page.String()); err != nil {
		return nil, err
	}
	select {
	case answer := <-answers:
		if answer.Has("error") {
			return nil, fmt.Errorf("the authorisation server refused: %q %q", answer.Get("error"), answer.Get("error_description"))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the browser did not return: %w", ctx.Err())
	}
}
