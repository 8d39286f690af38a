package search

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// BM25's constants: how soon repeats stop counting, and how much length counts against a passage.
const (
	saturation = 0.9
	lengthCost = 0.4
)

// credit is what a term counts for in a passage that is 1, 2, … away from it.
var credit = [...]float64{0.4, 0.2, 0.1}

// A term is one of the query's, with its frequency in each passage, corrected for length.
type term struct {
	rarity    float64
	frequency map[Ref]float64
}

func (t term) score(frequency float64) float64 {
	return t.rarity * frequency / (frequency + saturation)
}

// rankWords scores by BM25, then scores the best passages and their neighbours
// again with the text around each as a lighter field (BM25F), since a passage
// often leaves its subject to the one before.
func rankWords(ctx context.Context, index Index, prefixes, words []string, depth int) ([]Match, error) {
	terms, err := lookUp(ctx, index, prefixes, words)
	if err != nil {
		return nil, err
	}
	var ranked []Match
	seen := map[Ref]bool{}
	for _, m := range leaders(terms, depth) {
		candidates := []Ref{m.Ref}
		for _, n := range around(m.Ref) {
			candidates = append(candidates, n.Ref)
		}
		for _, ref := range candidates {
			if !seen[ref] {
				seen[ref] = true
				ranked = append(ranked, Match{ref, scoreInContext(terms, ref)})
			}
		}
	}
	return best(ranked, len(ranked)), nil
}

func lookUp(ctx context.Context, index Index, prefixes, words []string) ([]term, error) {
	var all Size
	for _, prefix := range prefixes {
		size, err := index.Size(ctx, prefix)
		if err != nil {
			return nil, err
		}
		all.Passages += size.Passages
		all.Length += size.Length
	}
	average := float64(max(all.Length, 1)) / float64(max(all.Passages, 1))
	var terms []term
	for _, word := range words {
		var postings []Posting
		for _, prefix := range prefixes {
			more, err := index.Postings(ctx, prefix, word)
			if err != nil {
				return nil, err
			}
			postings = append(postings, more...)
		}
		n := len(postings)
		t := term{math.Log(float64(max(all.Passages, n)+1) / (float64(n) + 0.5)), make(map[Ref]float64, n)}
		for _, p := range postings {
			t.frequency[p.Ref] = float64(p.Count) / (1 - lengthCost + lengthCost*float64(p.Length)/average)
		}
		terms = append(terms, t)
	}
	return terms, nil
}

// leaders returns the n passages that score best by their own words.
func leaders(terms []term, n int) []Match {
	most := 0
	for _, t := range terms {
		most = max(most, len(t.frequency))
	}
	scores := make(map[Ref]float64, most)
	for _, t := range terms {
		for ref, frequency := range t.frequency {
			scores[ref] += t.score(frequency)
		}
	}
	return top(scores, n)
}

// top returns the n best, without sorting the rest.
func top(scores map[Ref]float64, n int) []Match {
	var matches []Match
	floor := 0.0
	for ref, score := range scores {
		if score < floor {
			continue
		}
		if matches = append(matches, Match{ref, score}); len(matches) > 2*n {
			matches = best(matches, n)
			floor = matches[n-1].Score
		}
	}
	return best(matches, n)
}

func scoreInContext(terms []term, ref Ref) (score float64) {
	neighbours := around(ref)
	for _, t := range terms {
		frequency := t.frequency[ref]
		for _, n := range neighbours {
			frequency += n.Score * t.frequency[n.Ref]
		}
		score += t.score(frequency)
	}
	return score
}

// around returns the passages that would adjoin one, each with its credit: those
// of its entry, and the first of the entries that are numbered next to it, like
// log/turn-9 and log/turn-10. Entries that merely sort together are unrelated.
func around(ref Ref) []Match {
	var near []Match
	stem := strings.TrimRight(ref.Path, "0123456789")
	digits := ref.Path[len(stem):]
	number, err := strconv.ParseInt(digits, 10, 32)
	for i, weight := range credit {
		for _, step := range []int{-i - 1, i + 1} {
			if ref.Part+step >= 0 {
				near = append(near, Match{Ref{ref.Path, ref.Part + step}, weight})
			}
			n := int(number) + step
			if err != nil || ref.Part > 0 || n < 0 {
				continue
			}
			// Before 10 comes 09 or 9.
			for _, name := range slices.Compact([]string{fmt.Sprintf("%0*d", len(digits), n), strconv.Itoa(n)}) {
				near = append(near, Match{Ref{stem + name, 0}, weight})
				if digits[0] == '0' {
					break
				}
			}
		}
	}
	return near
}
