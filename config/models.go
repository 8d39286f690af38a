package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/internal/weburl"
	"github.com/agentos/agentos/model"
)

// shortModel reads provider/name.
func shortModel(short string) (modelSpec, error) {
	provider, name, _ := strings.Cut(short, "/")
	provider = strings.ToLower(provider)
	if name == "" {
		return modelSpec{}, fmt.Errorf("write %q as provider/name, such as openai/gpt-4o", short)
	}
	if _, ok := vendorNamed(provider); !ok {
		return modelSpec{}, fmt.Errorf("unknown provider %q: %s", provider, suggest.Hint(provider, vendorNames()))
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
	} else if len(f.Models) == 0 {
		return modelSpec{}, fmt.Errorf("unknown model %q: write it as provider/name, such as openai/gpt-4o or ollama/qwen3", name)
	}
	return modelSpec{}, fmt.Errorf("unknown model %q: %s (or write provider/name)", name, hint(name, f.Models))
}

func (b *builder) model(name string) model.Model {
	spec, err := b.modelSpec(name)
	if err != nil {
		b.errs = append(b.errs, err)
		return nil
	}
	v, e := b.endpoint(name, spec)
	var m model.Model
	if v.connect != nil {
		m = v.connect(e)
	} else {
		m, err = readScript(b.inWorkspace(e.Model))
	}
	b.failModel(name, err)
	return m
}

func (b *builder) embedder(name string) model.Embedder {
	spec, err := b.modelSpec(name)
	if err != nil {
		b.errs = append(b.errs, err)
		return nil
	}
	v, e := b.endpoint(name, spec)
	if v.embed == nil {
		b.failModel(name, errors.New("provider "+v.name+" has no embeddings"))
		return nil
	}
	return v.embed(e)
}

// failModel reports an error at a model's line, if it has one.
func (b *builder) failModel(name string, err error, keys ...string) {
	if _, ok := b.Models[name]; ok {
		b.fail(append(at("models", name), keys...), err)
	} else if err != nil {
		b.errs = append(b.errs, fmt.Errorf("model %s: %w", name, err))
	}
}

// endpoint fills in a model's settings from variables, its vendor and the
// catalogue. The vendor's usual key never goes to an address that the file gives.
func (b *builder) endpoint(name string, spec modelSpec) (vendor, endpoint) {
	v, _ := vendorNamed(spec.Provider)
	text := func(value, key string) string { return b.text(value, "models", name, key) }
	id := text(spec.Model, "model")
	listed := v.lookUp(id)
	e := endpoint{
		Config: model.Config{
			Model: id, Vendor: v.dialect, BaseURL: text(spec.BaseURL, "base_url"), APIKey: text(spec.APIKey, "api_key"),
			Window: cmp.Or(spec.ContextWindow, listed.Window), MaxOutputTokens: spec.MaxOutputTokens, Price: cmp.Or(spec.Price.price(), listed.Price),
			Concurrency: spec.Concurrency, Rate: model.Rate(spec.Rate),
			Temperature: spec.Temperature, TopP: spec.TopP, Seed: spec.Seed, Reasoning: spec.Reasoning,
		},
		region: text(spec.Region, "region"), project: text(spec.Project, "project"),
	}
	if spec.BaseURL == "" {
		moved := b.vars.first(v.urlVar)
		e.BaseURL, e.APIKey = cmp.Or(moved, v.url), cmp.Or(e.APIKey, b.vars.first(v.keys...))
		if e.APIKey == "" && moved == "" && v.keys != nil {
			b.keyless(KeyError{name, v.keys[0]})
		}
	} else if len(b.errs) == 0 && weburl.Parse(e.BaseURL) == nil {
		b.failModel(name, errors.New("needs an address such as http://127.0.0.1:8080/v1"), "base_url")
	}
	return v, e
}

// A KeyError says that a model lacks its vendor's usual key.
type KeyError struct{ Model, Variable string }

func (e KeyError) Error() string {
	return fmt.Sprintf("model %s needs a key: export %s, or put it in a .env file in the workspace", e.Model, e.Variable)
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
