package vertex

import (
	"errors"
	"testing"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/conformance"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, "claude-sonnet-4-5@20250929", func(c model.Config) model.Model { return New(c, Account{Project: "p"}) })
}

func TestIncompleteConfig(t *testing.T) {
	t.Setenv("GOOGLE_CLOUD_PROJECT", "")
	for want, config := range map[model.ErrorKind]model.Config{
		model.Auth:           {BaseURL: "http://127.0.0.1:0"},
		model.InvalidRequest: {BaseURL: "http://127.0.0.1:0", APIKey: "token"},
		model.NotFound:       {BaseURL: "http://127.0.0.1:0/v1", APIKey: "token"},
	} {
		_, err := New(config, Account{}).Open(model.Prompt{}).Next(t.Context(), []model.Message{{Role: model.User}}, func(model.Delta) {})
		if e, ok := errors.AsType[*model.Error](err); !ok || e.Kind != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
