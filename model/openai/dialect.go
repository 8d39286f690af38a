package openai

import (
	"net/url"
	"strings"

	"github.com/agentos/agentos/model/internal/wire"
)

// A dialect is how one server and model depart from the common format.
type dialect struct {
	// provider and model tag native data. Many providers share this format, so
	// the address tells them apart.
	provider, model string

	completionTokens bool // the output limit is max_completion_tokens
	alwaysReasoning  bool // every assistant message needs reasoning_content
	signedCalls      bool // the first call of a message needs a thought signature
	shortIDs         bool // a call's id is exactly nine letters or digits
	quotaIsRate      bool // insufficient_quota can mean too many tokens a minute
}

func dialectOf(base *url.URL, model string) dialect {
	host, name := "."+strings.ToLower(base.Hostname()), strings.ToLower(model)
	at := func(domain string) bool { return strings.HasSuffix(host, "."+domain) }
	return dialect{
		provider:         "openai@" + base.Host,
		model:            model,
		completionTokens: at("api.openai.com") || at("openai.azure.com"),
		alwaysReasoning:  at("deepseek.com") || strings.Contains(name, "deepseek-v4"),
		signedCalls:      at("generativelanguage.googleapis.com"),
		// Mistral's rule is in its models' tokenizer, so it holds wherever they
		// run: Mistral, Codestral, Devstral, Mixtral and so on.
		shortIDs:    at("mistral.ai") || strings.Contains(name, "stral") || strings.Contains(name, "xtral"),
		quotaIsRate: at("aliyuncs.com"),
	}
}

const maxID = 40

// acceptsID reports whether id is legal here, whoever made it.
func (d dialect) acceptsID(id string) bool {
	if d.shortIDs {
		return len(id) == 9 && wire.Alphanumeric(id, "")
	}
	return len(id) <= maxID && wire.Alphanumeric(id, "_-")
}
