// Package view puts runs and their events into words, for the command line and the console alike.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
)

// Plain makes text safe for a terminal. What could move the cursor, or change
// the order in which text reads, is spelt out.
func Plain(text string) string {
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

// Line is [Plain] on one line, of at most so many columns.
func Line(text string, columns int) string {
	if len(text) > 8*columns {
		text = text[:8*columns] + "…"
	}
	return ansi.Truncate(strings.Join(strings.Fields(Plain(text)), " "), columns, "…")
}

// Count returns a number with its noun.
func Count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Amount(n) + " " + noun + "s"
}

// Amount returns a number in a few digits.
func Amount(n int64) string {
	switch {
	case n < 10_000:
		return fmt.Sprint(n)
	case n < 1_000_000:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	}
	return fmt.Sprintf("%.2fM", float64(n)/1e6)
}

// Cost ends in + where some calls are missing from it.
func Cost(t journal.Totals) string {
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

// Spent sums up a run's usage in a few words.
func Spent(t journal.Totals) string {
	if t.Calls == 0 {
		return "no model calls"
	}
	text := Count(t.Calls, "model call")
	if t.Input+t.Output > 0 {
		text += " · " + Count(t.Input+t.Output, "token")
	}
	if t.USD == nil {
		return text + " · cost unknown"
	}
	return text + " · " + Cost(t)
}

// Span returns a length of time in one unit.
func Span(d time.Duration) string {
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

// Share returns a value from 0 to 1, which may be unknown.
func Share(value *float64) string {
	if value == nil {
		return "unknown"
	}
	return fmt.Sprintf("%.2f", *value)
}

// Holder says who must act for a run to go on.
func Holder(s agentos.Status) string {
	switch {
	case s.State.Ended():
		return "-"
	case s.State == journal.Running && !s.Orphaned:
		return Process(s.Owner)
	case !s.Until.IsZero() && time.Until(s.Until) <= 0:
		return "timer, due"
	case len(s.Requests) > 0 && !slices.ContainsFunc(s.Requests, ForPerson):
		return "another system"
	case !s.Until.IsZero() && !s.Person:
		return "timer, " + Span(time.Until(s.Until))
	case !s.State.Parked():
		return "nobody"
	}
	role := ""
	for _, r := range s.Requests {
		role = cmp.Or(role, r.Role)
	}
	return cmp.Or(role, "a person")
}

// Process returns the part of a worker's name that a person can look up: "pid@machine".
func Process(worker string) string {
	process, _, _ := strings.Cut(worker, "/")
	return process
}
