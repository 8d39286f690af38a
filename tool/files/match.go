package files

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A matcher finds the lines that a regular expression matches. Package regexp is
// tens of times slower than a search for plain text, so it sees only the lines
// that hold a clue.
type matcher struct {
	*regexp.Regexp
	clues []clue // every match holds one of them; nil if nothing is known
}

type clue struct {
	text   []byte
	folded bool // text is in lower case, and matches any
}

func newMatcher(pattern string) (matcher, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return matcher{}, fmt.Errorf(`the pattern is not an RE2 regular expression: %s in %.100q; put \ before a literal ( [ { * + or ?`, bad.Code, bad.Expr)
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return matcher{}, err
	}
	return matcher{re, clues(tree)}, nil
}

// lines yields the matching lines of a block, each with its index there.
func (m matcher) lines(block []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		if !m.possible(block) {
			return
		}
		index := 0
		for line := range bytes.Lines(block) {
			line = bytes.TrimRight(line, "\r\n")
			if m.possible(line) && m.Match(line) && !yield(index, line) {
				return
			}
			index++
		}
	}
}

func (m matcher) possible(text []byte) bool {
	var lower []byte
	return m.clues == nil || slices.ContainsFunc(m.clues, func(c clue) bool {
		if !c.folded {
			return bytes.Contains(text, c.text)
		}
		if lower == nil {
			lower = bytes.ToLower(text)
		}
		// Of the letters that fold to ASCII, only the long s has its own lower case.
		return bytes.Contains(lower, c.text) || bytes.ContainsRune(lower, 'ſ')
	})
}

func clues(re *syntax.Regexp) []clue {
	var found []clue
	switch re.Op {
	case syntax.OpLiteral:
		text, folded := string(re.Rune), re.Flags&syntax.FoldCase != 0
		// U+FFFD also matches any invalid byte, and other alphabets fold irregularly.
		if slices.ContainsFunc(re.Rune, func(r rune) bool { return r == utf8.RuneError || folded && r > unicode.MaxASCII }) {
			return nil
		}
		if folded {
			text = strings.ToLower(text)
		}
		return []clue{{[]byte(text), folded}}
	case syntax.OpCapture, syntax.OpPlus:
		return clues(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if other := clues(sub); shortest(other) > shortest(found) {
				found = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			other := clues(sub)
			if other == nil {
				return nil
			}
			found = append(found, other...)
		}
	}
	return found
}

// shortest measures a set of clues: the longer they are, the fewer lines hold one.
func shortest(set []clue) int {
	if set == nil {
		return 0
	}
	return len(slices.MinFunc(set, func(a, b clue) int { return len(a.text) - len(b.text) }).text)
}
