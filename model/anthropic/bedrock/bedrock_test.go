package bedrock

import (
	"errors"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/conformance"
)

const name = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"

func TestConformanceWithAnAPIKey(t *testing.T) {
	t.Setenv(tokenVariable, "from-the-environment")
	conformance.Run(t, name, func(c model.Config) model.Model { return New(c, Account{Region: "us-east-1"}) })
}

func TestCredentials(t *testing.T) {
	static := credentials.NewStaticCredentialsProvider(mock.Key, "secret", "")
	for title, c := range map[string]struct {
		token   string
		account Account
		want    model.ErrorKind
	}{
		"static credentials sign the request":   {"", Account{"us-east-1", static}, ""},
		"the environment's key is not sent":     {mock.Key, Account{Region: "us-east-1"}, model.Auth},
		"nor does it replace given credentials": {mock.Key, Account{"us-east-1", static}, model.Auth},
		"a region is needed":                    {"", Account{Credentials: static}, model.InvalidRequest},
	} {
		t.Run(title, func(t *testing.T) {
			t.Setenv(tokenVariable, c.token)
			t.Setenv("AWS_REGION", "")
			server := mock.New(mock.Reply{Text: "Hello there."})
			defer server.Close()
			reply, err := New(model.Config{Model: name, BaseURL: server.URL}, c.account).Open(model.Prompt{}).
				Next(t.Context(), []model.Message{{Role: model.User, Text: "hi"}}, func(model.Delta) {})
			if c.want == "" && (err != nil || reply.Message.Text != "Hello there.") {
				t.Errorf("got %+v, %v", reply, err)
			}
			if e, ok := errors.AsType[*model.Error](err); c.want != "" && (!ok || e.Kind != c.want || e.Status != 0) {
				t.Errorf("got %v, want %s without a request", err, c.want)
			}
		})
	}
}
