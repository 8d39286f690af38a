package search

import (
	"slices"
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/agentos/agentos/knowledge"
)

const (
	maxTerm       = 64 // characters; a longer word is known by its start
	maxQueryTerms = 64
)

// A Part is what a back end stores so that one passage can be found.
type Part struct {
	// Counts says how often each term occurs. A term is letters, marks and digits.
	Counts map[string]int
	// Length is the sum of the counts.
	Length int
}

// Parts analyses each of [knowledge.Split] of a text. What it returns is
// stored, so a change to it needs a migration that indexes again.
func Parts(text string) []Part {
	var parts []Part
	for _, passage := range knowledge.Split(text) {
		p := Part{Counts: map[string]int{}}
		for _, word := range words(passage) {
			p.Counts[stem(word)]++
			p.Length++
		}
		parts = append(parts, p)
	}
	return parts
}

// SizeOf returns what parts add to the [Size] of each of their [Prefixes].
func SizeOf(parts []Part) Size {
	size := Size{Passages: len(parts)}
	for _, part := range parts {
		size.Length += part.Length
	}
	return size
}

// queryTerms returns a query's distinct terms. Stop words count only when there is nothing else.
func queryTerms(text string) []string {
	all := words(text)
	if telling := slices.DeleteFunc(slices.Clone(all), func(word string) bool { return stopWords[word] }); len(telling) > 0 {
		all = telling
	}
	var terms []string
	for _, word := range all {
		if term := stem(word); len(terms) < maxQueryTerms && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}

// words returns a text's folded words. Scripts that put no spaces between words
// give each pair of characters, and each Chinese character alone too.
func words(text string) []string {
	var all []string
	var word []rune
	var previous rune
	flush := func() {
		if len(word) > 0 {
			all = append(all, string(word[:min(len(word), maxTerm)]))
			word = word[:0]
		}
	}
	for _, r := range fold(text) {
		switch {
		case unspaced(r):
			flush()
			if unspaced(previous) {
				all = append(all, string([]rune{previous, r}))
			}
			if unicode.In(r, unicode.Han, unicode.Hangul) {
				all = append(all, string(r))
			}
		case unicode.IsLetter(r) || unicode.IsNumber(r) || len(word) > 0 && unicode.IsMark(r):
			word = append(word, r)
		default:
			flush()
		}
		previous = r
	}
	flush()
	return all
}

func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai))
}

// fold removes case, width and accents. It keeps the marks that make another letter, as in が.
func fold(text string) string {
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if 0x300 <= r && r <= 0x36f || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(text))))
}

func stem(word string) string {
	if base, ok := irregular[word]; ok {
		word = base
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}
