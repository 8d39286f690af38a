package cli

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/sandbox"
)

// indent is [view.Plain] with a prefix on each line.
func indent(prefix, text string) string {
	return prefix + strings.ReplaceAll(view.Plain(strings.TrimRight(text, "\n")), "\n", "\n"+prefix) + "\n"
}

// pretty returns JSON whole, on several lines if it is long.
func pretty(value jsontext.Value) string {
	value = value.Clone()
	if len(value) > 72 {
		_ = value.Indent(jsontext.WithIndent("  ")) // left as it is otherwise
	}
	return string(value)
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return sandbox.Quote(word)
}

func stateStyle(s journal.State) style {
	switch {
	case s == journal.Completed:
		return green
	case s.Ended() || s == journal.Escalated:
		return red
	case s == journal.Blocked:
		return yellow
	case s == journal.Running:
		return cyan
	}
	return normal
}
