package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool/mcp"
)

// An Offer is a model that a workspace can name.
type Offer struct {
	// Name is what an agent or --model calls it.
	Name     string
	Provider string
	model.Info
	// Configured is set if the config names it, and not just its vendor's row.
	Configured bool
	// Problem is why it cannot be used as things stand, such as a missing key.
	Problem error
	// One of these is set if there is no problem.
	Model    model.Model
	Embedder model.Embedder
}

// A Survey is what a workspace has to work with.
type Survey struct {
	// Models are those of the config, and then the usual one of each vendor.
	Models []Offer
	// Checks test its sandboxes and servers, and say what they found.
	Checks  []Check
	Secrets []string
}

// A Check tests one thing that a config relies on.
type Check struct {
	Name string
	// Optional is set if nothing in the config needs it.
	Optional bool
	Run      func(context.Context) (string, error)
}

// Survey reads the config at path, if there is one. It starts and calls nothing.
func (l Loader) Survey(path string) (s Survey, err error) {
	open := read
	if path == "" {
		open = alone
	}
	f, err := open(cmp.Or(path, Name))
	if err != nil {
		return s, err
	}
	names := slices.Sorted(maps.Keys(f.Models))
	for _, a := range sorted(f.Agents) {
		names = append(names, a.Model...)
	}
	configured := len(names)
	for _, v := range vendors {
		if v.usual != "" {
			names = append(names, v.name+"/"+v.usual)
		}
	}
	for i, name := range names {
		if !slices.Contains(names[:i], name) {
			s.Models = append(s.Models, l.offer(f, name, i < configured))
		}
	}
	s.Checks, s.Secrets = append(l.clusterChecks(f), l.checks(f)...), l.builder(f).config(nil).Secrets
	return s, nil
}

func (l Loader) checks(f *file) (checks []Check) {
	needed := []string{f.Stage.Sandbox}
	for _, a := range f.Agents {
		needed = append(needed, a.RunCode.Sandbox)
	}
	for _, name := range []string{"process", "wasm", "container", "microvm"} {
		checks = append(checks, Check{"sandbox " + name, !slices.Contains(needed, name), func(context.Context) (string, error) {
			return "available", l.sandbox(sandboxSpec{Image: f.Stage.Image}, name).Check()
		}})
	}
	for name, t := range sorted(f.Tools) {
		if t.MCP == nil {
			continue
		}
		checks = append(checks, Check{Name: "server " + name, Run: func(ctx context.Context) (string, error) {
			b := l.builder(f)
			set := mcp.New(b.server(name))
			if err := b.err(); err != nil {
				return "", err
			}
			defer set.Close()
			tools, err := set.List(ctx)
			detail := fmt.Sprintf("has %d tools", len(tools))
			if noisy, ok := set.(interface{ Diagnostics() string }); ok && noisy.Diagnostics() != "" {
				detail += ", and logged: " + noisy.Diagnostics()
			}
			return detail, err
		}})
	}
	return checks
}

func (l Loader) offer(f *file, name string, configured bool) Offer {
	b := l.builder(f)
	spec, _ := f.modelSpec(name) // the file has been checked
	v, e := l.builder(f).endpoint(name, spec)
	o := Offer{Name: name, Provider: v.name, Info: e.Info(), Configured: configured}
	if name == f.Memory.Embeddings || strings.Contains(strings.ToLower(e.Model), "embed") {
		o.Embedder = b.embedder(name)
	} else {
		o.Model = b.model(name)
	}
	if o.Problem = b.err(); o.Problem != nil {
		o.Model, o.Embedder = nil, nil
	}
	return o
}

// Catalogue returns the models of one provider whose windows and prices are known.
func Catalogue(provider string) ([]Offer, error) {
	v, ok := vendorNamed(strings.ToLower(provider))
	if !ok {
		return nil, fmt.Errorf("unknown provider %q: %s", provider, suggest.Hint(provider, vendorNames()))
	}
	var offers []Offer
	for _, m := range catalogue()[v.listed] {
		offers = append(offers, Offer{Name: v.name + "/" + m.ID, Provider: v.name, Info: listing(m)})
	}
	if len(offers) == 0 {
		return nil, errors.New("the catalogue has no models of " + v.name + ": any name works, with context_window and price in the config")
	}
	return offers, nil
}
