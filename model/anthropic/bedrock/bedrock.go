// Package bedrock reaches Anthropic's models on Amazon Bedrock.
package bedrock

import (
	"cmp"
	"context"
	"net/http"
	"os"

	sdk "github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/anthropic"
)

// An Account says where in AWS a model runs, and as whom.
type Account struct {
	// Region defaults to AWS_REGION, or else that of the default chain's profile.
	Region string
	// Credentials sign the requests if there is no API key.
	Credentials aws.CredentialsProvider
}

const tokenVariable = "AWS_BEARER_TOKEN_BEDROCK" //nolint:gosec // a name, not a secret

// New returns the model that config describes. Its APIKey is a Bedrock API key.
// With no key, credentials or BaseURL, it uses AWS_BEARER_TOKEN_BEDROCK, or else
// loads AWS's default chain at the first call.
func New(config model.Config, account Account) *anthropic.Messages {
	if config.BaseURL == "" && account.Credentials == nil {
		config.APIKey = cmp.Or(config.APIKey, os.Getenv(tokenVariable))
	}
	return anthropic.On(config, anthropic.Platform{Name: "bedrock", Version: "bedrock-2023-05-31", Connect: func(ctx context.Context) ([]option.RequestOption, error) {
		resolved, err := account.resolve(ctx, config)
		if err != nil {
			return nil, err
		}
		if resolved.Region == "" {
			return nil, &model.Error{Kind: model.InvalidRequest, Message: "no region for Bedrock: set AWS_REGION, or the model's region"}
		}
		options := []option.RequestOption{sdk.WithConfig(resolved)}
		if config.BaseURL != "" {
			options = append(options, option.WithBaseURL(config.BaseURL))
		}
		if config.APIKey != "" {
			// The SDK prefers the environment's key to one that it is given.
			options = append(options, option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
				r.Header.Set("Authorization", "Bearer "+config.APIKey)
				return next(r)
			}))
		}
		return options, nil
	}})
}

func (a Account) resolve(ctx context.Context, config model.Config) (aws.Config, error) {
	region := cmp.Or(a.Region, os.Getenv("AWS_REGION"))
	switch {
	case config.APIKey != "":
		return aws.Config{Region: region, BearerAuthTokenProvider: sdk.NewStaticBearerTokenProvider(config.APIKey)}, nil
	case a.Credentials != nil && os.Getenv(tokenVariable) != "":
		return aws.Config{}, denied("unset " + tokenVariable + ", which would be sent in place of the credentials given")
	case a.Credentials != nil:
		return aws.Config{Region: region, Credentials: a.Credentials}, nil
	case config.BaseURL != "":
		return aws.Config{}, denied("set the model's API key, or give the address in ANTHROPIC_BEDROCK_BASE_URL (AWS's default chain is not used when a base URL is set)")
	}
	loaded, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region))
	if err == nil {
		_, err = loaded.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return aws.Config{}, denied("set " + tokenVariable + ", or sign in to AWS: " + err.Error())
	}
	return loaded, nil
}

func denied(hint string) error {
	return &model.Error{Kind: model.Auth, Message: "no usable credentials for Bedrock: " + hint}
}
