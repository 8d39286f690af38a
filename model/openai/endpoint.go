// Package openai drives models through OpenAI's chat-completions, Responses and
// embeddings APIs: at OpenAI, at Azure, or at any server that is compatible.
package openai

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"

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

// An endpoint is a model behind one of a server's APIs.
type endpoint struct {
	config  Config
	path    string // of the API, below the base URL
	dialect dialect
	client  sdk.Client
	err     error // why no call can be made with this config

	// routing is the body that the SDK sees. Azure's middleware parses it to find
	// the deployment, which in the real body would cost more with every step.
	routing []byte
	// template returns the request that the SDK makes, if that is the same every time. It is
	// nil where an option, such as one that fetches tokens, may change it.
	template func() (*http.Request, error)
	window   atomic.Int64 // what the server has said its window is, or 0
}

const (
	defaultBaseURL = "https://api.openai.com/v1"
	azureVersion   = "2025-04-01-preview" // a dated version that has the Responses API
)

func newEndpoint(config Config, path string, custom []option.RequestOption) *endpoint {
	var options []option.RequestOption
	keyHint := "set the model's API key (OPENAI_API_KEY is not read when a base URL is set)"
	if config.BaseURL == "" && (config.Vendor == "" || config.Vendor == "openai") {
		options = append(sdk.DefaultClientOptions(), option.WithAdminAPIKey(""))
		config.BaseURL = cmp.Or(os.Getenv("OPENAI_BASE_URL"), defaultBaseURL)
		config.APIKey = cmp.Or(config.APIKey, os.Getenv("OPENAI_API_KEY"))
		keyHint = "set OPENAI_API_KEY, or the model's API key"
	}
	config.APIKey = strings.TrimSpace(config.APIKey)
	e := &endpoint{config: config, path: path}

	base, err := wire.ParseBase(config.BaseURL, defaultBaseURL)
	if err != nil {
		e.err = err
		return e
	}
	e.dialect = dialectOf(base, config)
	// Under /openai/v1, Azure is called just as OpenAI is.
	if e.dialect.name == "azure" && !strings.HasSuffix(strings.TrimSuffix(base.Path, "/"), "/v1") {
		options = append(options, e.azureOptions(*base)...)
	} else {
		options = append(options, option.WithBaseURL(config.BaseURL), option.WithAPIKey(config.APIKey))
		if len(custom) == 0 {
			e.template = sync.OnceValues(e.prepare)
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
	options = append(options, option.WithHTTPClient(wire.SameOrigin), option.WithMaxRetries(0))
	e.client = sdk.Client{Options: append(options, custom...)}
	return e
}

func (e *endpoint) azureOptions(base url.URL) []option.RequestOption {
	e.routing, _ = json.Marshal(map[string]string{"model": e.config.Model}, wire.Lenient) // a string always encodes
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
