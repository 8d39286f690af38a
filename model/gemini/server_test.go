package gemini

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/auth"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/conformance"
)

func clearEnvironment(t *testing.T) {
	for name := range strings.FieldsSeq("GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION") {
		t.Setenv(name, "")
	}
}

func TestAddressesAndKeys(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("GEMINI_API_KEY", "from-env")
	t.Setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
	t.Setenv("GOOGLE_GENAI_API_VERSION", "v9")
	t.Setenv("GOOGLE_CLOUD_PROJECT", "p")
	const method, vertex = "/models/m:streamGenerateContent?alt=sse ", "/v1beta1/projects/p/locations/%s/publishers/google"
	bare, proxied := Config{Model: "m"}, Config{Model: "m", BaseURL: "http://127.0.0.1/proxy"}
	for want, m := range map[string]*Model{
		"https://generativelanguage.googleapis.com/v1beta" + method + "from-env":                New(bare),
		"http://127.0.0.1/proxy/v1beta" + method:                                                New(proxied),
		"http://127.0.0.1/proxy" + fmt.Sprintf(vertex, "global") + method:                       Vertex{}.New(proxied),
		"https://us-east5-aiplatform.googleapis.com" + fmt.Sprintf(vertex, "us-east5") + method: Vertex{Location: "us-east5"}.New(bare),
	} {
		unsent, err := m.template()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "address and key", unsent.URL.String()+" "+unsent.Header.Get(keyHeader), want)
	}
}

func TestUnusableConfigsSendNothing(t *testing.T) {
	clearEnvironment(t)
	for want, m := range map[string]*Model{
		"auth no API key for Gemini: set GEMINI_API_KEY": New(Config{Model: "m"}),
		"auth no project":                        Vertex{}.New(local),
		"not_found the location":                 Vertex{Project: "p", Location: "a/b"}.New(local),
		"not_found the base URL":                 New(Config{Model: "m", BaseURL: "localhost:1"}),
		"invalid_request check the model's name": New(named("")),
	} {
		var f fake
		_, err := f.next(t, m, hello)
		if got := fmt.Sprint(kindOf(err), " ", err); !strings.HasPrefix(got, want) || f.request != nil {
			t.Errorf("got %q after sending %q, want %q", got, f.sent, want)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	server := mock.New()
	defer server.Close()
	server.Add(mock.Reply{Status: 307, Header: http.Header{"Location": {server.URL + "/v1beta/models/m:streamGenerateContent?alt=sse"}}}, mock.Reply{Text: "followed"})
	_, err := New(Config{Model: "m", BaseURL: server.URL, APIKey: mock.Key}).Open(model.Prompt{}).Next(t.Context(), []model.Message{hello}, func(model.Delta) {})
	equal(t, "kind", kindOf(err), model.InvalidRequest)
	equal(t, "requests", len(server.Requests()), 1)
}

type token func() (*auth.Token, error)

func (f token) Token(context.Context) (*auth.Token, error) { return f() }

func vertexWith(f token) Vertex {
	return Vertex{Project: "p", Location: "us-central1", Credentials: auth.NewCredentials(&auth.CredentialsOptions{TokenProvider: f})}
}

func TestVertexConformance(t *testing.T) {
	conformance.Run(t, newest, func(config Config) model.Model {
		key := config.APIKey
		config.APIKey = ""
		return vertexWith(func() (*auth.Token, error) { return &auth.Token{Value: key}, nil }).New(config)
	})
}

func TestTokenFailures(t *testing.T) {
	server := mock.New()
	defer server.Close()
	for status, want := range map[int]model.ErrorKind{400: model.Auth, 503: model.Unavailable} {
		v := vertexWith(func() (*auth.Token, error) { return nil, &auth.Error{Response: &http.Response{StatusCode: status}} })
		_, err := v.New(Config{Model: "m", BaseURL: server.URL}).Open(model.Prompt{}).Next(t.Context(), []model.Message{hello}, func(model.Delta) {})
		equal(t, "kind", kindOf(err), want)
	}
}

func TestEmbed(t *testing.T) {
	vertex, hundred := Vertex{Project: "p"}, strings.Repeat(`{'values':[1,2]},`, 99)+`{'values':[1,2]}`
	for _, c := range []struct {
		embedder      *Embedder
		texts         int
		method, reply string
		usage         *model.Usage
	}{
		{NewEmbedder(local), 200, ":batchEmbedContents", `{'embeddings':[` + hundred + `]}`, nil},
		{vertex.NewEmbedder(named("gemini-embedding-2")), 2, ":embedContent", `{'embedding':{'values':[1,2]},'usageMetadata':{'promptTokenCount':3}}`, &model.Usage{Input: 6}},
		{vertex.NewEmbedder(named("text-embedding-005")), 1, ":predict", `{'predictions':[{'embeddings':{'values':[1,2],'statistics':{'token_count':4}}}]}`, &model.Usage{Input: 4}},
	} {
		f, texts := &fake{reply: js(c.reply)}, slices.Repeat([]string{"words"}, c.texts)
		f.serve(c.embedder.server)
		vectors, usage, err := c.embedder.Embed(t.Context(), texts)
		equal(t, "error", err, nil)
		equal(t, "vectors", vectors, slices.Repeat([][]float32{{1, 2}}, c.texts))
		equal(t, "usage", usage, c.usage)
		holds(t, f.request.URL.Path, c.method)
		holds(t, f.sent, "words")
		for _, f.reply = range []string{"", "{}", `{"embeddings":1}`, js(c.reply[:len(c.reply)-1]), js(strings.Replace(c.reply, "1,2", "", 1))} {
			_, _, err = c.embedder.Embed(t.Context(), texts)
			equal(t, "kind of "+f.reply, kindOf(err), model.Unavailable)
		}
	}
}
