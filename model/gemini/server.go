package gemini

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"

	"google.golang.org/genai"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// A server is one way to reach Google. The SDK prepares its requests but does
// not send them: it would encode the whole history on every call, and read a
// reply of any size.
type server struct {
	config   Config
	provider string // tags native data: one backend refuses the other's signatures
	sdk      func() (*genai.Client, error)
	client   func(context.Context) (*http.Client, error)
}

const (
	defaultBaseURL = "https://generativelanguage.googleapis.com"
	keyHeader      = "X-Goog-Api-Key"
)

func geminiAPI(config Config) *server {
	var err error
	if config.BaseURL == "" {
		config.BaseURL = os.Getenv("GOOGLE_GEMINI_BASE_URL")
		config.APIKey = cmp.Or(config.APIKey, os.Getenv("GEMINI_API_KEY"), os.Getenv("GOOGLE_API_KEY"))
	}
	config.APIKey = strings.TrimSpace(config.APIKey)
	if config.APIKey == "" && (config.BaseURL == "" || strings.HasPrefix(config.BaseURL, defaultBaseURL)) {
		err = &model.Error{Kind: model.Auth, Message: "no API key for Gemini: set GEMINI_API_KEY (which is not read when a base URL is set), or the model's API key"}
	}
	// The SDK insists on a key, which prepare replaces. Its default version, v1,
	// lacks the preview models and the "-latest" names.
	return newServer(config, "gemini", genai.ClientConfig{
		Backend: genai.BackendGeminiAPI, APIKey: "unused", HTTPOptions: genai.HTTPOptions{APIVersion: "v1beta"},
	}, err)
}

// newServer returns a server that fails each call with unusable, if that is set.
func newServer(config Config, provider string, options genai.ClientConfig, unusable error) *server {
	if _, err := wire.ParseBase(config.BaseURL, defaultBaseURL); err != nil && config.BaseURL != "" {
		unusable = err
	}
	options.HTTPOptions.BaseURL, options.HTTPClient = config.BaseURL, &http.Client{Transport: wire.Unsent{}}
	return &server{
		config: config, provider: provider,
		client: func(context.Context) (*http.Client, error) { return wire.Client, nil },
		sdk: sync.OnceValues(func() (*genai.Client, error) {
			if unusable != nil {
				return nil, unusable
			}
			return genai.NewClient(context.Background(), &options)
		}),
	}
}

// Info describes the model.
func (s *server) Info() model.Info { return s.config.Info() }

// prepare returns the request that the SDK makes for call. It has the config's
// key or none, whatever the SDK found in the environment.
func (s *server) prepare(call func(context.Context, *genai.Models) error) (*http.Request, error) {
	sdk, err := s.sdk()
	if err != nil {
		return nil, err
	}
	err = call(context.Background(), sdk.Models)
	unsent, ok := errors.AsType[wire.Unsent](err)
	if !ok {
		return nil, &model.Error{Kind: model.InvalidRequest, Message: "check the model's name: " + err.Error()}
	}
	if unsent.Request.Header.Del(keyHeader); s.config.APIKey != "" {
		unsent.Request.Header.Set(keyHeader, s.config.APIKey)
	}
	return unsent.Request, nil
}

// send posts body to the address of template, with its headers.
func (s *server) send(ctx context.Context, template *http.Request, body *wire.Body, receive func(wire.Event) (bool, error)) (status int, err error) {
	var token string
	status, err = body.Send(ctx, func(ctx context.Context) (*http.Response, error) {
		client, err := s.client(ctx)
		if err != nil {
			return nil, err
		}
		return body.Attach(template.Clone(ctx), func(req *http.Request) (*http.Response, error) {
			res, err := client.Do(req)
			if err == nil && res.Request != nil {
				_, token, _ = strings.Cut(res.Request.Header.Get("Authorization"), " ")
			}
			return res, err
		})
	}, receive)
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok && token != "" {
		refusal.Body = bytes.ReplaceAll(refusal.Body, []byte(token), []byte("[token]")) // a server may echo it
	}
	return status, err
}
