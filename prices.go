package agentos

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A PriceError says that a budget in money would have to bind a model that has no price.
type PriceError struct{ Agent, Model string }

func (e PriceError) Error() string {
	return fmt.Sprintf("agent %s has a budget in usd, but its model %s has no price: give it one, which may be 0", e.Agent, e.Model)
}

func (c *catalogue) checkPrices(controls *control.Snapshot) error {
	for _, name := range slices.Sorted(maps.Keys(c.agents)) {
		root := c.agents[name]
		for _, a := range append(slices.Collect(maps.Values(root.members)), root) {
			var run Budget
			if root.def.Plan != nil {
				run = root.Budget
			}
			var own, above bool
			for _, tenant := range append(slices.Collect(maps.Keys(controls.Tenants)), "") {
				for _, limit := range controls.Caps(tenant, a.Budget, run) {
					own, above = own || limit.Limit.USD > 0, above || limit.Limit.USD > 0 && limit.Scope != journal.PerTask
				}
			}
			if err := c.priced(a, own, above, controls.Confidence.Voters); err != nil {
				return err
			}
		}
	}
	return nil
}

// priced checks an agent's models if its own budget is in money, and the one that it finishes on if one above is.
func (c *catalogue) priced(a *definedAgent, own, above bool, voters []string) error {
	models, names := append([]model.Model{a.Model}, a.Fallbacks...), slices.Clone(voters)
	for _, tier := range a.Tiers {
		names = append(names, tier.Model)
	}
	if above && a.Budget.Then != "" {
		names = append(names, a.Budget.Then)
	}
	for i := 0; i < len(names) && own && c.cfg.Models != nil; i++ {
		m, _ := c.cfg.Models(names[i]) // a task that needs it says what is wrong
		models = append(models, m)
	}
	for _, m := range models {
		if own && m != nil && m.Info().Price == nil && !m.Info().Outside {
			return PriceError{a.Name, m.Info().Name}
		}
	}
	return nil
}
