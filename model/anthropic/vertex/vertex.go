// Package vertex reaches Anthropic's models on Google Vertex AI.
package vertex

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
	sdk "github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/anthropic"
)

// An Account says where in Google Cloud a model runs.
type Account struct {
	// Region defaults to GOOGLE_CLOUD_LOCATION, or else "global".
	Region string
	// Project defaults to GOOGLE_CLOUD_PROJECT, or else that of the default credentials.
	Project string
}

// New returns the model that config describes. Its APIKey is an OAuth access
// token, and its BaseURL has no path. With neither, it loads Google's
// application default credentials at the first call.
func New(config model.Config, account Account) *anthropic.Messages {
	return anthropic.On(config, anthropic.Platform{Name: "vertex", Version: "vertex-2023-10-16", Connect: func(ctx context.Context) ([]option.RequestOption, error) {
		ctx = context.WithoutCancel(ctx) // the credentials keep it, to refresh their token
		if base, err := url.Parse(config.BaseURL); err != nil || strings.Trim(base.Path, "/") != "" {
			return nil, &model.Error{Kind: model.NotFound, Message: "the base URL for Vertex AI cannot have a path: give only its scheme and host"}
		}
		credentials, err := find(ctx, config)
		if err != nil {
			return nil, err
		}
		project := cmp.Or(account.Project, os.Getenv("GOOGLE_CLOUD_PROJECT"), credentials.ProjectID)
		if project == "" {
			return nil, &model.Error{Kind: model.InvalidRequest, Message: "no project for Vertex AI: set GOOGLE_CLOUD_PROJECT, or the model's project"}
		}
		region := cmp.Or(account.Region, os.Getenv("GOOGLE_CLOUD_LOCATION"), "global")
		options := []option.RequestOption{sdk.WithCredentials(ctx, region, project, credentials)}
		if config.BaseURL != "" {
			options = append(options, option.WithBaseURL(config.BaseURL))
		}
		return options, nil
	}})
}

func find(ctx context.Context, config model.Config) (*google.Credentials, error) {
	switch {
	case config.APIKey != "":
		return &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: config.APIKey})}, nil
	case config.BaseURL != "":
		return nil, &model.Error{Kind: model.Auth, Message: "no token for Vertex AI: set the model's API key (Google's default credentials are not used when a base URL is set)"}
	}
	credentials, err := google.FindDefaultCredentials(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err == nil {
		_, err = credentials.TokenSource.Token()
	}
	if err != nil {
		return nil, &model.Error{Kind: model.Auth, Message: "no usable credentials for Vertex AI: run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS: " + err.Error()}
	}
	return credentials, nil
}
