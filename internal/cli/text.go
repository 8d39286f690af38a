package cli

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/journal"
)

// plain makes text safe for a terminal. What could move the cursor, or change
// the order in which text reads, is spelt out.
func plain(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	var safe strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// line is plain on one line, of at most so many columns.
func line(text string, columns int) string {
	if len(text) > 8*columns {
		text = text[:8*columns] + "…"
	}
	return ansi.Truncate(strings.Join(strings.Fields(plain(text)), " "), columns, "…")
}

// indent is plain with a prefix on each line.
func indent(prefix, text string) string {
	return prefix + strings.ReplaceAll(plain(strings.TrimRight(text, "\n")), "\n", "\n"+prefix) + "\n"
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
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return amount(n) + " " + noun + "s"
}

func amount(n int64) string {
	switch {
	case n < 10_000:
		return fmt.Sprint(n)
	case n < 1_000_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.2fM", float64(n)/1e6)
}

// cost ends in + where some calls are missing from it.
func cost(t journal.Totals) string {
	var text string
	switch {
	case t.Calls == 0:
		return "-"
	case t.USD == nil:
		return "unknown"
	case *t.USD == 0 || *t.USD >= 1:
		text = fmt.Sprintf("$%.2f", *t.USD)
	case *t.USD < 0.0001:
		text = "<$0.0001"
	default:
		text = fmt.Sprintf("$%.4f", *t.USD)
	}
	if t.Unknown > 0 {
		text += "+"
	}
	return text
}

// spent sums up a run's usage in a few words.
func spent(t journal.Totals) string {
	if t.Calls == 0 {
		return "no model calls"
	}
	text := count(t.Calls, "model call")
	if t.Input+t.Output > 0 {
		text += " · " + count(t.Input+t.Output, "token")
	}
	if t.USD == nil {
		return text + " · cost unknown"
	}
	return text + " · " + cost(t)
}

func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(0, d.Milliseconds()))
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0fs", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0fm", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0fh", d.Hours())
	}
	return fmt.Sprintf("%.0fd", d.Hours()/24)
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
