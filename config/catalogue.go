package config

import (
	"regexp"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"github.com/agentos/agentos/model"
)

// catalogue holds the windows and prices of known models, by the catalogue's name for their vendor.
var catalogue = sync.OnceValue(func() map[string][]catwalk.Model {
	models := map[string][]catwalk.Model{}
	for _, p := range embedded.GetAll() {
		models[string(p.ID)] = append(models[string(p.ID)], p.Models...)
	}
	return models
})

var dated = regexp.MustCompile(`[-@]\d{8}$`)

// lookUp finds a model by its name, or by the alias that leaves out its date.
func (v vendor) lookUp(name string) (found model.Info) {
	if v.free {
		return model.Info{Price: &model.Price{}}
	}
	if v.listed == "" {
		return found
	}
	for _, m := range catalogue()[v.listed] {
		if m.ID == name {
			return listing(m)
		} else if dated.ReplaceAllString(m.ID, "") == name && found.Name == "" {
			found = listing(m)
		}
	}
	return found
}

func listing(m catwalk.Model) model.Info {
	info := model.Info{Name: m.ID, Window: int(m.ContextWindow), MaxOutput: int(m.DefaultMaxTokens)}
	if m.CostPer1MIn <= 0 || m.CostPer1MOut <= 0 {
		return info // the catalogue writes 0 for a price that it does not know
	}
	// Its two cache prices swap their meanings between vendors. But a read never
	// costs more than plain input, and a write never less.
	info.Price = &model.Price{
		Input: m.CostPer1MIn, Output: m.CostPer1MOut, Listed: true,
		CachedInput: m.CostPer1MIn, CacheWrite: max(m.CostPer1MIn, m.CostPer1MInCached),
	}
	for _, price := range []float64{m.CostPer1MInCached, m.CostPer1MOutCached} {
		if price > 0 {
			info.Price.CachedInput = min(info.Price.CachedInput, price)
		}
	}
	return info
}
