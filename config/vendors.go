package config

import (
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/anthropic"
	"github.com/agentos/agentos/model/gemini"
	"github.com/agentos/agentos/model/openai"
)

// A vendor is what a provider's short name stands for.
type vendor struct {
	name    string
	connect func(endpoint) model.Model
	embed   func(endpoint) model.Embedder
	dialect string   // see [model.Config.Vendor]
	keys    []string // the variables that may hold its key; none if it needs none
	urlVar  string   // the variable that may hold its address
	url     string   // where the driver does not know it
	listed  string   // its name in the catalogue
	usual   string   // the model that built-in agents use when its key is set
	free    bool
}

// An endpoint is a model's settings with their variables filled in.
type endpoint struct {
	model.Config
	region, project string
}

// vendors is in the order in which built-in agents look for a key.
var vendors = []vendor{
	{name: "anthropic", connect: messages, keys: []string{"ANTHROPIC_API_KEY"}, urlVar: "ANTHROPIC_BASE_URL", listed: "anthropic", usual: "claude-sonnet-4-6"},
	{name: "openai", connect: chat, embed: openAIEmbedder, keys: []string{"OPENAI_API_KEY"}, urlVar: "OPENAI_BASE_URL", listed: "openai", usual: "gpt-5.4"},
	{name: "gemini", connect: generate, embed: geminiEmbedder, keys: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, urlVar: "GOOGLE_GEMINI_BASE_URL", listed: "gemini", usual: "gemini-3.7-flash"},
	compatible("deepseek", "DEEPSEEK", "https://api.deepseek.com", "deepseek", "deepseek-v4-pro"),
	compatible("qwen", "DASHSCOPE", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "alibaba-singapore", "qwen3.6-plus"),
	compatible("openrouter", "OPENROUTER", "https://openrouter.ai/api/v1", "openrouter", "anthropic/claude-sonnet-4.6"),
	compatible("groq", "GROQ", "https://api.groq.com/openai/v1", "groq", "moonshotai/kimi-k2-instruct-0905"),
	compatible("mistral", "MISTRAL", "https://api.mistral.ai/v1", "", "mistral-large-latest"),
	{name: "ollama", connect: ollama, dialect: "ollama", embed: ollamaEmbedder, urlVar: "OLLAMA_HOST", url: "http://127.0.0.1:11434/v1", free: true},
	{name: "openai-responses", connect: responses, keys: []string{"OPENAI_API_KEY"}, urlVar: "OPENAI_BASE_URL", listed: "openai"},
	{name: "azure", connect: azureChat, embed: azureEmbedder, dialect: "azure", keys: []string{"AZURE_OPENAI_API_KEY"}, urlVar: "AZURE_OPENAI_ENDPOINT", listed: "azure"},
	{name: "azure-responses", connect: azureResponses, dialect: "azure", keys: []string{"AZURE_OPENAI_API_KEY"}, urlVar: "AZURE_OPENAI_ENDPOINT", listed: "azure"},
	{name: "bedrock", connect: bedrock, listed: "bedrock"},
	{name: "vertex", connect: vertex, embed: vertexEmbedder, listed: "vertexai"},
	{name: "script"},
}

// compatible is the row of a vendor that speaks chat completions.
func compatible(name, prefix, url, listed, usual string) vendor {
	return vendor{
		name: name, dialect: name, connect: chat, embed: openAIEmbedder, keys: []string{prefix + "_API_KEY"}, urlVar: prefix + "_BASE_URL",
		url: url, listed: listed, usual: usual,
	}
}

func vendorNamed(name string) (vendor, bool) {
	i := slices.IndexFunc(vendors, func(v vendor) bool { return v.name == name })
	return vendors[max(i, 0)], i >= 0
}

func vendorNames() (names []string) {
	for _, v := range vendors {
		names = append(names, v.name)
	}
	return names
}

func chat(e endpoint) model.Model      { return openai.New(e.Config) }
func responses(e endpoint) model.Model { return openai.NewResponses(e.Config) }
func messages(e endpoint) model.Model  { return anthropic.New(e.Config) }
func generate(e endpoint) model.Model  { return gemini.New(e.Config) }
func ollama(e endpoint) model.Model    { return openai.New(atOllama(e.Config)) }

func openAIEmbedder(e endpoint) model.Embedder { return openai.NewEmbedder(e.Config) }
func geminiEmbedder(e endpoint) model.Embedder { return gemini.NewEmbedder(e.Config) }
func ollamaEmbedder(e endpoint) model.Embedder { return openai.NewEmbedder(atOllama(e.Config)) }

// atOllama accepts an address as OLLAMA_HOST is written: a host, with or without a scheme and a port.
func atOllama(c model.Config) model.Config {
	if !strings.Contains(c.BaseURL, "://") {
		host, port, err := net.SplitHostPort(c.BaseURL)
		if err != nil {
			host, port = strings.Trim(c.BaseURL, "[]"), "11434"
		}
		if host == "" || host == "0.0.0.0" { // where the server listens, not an address to call
			host = "127.0.0.1"
		}
		c.BaseURL = "http://" + net.JoinHostPort(host, port)
	}
	if u, err := url.Parse(c.BaseURL); err == nil && strings.Trim(u.Path, "/") == "" {
		c.BaseURL = u.JoinPath("v1").String()
	}
	return c
}
