package config

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/openai"
)

var providers = []string{"openai", "script"}

// shortModel reads provider/name.
func shortModel(short string) (modelSpec, error) {
	provider, name, _ := strings.Cut(short, "/")
	provider = strings.ToLower(provider)
	switch {
	case name == "":
		return modelSpec{}, fmt.Errorf("write %q as provider/name, such as openai/gpt-4o", short)
	case !slices.Contains(providers, provider):
		return modelSpec{}, fmt.Errorf("unknown provider %q: %s", provider, suggest.Hint(provider, providers))
	}
	return modelSpec{Provider: provider, Model: name}, nil
}

// modelSpec finds a model by its name in the file, or by its short form.
func (f *file) modelSpec(name string) (modelSpec, error) {
	if spec, ok := f.Models[name]; ok {
		return spec, nil
	}
	if strings.Contains(name, "/") {
		return shortModel(name)
	}
	return modelSpec{}, fmt.Errorf("unknown model %q: %s (or write provider/name)", name, hint(name, f.Models))
}

func (b *builder) model(name string) model.Model {
	spec, err := b.modelSpec(name)
	if err != nil {
		b.errs = append(b.errs, err)
		return nil
	}
	id := b.text(spec.Model, "models", name, "model")
	if spec.Provider == "script" {
		if !filepath.IsAbs(id) {
			id = filepath.Join(b.dir(), id)
		}
		s, err := readScript(id)
		b.fail(at("models", name), err)
		return s
	}
	c := openai.Config{
		Model: id, MaxOutputTokens: spec.MaxOutputTokens, Price: spec.Price.price(),
		BaseURL: b.text(spec.BaseURL, "models", name, "base_url"), APIKey: b.text(spec.APIKey, "models", name, "api_key"),
	}
	if spec.BaseURL == "" {
		c.BaseURL, c.APIKey = b.vars.values["OPENAI_BASE_URL"], cmp.Or(c.APIKey, b.vars.values["OPENAI_API_KEY"])
		if c.BaseURL+c.APIKey == "" {
			b.keyless(fmt.Errorf("model %s needs a key: export OPENAI_API_KEY, or put it in the .env beside the config", name))
		}
	} else if u, err := url.Parse(c.BaseURL); len(b.errs) == 0 && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		b.fail(at("models", name, "base_url"), fmt.Errorf("needs an address such as http://127.0.0.1:8080/v1"))
	}
	return openai.New(c)
}

func (b *builder) keyless(err error) {
	if b.Keyless != nil {
		b.Keyless(err)
	} else {
		b.errs = append(b.errs, err)
	}
}

func (p *priceSpec) price() *model.Price {
	if p == nil {
		return nil
	}
	return &model.Price{
		Input: p.Input, Output: p.Output,
		CachedInput: *cmp.Or(p.CachedInput, &p.Input), CacheWrite: *cmp.Or(p.CacheWrite, &p.Input),
	}
}
