package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/model"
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

// Survey returns the models of the config at path, and then the usual model of
// each vendor. With no path it returns just those, and the secrets in either case.
func (l Loader) Survey(path string) (offers []Offer, secrets []string, err error) {
	open := read
	if path == "" {
		open = alone
	}
	f, err := open(cmp.Or(path, Name))
	if err != nil {
		return nil, nil, err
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
			offers = append(offers, l.offer(f, name, i < configured))
		}
	}
	return offers, l.builder(f).config(nil).Secrets, nil
}

func (l Loader) offer(f *file, name string, configured bool) Offer {
	b := l.builder(f)
	spec, _ := f.modelSpec(name) // the file has been checked
	v, e := l.builder(f).endpoint(name, spec)
	o := Offer{Name: name, Provider: v.name, Info: e.Info(), Configured: configured}
	if strings.Contains(strings.ToLower(e.Model), "embed") {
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
