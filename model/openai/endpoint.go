// Package openai drives models through OpenAI's chat-completions, Responses and
// embeddings APIs: at OpenAI, at Azure, or at any server that is compatible.
package openai

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// Config says which model to call, where, and how.
//
// BaseURL is the address that "chat/completions" is added to, such as
// http://localhost:11434/v1. If it is set, none of the OPENAI_ environment
// variables is used. The default is OPENAI_BASE_URL, or else OpenAI.
//
// Vendor is one of openai, azure, deepseek, qwen, openrouter, groq, mistral,
// ollama and gemini. The default goes by the host. Any other name gets the
// common format, and keeps its reasoning when its address changes.
//
// At Azure, BaseURL is the resource's endpoint, perhaps with ?api-version=…, and
// Model is the deployment. For Entra, leave out APIKey and pass the option
// [azure.WithTokenCredential].
type Config = model.Config

// An endpoint is a model at a server, whichever API it is called through.
type endpoint struct {
	config  Config
	dialect dialect
	client  sdk.Client
	err     error // why no call can be made with this config

	// routing is the body that the SDK sees. Azure's middleware parses it to find
	// the deployment, which in the real body would cost more with every step.
	routing []byte
	// templates has the request that the SDK makes for each path, if that is the same every time. It is
	// nil where an option, such as one that fetches tokens, may change it.
	templates *sync.Map
	window    atomic.Int64 // what the server has said its window is, or 0
}

const (
	defaultBaseURL = "https://api.openai.com/v1"
	azureVersion   = "2025-04-01-preview" // a dated version that has the Responses API
)

func newEndpoint(config Config, custom []option.RequestOption) *endpoint {
	var options []option.RequestOption
	keyHint := "set the model's API key (OPENAI_API_KEY is not read when a base URL is set)"
	if config.BaseURL == "" && (config.Vendor == "" || config.Vendor == "openai") {
		options = append(sdk.DefaultClientOptions(), option.WithAdminAPIKey(""))
		config.BaseURL = cmp.Or(os.Getenv("OPENAI_BASE_URL"), defaultBaseURL)
		config.APIKey = cmp.Or(config.APIKey, os.Getenv("OPENAI_API_KEY"))
		keyHint = "set OPENAI_API_KEY, or the model's API key"
	}
	config.APIKey = strings.TrimSpace(config.APIKey)
	e := &endpoint{config: config}

	base, err := url.Parse(config.BaseURL)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		e.err = &model.Error{Kind: model.NotFound, Message: "the base URL is not an HTTP address: write it like " + defaultBaseURL}
		return e
	}
	e.dialect = dialectOf(base, config)
	// Under /openai/v1, Azure is called just as OpenAI is.
	if e.dialect.name == "azure" && !strings.HasSuffix(strings.TrimSuffix(base.Path, "/"), "/v1") {
		options = append(options, e.azureOptions(*base)...)
	} else {
		options = append(options, option.WithBaseURL(config.BaseURL), option.WithAPIKey(config.APIKey))
		if len(custom) == 0 {
			e.templates = new(sync.Map)
		}
	}
	switch {
	case config.APIKey != "":
	case base.Hostname() == "api.openai.com":
		e.err = &model.Error{Kind: model.Auth, Message: "no API key for OpenAI: " + keyHint}
	case e.dialect.name == "azure" && len(custom) == 0:
		e.err = &model.Error{Kind: model.Auth, Message: "no credentials for Azure: set the model's API key"}
	}
	// The client is a literal because sdk.NewClient always reads the environment.
	options = append(options, option.WithHTTPClient(wire.Client), option.WithMaxRetries(0))
	e.client = sdk.Client{Options: append(options, custom...)}
	return e
}

func (e *endpoint) azureOptions(base url.URL) []option.RequestOption {
	e.routing, _ = json.Marshal(map[string]string{"model": e.config.Model}, lenient) // a string always encodes
	version := cmp.Or(base.Query().Get("api-version"), azureVersion)
	base.RawQuery = ""
	options := []option.RequestOption{azure.WithEndpoint(base.String(), version)}
	if e.config.APIKey != "" {
		options = append(options, azure.WithAPIKey(e.config.APIKey))
	}
	return options
}

// Info describes the model. Its window is no larger than the server has said it is.
func (e *endpoint) Info() model.Info {
	info := e.config.Info()
	if window := int(e.window.Load()); window > 0 {
		info.Window = min(window, cmp.Or(info.Window, window))
	}
	return info
}

// A receiver puts a reply together from its events.
type receiver interface {
	receive(wire.Event) (last bool, err error)
	// check says why a stream that ended without an error is still not a reply.
	check() error
}

// call posts body to path. It fails with a [*model.Error] or the context's error.
func (e *endpoint) call(ctx context.Context, path string, body *wire.Body, r receiver) error {
	status, err := body.Send(ctx, func(ctx context.Context) (*http.Response, error) { return e.post(ctx, path, body) }, r.receive)
	if err == nil {
		err = r.check()
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return e.classify(status, err)
}

// post spares a step the SDK's work on a request, where it can: that is a tenth of all that the step costs.
func (e *endpoint) post(ctx context.Context, path string, body *wire.Body) (res *http.Response, err error) {
	if e.templates == nil {
		var routing any
		if e.routing != nil {
			routing = e.routing
		}
		err = e.client.Post(ctx, path, routing, &res, option.WithMiddleware(dropTelemetry, passHop, body.Attach))
		return res, err
	}
	template, ok := e.templates.Load(path)
	if !ok {
		err = e.client.Post(ctx, path, nil, &res, option.WithMiddleware(dropTelemetry, func(req *http.Request, _ option.MiddlewareNext) (*http.Response, error) {
			template = req.Clone(context.Background())
			return nil, errUnsent
		}))
		if template == nil {
			return nil, err
		}
		e.templates.Store(path, template)
	}
	req := template.(*http.Request).WithContext(ctx)
	req.Header = req.Header.Clone()
	return passHop(req, func(req *http.Request) (*http.Response, error) { return body.Attach(req, sameOrigin.Do) })
}

var errUnsent = errors.New("not sent")

// sameOrigin follows no redirect that would take the key, or the history, to another server.
var sameOrigin = &http.Client{Transport: wire.Client.Transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if next.URL.Scheme != via[0].URL.Scheme || next.URL.Host != via[0].URL.Host || len(via) >= 10 {
		return http.ErrUseLastResponse
	}
	return nil
}}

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

// passHop says how deep a task's call is, since the model may be another server's agent.
func passHop(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	if hop := model.HopOf(req.Context()); hop != (model.Hop{}) {
		req.Header.Set(model.HopHeader, hop.Encode(time.Now()))
	}
	return next(req)
}

func unencodable(err error) error {
	return &model.Error{Kind: model.InvalidRequest, Message: "encode the request: " + err.Error()}
}
