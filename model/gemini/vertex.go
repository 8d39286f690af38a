package gemini

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"regexp"
	"sync"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/httptransport"
	"google.golang.org/genai"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// Vertex says how to reach models through Vertex AI.
type Vertex struct {
	// Project defaults to GOOGLE_CLOUD_PROJECT.
	Project string
	// Location defaults to GOOGLE_CLOUD_LOCATION, or else "global".
	Location string
	// Credentials default to the application default credentials, which are looked
	// for on the first call, and never if the config has an APIKey or a BaseURL.
	Credentials *auth.Credentials
}

// New returns a model at Vertex AI. It does no I/O.
func (v Vertex) New(config Config) *Model { return newModel(v.server(config)) }

// NewEmbedder returns an embedding model at Vertex AI. It does no I/O.
func (v Vertex) NewEmbedder(config Config) *Embedder { return &Embedder{v.server(config)} }

const vertexProvider = "vertex"

var locationName = regexp.MustCompile(`^[a-z0-9-]+$`) // it becomes part of the host that gets the token

func (v Vertex) server(config Config) *server {
	options := genai.ClientConfig{
		Backend:     genai.BackendVertexAI,
		Project:     cmp.Or(v.Project, os.Getenv("GOOGLE_CLOUD_PROJECT")),
		Location:    cmp.Or(v.Location, os.Getenv("GOOGLE_CLOUD_LOCATION"), "global"),
		HTTPOptions: genai.HTTPOptions{APIVersion: "v1beta1"},
	}
	var err error
	if options.Project == "" {
		err = &model.Error{Kind: model.Auth, Message: "no project for Vertex AI: set GOOGLE_CLOUD_PROJECT, or the model's project"}
	} else if !locationName.MatchString(options.Location) {
		err = &model.Error{Kind: model.NotFound, Message: "the location for Vertex AI is malformed: write it like us-central1"}
	}
	s := newServer(config, vertexProvider, options, err)
	if v.Credentials != nil || (config.APIKey == "" && config.BaseURL == "") {
		s.client = (&signIn{credentials: v.Credentials}).client
	}
	s.config.BaseURL = cmp.Or(config.BaseURL, "projects/"+options.Project+"/locations/"+options.Location) // for Info
	return s
}

// A signIn keeps only a success, so that a user can sign in without a restart.
type signIn struct {
	credentials *auth.Credentials

	mu       sync.Mutex
	signedIn *http.Client
}

func (s *signIn) client(ctx context.Context) (_ *http.Client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.signedIn != nil {
		return s.signedIn, nil
	}
	found := s.credentials
	if found == nil {
		found, err = credentials.DetectDefault(&credentials.DetectOptions{Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"}})
	}
	var payer string // a person's credentials name the project whose quota they use
	if err == nil {
		payer, err = found.QuotaProjectID(ctx)
	}
	var authorized *http.Client
	if err == nil {
		options := httptransport.Options{Credentials: found, BaseRoundTripper: wire.Client.Transport, DisableTelemetry: true}
		if payer != "" {
			options.Headers = http.Header{"X-Goog-User-Project": {payer}}
		}
		authorized, err = httptransport.NewClient(&options)
	}
	if err != nil {
		return nil, signInFailed(err)
	}
	s.signedIn = &http.Client{Transport: authorized.Transport, CheckRedirect: wire.Client.CheckRedirect}
	return s.signedIn, nil
}

func signInFailed(err error) *model.Error {
	return &model.Error{Kind: model.Auth, Message: "cannot sign in to Vertex AI: run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS: " + err.Error()}
}
