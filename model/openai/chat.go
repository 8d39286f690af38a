// Package openai drives models through OpenAI's chat-completions API, at OpenAI
// or at any server that is compatible with it.
package openai

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// Config says which model to call, and where.
type Config struct {
	// Model is the provider's name for the model.
	Model string
	// BaseURL is the address that "chat/completions" is added to, such as
	// http://localhost:11434/v1. If it is set, none of the OPENAI_ environment
	// variables is used. The default is OPENAI_BASE_URL, or else OpenAI.
	BaseURL string
	// APIKey defaults to OPENAI_API_KEY if BaseURL is empty. Without a key,
	// calls to OpenAI fail, and calls to other servers carry none.
	APIKey string
	// MaxOutputTokens cuts each reply short. The default is the server's limit.
	MaxOutputTokens int
	// Price is nil by default, and costs are then reported as unknown.
	Price *model.Price
	// HTTPClient defaults to one that keeps a connection alive for every task.
	HTTPClient *http.Client
}

// Chat is a [model.Model] behind a chat-completions endpoint.
type Chat struct {
	config  Config
	dialect dialect
	client  sdk.Client
	err     error // why no call can be made with this config
}

const defaultBaseURL = "https://api.openai.com/v1"

// New returns the model that config describes. It does no I/O: a missing key
// or a malformed address fails each call.
func New(config Config) *Chat {
	// The client is a literal because sdk.NewClient always reads the environment.
	var options []option.RequestOption
	keyHint := "set the model's API key (OPENAI_API_KEY is not read when a base URL is set)"
	if config.BaseURL == "" {
		options = append(sdk.DefaultClientOptions(), option.WithAdminAPIKey(""))
		config.BaseURL = cmp.Or(os.Getenv("OPENAI_BASE_URL"), defaultBaseURL)
		config.APIKey = cmp.Or(config.APIKey, os.Getenv("OPENAI_API_KEY"))
		keyHint = "set OPENAI_API_KEY, or the model's API key"
	}
	config.APIKey = strings.TrimSpace(config.APIKey)
	c := &Chat{config: config, client: sdk.Client{Options: append(options,
		option.WithBaseURL(config.BaseURL),
		option.WithAPIKey(config.APIKey),
		option.WithHTTPClient(cmp.Or(config.HTTPClient, wire.Client)),
		option.WithMaxRetries(0),
	)}}

	base, err := url.Parse(config.BaseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		c.err = &model.Error{Kind: model.NotFound, Message: "the base URL is not an HTTP address: write it like " + defaultBaseURL}
		return c
	}
	c.dialect = dialectOf(base, config.Model)
	if config.APIKey == "" && base.Hostname() == "api.openai.com" {
		c.err = &model.Error{Kind: model.Auth, Message: "no API key for OpenAI: " + keyHint}
	}
	return c
}

// Info implements [model.Model].
func (c *Chat) Info() model.Info {
	return model.Info{Name: c.config.Model, Price: c.config.Price}
}

// Open implements [model.Model].
func (c *Chat) Open(prompt model.Prompt) model.Conversation {
	return &conversation{chat: c, prompt: prompt}
}

type conversation struct {
	chat   *Chat
	prompt model.Prompt

	body    *wire.Body // nil until the first call
	encoded int        // how many messages of the history are in body
	ids     wire.IDs
}

func (c *conversation) Next(ctx context.Context, history []model.Message, stream func(model.Delta)) (model.Reply, error) {
	if c.chat.err != nil {
		return model.Reply{}, c.chat.err
	}
	if err := c.encode(history); err != nil {
		return model.Reply{}, &model.Error{Kind: model.InvalidRequest, Message: "encode the request: " + err.Error()}
	}
	draft := draft{stream: stream}
	status, err := c.body.Send(ctx, c.post, draft.receive)
	if err == nil {
		err = draft.check()
	}
	switch {
	case err == nil:
		return draft.reply(c.chat.dialect), nil
	case ctx.Err() != nil:
		return model.Reply{Usage: draft.usage}, ctx.Err()
	}
	return model.Reply{Usage: draft.usage}, c.chat.classify(status, err)
}

func (c *conversation) post(ctx context.Context) (res *http.Response, err error) {
	err = c.chat.client.Post(ctx, "chat/completions", nil, &res, option.WithMiddleware(dropTelemetry, c.body.Attach))
	return res, err
}

// dropTelemetry removes the seven headers in which the SDK describes this
// machine. No server needs them, and each is checked, sorted and sent every step.
func dropTelemetry(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	for name := range req.Header {
		if strings.HasPrefix(name, "X-Stainless-") {
			delete(req.Header, name)
		}
	}
	return next(req)
}
