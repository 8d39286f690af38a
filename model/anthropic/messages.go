// Package anthropic drives models through Anthropic's Messages API. The packages
// below it reach the same API on Amazon Bedrock and Google Vertex AI.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// Config says which model to call, and where. Its BaseURL is the address that
// "v1/messages" is added to.
type Config = model.Config

// Messages is a [model.Model] behind a Messages endpoint.
type Messages struct {
	config   Config
	traits   traits
	platform Platform
	// connected holds the platform's options, which are nil until it has
	// connected. Taking them is a lock that a cancelled call can stop waiting for.
	connected chan []option.RequestOption
}

// A Platform is a service that hosts the Messages API.
type Platform struct {
	// Name tags reasoning, which goes back only to the platform that signed it.
	Name string
	// Version is the platform's name for the version of the API.
	Version string
	// Connect returns the SDK's options for the address and the credentials. Each
	// model call runs it until it has succeeded once.
	Connect func(context.Context) ([]option.RequestOption, error)
}

const (
	defaultHost    = "api.anthropic.com"
	defaultBaseURL = "https://" + defaultHost
	// apiVersion is the format that this package writes and reads, and the one that
	// proxies and compatible servers know. The SDK's default has no sampling settings.
	apiVersion = "2023-06-01"
)

// New returns the model that config describes. It does no I/O: a missing key or
// a malformed address fails each call. Without a BaseURL it reads ANTHROPIC_BASE_URL,
// and ANTHROPIC_API_KEY or else ANTHROPIC_AUTH_TOKEN.
func New(config Config, options ...option.RequestOption) *Messages {
	address, withKey := config.BaseURL, withAPIKey
	hint := "set the model's API key (ANTHROPIC_API_KEY is not read when a base URL is set)"
	if address == "" {
		address, hint = cmp.Or(os.Getenv("ANTHROPIC_BASE_URL"), defaultBaseURL), "set ANTHROPIC_API_KEY, or the model's API key"
		if config.APIKey = cmp.Or(config.APIKey, os.Getenv("ANTHROPIC_API_KEY")); config.APIKey == "" {
			config.APIKey, withKey = os.Getenv("ANTHROPIC_AUTH_TOKEN"), option.WithAuthToken
		}
	}
	config.APIKey = strings.TrimSpace(config.APIKey)
	var host string
	base, err := wire.ParseBase(address, defaultBaseURL)
	if err == nil {
		host = base.Hostname()
	}
	own := []option.RequestOption{option.WithBaseURL(address)}
	if config.APIKey != "" {
		own = append(own, withKey(config.APIKey))
	} else if host == defaultHost {
		err = &model.Error{Kind: model.Auth, Message: "no API key for Anthropic: " + hint}
	}
	name := "anthropic"
	if host != defaultHost {
		name += "@" + host
	}
	return On(config, Platform{Name: name, Version: apiVersion, Connect: func(context.Context) ([]option.RequestOption, error) {
		return slices.Concat(own, options), err
	}})
}

// withAPIKey uses the header of [apiVersion], where the SDK's option sends a bearer token.
func withAPIKey(key string) option.RequestOption { return option.WithHeader("X-Api-Key", key) }

// On returns the model that config describes, on a platform. It reads no environment variable.
func On(config Config, platform Platform) *Messages {
	m := &Messages{config: config, traits: traitsOf(config.Model), platform: platform, connected: make(chan []option.RequestOption, 1)}
	if config.MaxOutputTokens == 0 {
		m.config.MaxOutputTokens = m.traits.defaultOutput(config.Window)
	}
	m.connected <- nil
	return m
}

func (m *Messages) connect(ctx context.Context) (options []option.RequestOption, err error) {
	select {
	case options = <-m.connected:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { m.connected <- options }()
	if options != nil {
		return options, nil
	}
	if m.config.BaseURL != "" {
		if _, err := wire.ParseBase(m.config.BaseURL, defaultBaseURL); err != nil {
			return nil, err
		}
	}
	if options, err = m.platform.Connect(ctx); err != nil {
		return nil, err
	}
	return append(slices.Clip(options), option.WithMaxRetries(0)), nil
}

// Info implements [model.Model].
func (m *Messages) Info() model.Info { return m.config.Info() }

// Open implements [model.Model].
func (m *Messages) Open(prompt model.Prompt) model.Conversation {
	return &conversation{model: m, prompt: prompt}
}

type conversation struct {
	model  *Messages
	prompt model.Prompt

	request *request // nil until the first call
	without without
	warned  bool
}

func (c *conversation) Next(ctx context.Context, history []model.Message, stream func(model.Delta)) (model.Reply, error) {
	d := draft{stream: stream}
	status, err := c.send(ctx, history, &d)
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok && status == http.StatusBadRequest && c.giveWay(explain(refusal).Message, len(history)) {
		status, err = c.send(ctx, history, &d) // the first was refused unanswered, and cost nothing
	}
	if err != nil {
		return model.Reply{Usage: d.usage.normalize()}, wire.Failure(ctx, status, err, c.model.config.APIKey, explain)
	}
	reply := model.Reply{Message: d.message(), Stop: stops[d.stop], Usage: d.usage.normalize()}
	reply.Message.Native = c.request.keep(d.parts)
	if !c.warned {
		reply.Warnings, c.warned = c.request.warnings, true
	}
	return reply, nil
}

func (c *conversation) send(ctx context.Context, history []model.Message, d *draft) (status int, err error) {
	options, err := c.model.connect(ctx)
	if err != nil {
		return 0, err
	}
	if err := c.encode(history); err != nil {
		c.request = nil
		return 0, wire.Unencodable(err)
	}
	// The client is a literal because sdk.NewClient reads the environment. The body
	// is attached ahead of the platform's middleware, which rewrites and signs it.
	api := sdk.Client{Options: []option.RequestOption{
		option.WithHTTPClient(wire.Client),
		option.WithHeader("Anthropic-Version", c.model.platform.Version),
		option.WithMiddleware(c.request.body.Attach),
	}}
	status, err = c.request.body.Send(ctx, func(ctx context.Context) (res *http.Response, err error) {
		err = api.Post(ctx, "v1/messages", nil, &res, options...)
		return res, err
	}, d.receive)
	if err != nil {
		return status, err
	}
	return status, d.check()
}

func (c *conversation) encode(history []model.Message) (err error) {
	if c.request == nil {
		if c.request, err = newRequest(c.model, c.prompt, c.without); err != nil {
			return err
		}
	}
	return c.request.extend(history)
}

// without is what a server has refused, and a conversation can do without.
type without struct {
	thinkingBefore int // the position in the history
	outputMode     bool
}

// giveWay reports whether a refusal objects to something that can be left out, and
// leaves it out. Such refusals depend on the account, so they cannot be foreseen.
func (c *conversation) giveWay(message string, length int) bool {
	before := c.without
	switch {
	case wire.Says(message, "bound to a different conversation", "invalid `signature`", "invalid `data` in `redacted_thinking`"):
		c.without.thinkingBefore = length
	case len(c.prompt.Output) > 0 && wire.Says(message, "output_config.format", "structured_outputs", "schema is too complex", "grammar is too large"):
		c.without.outputMode = true
	}
	if c.without == before {
		return false
	}
	c.request = nil
	return true
}
