package search

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

func FuzzTermsArePlain(f *testing.F) {
	f.Add("The Café's ＲＵＮＮＩＮＧ 東京タワー が ภาษา \"a\" OR b* 한국어")
	f.Fuzz(func(t *testing.T, text string) {
		terms := queryTerms(text)
		if len(terms) > maxQueryTerms || utf8.ValidString(text) && !slices.Equal(terms, queryTerms(norm.NFD.String(text))) {
			t.Fatalf("%q gives %q, and decomposed %q", text, terms, queryTerms(norm.NFD.String(text)))
		}
		for _, term := range terms {
			syntax := func(r rune) bool {
				return r < utf8.RuneSelf && !unicode.IsLower(r) && !unicode.IsDigit(r) || unicode.IsSpace(r)
			}
			if term == "" || !utf8.ValidString(term) || utf8.RuneCountInString(term) > maxTerm || strings.ContainsFunc(term, syntax) {
				t.Fatalf("%q gives the term %q", text, term)
			}
		}
	})
}
