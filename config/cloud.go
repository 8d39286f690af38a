package config

import (
	"strings"

	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
	claudeOnBedrock "github.com/agentos/agentos/model/anthropic/bedrock"
	claudeOnVertex "github.com/agentos/agentos/model/anthropic/vertex"
	"github.com/agentos/agentos/model/gemini"
	"github.com/agentos/agentos/model/openai"
)

// The clouds' default credentials are looked for only at a model's first call.

func azureChat(e endpoint) model.Model      { return openai.New(e.Config, atAzure(e)...) }
func azureResponses(e endpoint) model.Model { return openai.NewResponses(e.Config, atAzure(e)...) }
func azureEmbedder(e endpoint) model.Embedder {
	return openai.NewEmbedder(e.Config, atAzure(e)...)
}

// atAzure lets the SDK use plain HTTP where the address says so, as a local gateway's does.
func atAzure(e endpoint) []option.RequestOption {
	if strings.HasPrefix(e.BaseURL, "http://") {
		return []option.RequestOption{azure.WithUnsafeAllowHTTP()}
	}
	return nil
}

func bedrock(e endpoint) model.Model {
	return claudeOnBedrock.New(e.Config, claudeOnBedrock.Account{Region: e.region})
}

func vertex(e endpoint) model.Model {
	if strings.HasPrefix(e.Model, "claude") {
		return claudeOnVertex.New(e.Config, claudeOnVertex.Account{Region: e.region, Project: e.project})
	}
	return gemini.Vertex{Project: e.project, Location: e.region}.New(e.Config)
}

func vertexEmbedder(e endpoint) model.Embedder {
	return gemini.Vertex{Project: e.project, Location: e.region}.NewEmbedder(e.Config)
}
