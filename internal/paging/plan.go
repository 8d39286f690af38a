package paging

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// A Group is a message and its results, which stay or leave together.
// It has its size in tokens as it is, and with those results shrunk to stubs.
type Group struct{ Whole, Shrunk int }

// An Eviction picks what leaves L1, given the groups from the oldest and the
// tokens that they may take. It returns how many of the oldest have their results
// shrunk, and how many of the oldest leave. More leave if the rest do not fit.
type Eviction func(groups []Group, room int) (shrink, leave int)

// OldestFirst keeps the newest quarter of the room whole and shrinks the rest. If
// that does not free a good part of the room, the rest leaves.
func OldestFirst(groups []Group, room int) (shrink, leave int) {
	shrink, size := len(groups)-1, groups[len(groups)-1].Whole
	for ; shrink > 0 && size+groups[shrink-1].Whole <= room/4; shrink-- {
		size += groups[shrink-1].Whole
	}
	for _, g := range groups[:shrink] {
		size += g.Shrunk
	}
	if size > room*3/5 {
		leave = shrink
	}
	return shrink, leave
}

// A Layering orders L2 by what is most worth keeping, given what the task is about now.
type Layering func(summaries []journal.Summary, focus string) []journal.Summary

// RelevantAndRecent puts the task's own notes first, and weighs the words that a
// summary shares with the focus as much as its age.
func RelevantAndRecent(summaries []journal.Summary, focus string) []journal.Summary {
	wanted, newest := words(focus), 1
	for _, s := range summaries {
		newest = max(newest, s.Step)
	}
	scores := map[journal.Summary]float64{}
	for _, s := range summaries {
		own := words(s.Topic + " " + s.Text)
		for word := range own {
			if wanted[word] {
				scores[s] += 1 / float64(len(own))
			}
		}
		if scores[s] += float64(s.Step) / float64(newest); s.Note {
			scores[s] += 2
		}
	}
	return slices.SortedStableFunc(slices.Values(summaries), func(a, b journal.Summary) int { return cmp.Compare(scores[b], scores[a]) })
}

func words(text string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) > 3 {
			set[word] = true
		}
	}
	return set
}

// minClip leaves a clipped result enough for the marks around untrusted text.
const minClip = 400

// A Plan is a swap that lacks only its summaries.
type Plan struct {
	journal.ContextSwapped
	// Leaving is what must be summarised, and Budget is how many tokens L2 may take.
	Leaving []model.Message
	Budget  int
}

// Plan returns the swap that best fits the history into room tokens. It does not
// fit if this turn's pinned messages alone are too large.
func (c *Context) Plan(room int, evict Eviction) Plan {
	var groups []Group
	starts := []int{}
	for i, m := range c.History {
		if m.Role != model.ToolResult {
			groups, starts = append(groups, Group{}), append(starts, i)
		}
		g := &groups[len(groups)-1]
		g.Whole, g.Shrunk = g.Whole+Estimate(m), g.Shrunk+Estimate(shrink(m))
	}
	starts = append(starts, len(c.History))
	shrunk, leave := evict(groups, room)
	shrunk, leave = min(max(shrunk, 0), len(groups)-1), min(max(leave, 0), len(groups)-1)

	// Each try gives up more than the one before.
	tries := []journal.ContextSwapped{{Left: starts[leave], Shrunk: starts[shrunk]}, {Left: starts[len(groups)-1]}}
	for limit := 4 * room; limit >= minClip; limit = limit * 3 / 4 {
		tries = append(tries, journal.ContextSwapped{Left: starts[len(groups)-1], Clip: limit})
	}
	var p Plan
	for _, try := range append(tries, journal.ContextSwapped{Left: len(c.History)}) {
		try.Unpinned = c.unpinned(try.Left, room/5)
		after := *c
		_ = after.Swap(try, true) // it cuts only between groups
		p = Plan{ContextSwapped: try, Leaving: c.History[:try.Left], Budget: max(0, min(room/5, room-after.Size-2*quarantineTokens))}
		if after.Size <= room*9/10 {
			break
		}
	}
	return p
}

// unpinned picks, longest first, which messages from earlier turns must leave so
// that the others fit a budget. Rules are short, and pasted text is long.
func (c *Context) unpinned(left, budget int) (dropped []int) {
	var earlier []int
	for i, m := range c.History[:left] {
		if m.Pin > 0 && m.Pin < c.Turn {
			earlier, budget = append(earlier, i), budget-Estimate(m)
		}
	}
	slices.SortStableFunc(earlier, func(a, b int) int { return Estimate(c.History[b])/100 - Estimate(c.History[a])/100 })
	for ; budget < 0 && len(earlier) > 0; earlier = earlier[1:] {
		dropped, budget = append(dropped, earlier[0]), budget+Estimate(c.History[earlier[0]])
	}
	return dropped
}

// Layer returns L2 after a plan: as much as fits of what it held, the new
// summaries and the task's notes, oldest first.
func (c *Context) Layer(p Plan, added []journal.Summary, layer Layering) (kept []journal.Summary) {
	var focus strings.Builder
	for i, m := range c.History {
		if m.Pin == c.Turn || i >= p.Left {
			focus.WriteString(clip(m.Text, 2000) + " ")
		}
	}
	old := slices.DeleteFunc(slices.Clone(c.Summaries), func(s journal.Summary) bool { return s.Note })
	budget := p.Budget
	for _, s := range layer(slices.Concat(old, added), focus.String()) {
		s.Text = clip(s.Text, p.Budget)
		if cost := Tokens(s.Topic) + Tokens(s.Text) + 2; cost <= budget {
			kept, budget = append(kept, s), budget-cost
		}
	}
	slices.SortStableFunc(kept, func(a, b journal.Summary) int { return a.Step - b.Step })
	return kept
}
