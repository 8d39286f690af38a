// Package suggest finds what a misspelt name was meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxListed is the most choices that a hint lists.
const maxListed = 20

// Nearest returns the choice that name is most like, if it is much like any.
func Nearest(name string, choices []string) (best string, near bool) {
	least := max(2, len(name)/3) + 1
	for _, choice := range slices.Sorted(slices.Values(choices)) {
		if len(name) > 2*len(choice)+2 {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	return best, best != ""
}

// Hint returns the end of a message about an unknown name: the nearest choice,
// or all of them if none is near.
func Hint(name string, choices []string) string {
	choices = slices.Compact(slices.Sorted(slices.Values(choices)))
	best, near := Nearest(name, choices)
	switch {
	case near:
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "there are none"
	case len(choices) > maxListed:
		choices = append(choices[:maxListed], "…")
	}
	return "choose from " + strings.Join(choices, ", ")
}
