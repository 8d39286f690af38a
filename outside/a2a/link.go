package a2a

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/agentos/agentos/internal/weburl"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

const (
	// maxBody is the most bytes in one reply or stream.
	maxBody = 8 * tool.MaxOutput
	// readTimeout bounds a request that only reads.
	readTimeout = 30 * time.Second
)

// connect reads the agent's card, and returns a client for an interface that it names.
func (c Config) connect(ctx context.Context) (*a2aclient.Client, error) {
	home, err := url.Parse(c.URL)
	if err != nil {
		return nil, c.Check()
	}
	if !strings.HasSuffix(home.Path, ".json") {
		home = home.JoinPath(".well-known", "agent-card.json")
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	web := &http.Client{Transport: transport{home, c.Headers}}
	card, err := agentcard.NewResolver(web).Resolve(ctx, home.String())
	if err != nil {
		return nil, err
	}
	for _, i := range card.SupportedInterfaces {
		if i == nil {
			return nil, errors.New("its card lists a null interface")
		}
	}
	return a2aclient.NewFromCard(ctx, card, a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web))
}

// A transport adds headers to each request by itself, so that neither a card nor a redirect can carry them off.
type transport struct {
	home    *url.URL
	headers map[string]string
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Del("Referer")
	r.Header.Set(a2a.SvcParamVersion, string(a2a.Version))
	if weburl.Origin(r.URL) == weburl.Origin(t.home) {
		for name, value := range t.headers {
			r.Header.Set(name, value)
		}
	}
	r.Header.Set(model.HopHeader, model.HopOf(r.Context()).Encode(time.Now()))
	reply, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if reply.Body = http.MaxBytesReader(nil, reply.Body, maxBody); reply.StatusCode/100 != 4 {
		return reply, nil
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(reply.Body, 300)) // the status says enough
	return nil, refusal{reply.StatusCode, strings.TrimSpace(string(text))}
}

// A refusal is a reply with a status of 4xx.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.status, r.text) }

// refused reports whether the agent has said no to a request, as it would again.
func refused(err error) bool {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status != http.StatusRequestTimeout && r.status != http.StatusTooManyRequests
	}
	_, answered := errors.AsType[*a2a.Error](err)
	return answered && !errors.Is(err, a2a.ErrInternalError) && !errors.Is(err, a2a.ErrServerError) && !errors.Is(err, a2a.ErrInvalidAgentResponse)
}

// harmless reports whether a request that has failed is known to have done nothing.
func harmless(err error) bool {
	network, _ := errors.AsType[*net.OpError](err)
	_, turnedAway := errors.AsType[refusal](err)
	return turnedAway || refused(err) || network != nil && network.Op == "dial"
}
