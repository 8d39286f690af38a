package kernel

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/tool"
)

// maxPassages is how many of the latest passages can be cited.
const maxPassages = 256

// Memory is what a task has read from the knowledge store, and would write to it.
type Memory struct {
	Notes    []journal.Summary
	Writes   []knowledge.Write
	Seen     map[string]int64
	Passages []journal.Passage

	Recalled  bool // for the messages that wait to be heard
	Committed bool
}

func (k *Kernel) remember(m journal.Memory) {
	k.Untrusted = k.Untrusted || m.Untrusted
	mem := &k.Memory
	for _, note := range m.Notes {
		mem.Notes = slices.DeleteFunc(slices.Clone(mem.Notes), func(n journal.Summary) bool { return n.Topic == note.Topic })
		if note.Text != "" {
			mem.Notes = append(mem.Notes, note)
		}
	}
	for _, write := range m.Writes {
		mem.Writes = append(slices.DeleteFunc(slices.Clone(mem.Writes), func(w knowledge.Write) bool { return w.Path == write.Path }), write)
	}
	if len(m.Seen) > 0 {
		seen := map[string]int64{} // a call in flight may be reading the old one
		maps.Copy(seen, mem.Seen)
		maps.Copy(seen, m.Seen)
		mem.Seen = seen
	}
	mem.Passages = append(mem.Passages, m.Passages...)
	mem.Passages = mem.Passages[max(0, len(mem.Passages)-maxPassages):]
}

// Recalls reports whether the agent may read the knowledge store, and not just its own past.
func (p *Program) Recalls() bool {
	return slices.ContainsFunc(p.Tools, func(t tool.Contract) bool { return t.Native && t.Name == tool.Recall().Name })
}

func (k *Kernel) recalled(r journal.MemoryRecalled) {
	k.Memory.Recalled = true
	if k.remember(r.Memory); r.Text != "" {
		k.Notes = append(k.Notes, r.Text)
	}
}

// committed sends stale writes back to the model. That uses up no retry, since a
// conflict means that another task has got on.
func (k *Kernel) committed(c journal.MemoryCommitted) {
	mem := &k.Memory
	if mem.Committed = len(c.Stale) == 0; mem.Committed {
		mem.Writes = nil
		return
	}
	var names []string
	for _, stale := range c.Stale {
		names = append(names, stale.Name)
		mem.Writes = slices.DeleteFunc(slices.Clone(mem.Writes), func(w knowledge.Write) bool { return w.Path == stale.Path })
	}
	k.Answer = nil
	k.Notes = append(k.Notes, "Conflict: "+strings.Join(names, ", ")+" changed after you read it, so that write was dropped. "+
		"Recall it again, remember your change on top of what it says now, and then answer again.")
}

// citation matches [ref 3], with the quotation just before it if there is one.
var citation = regexp.MustCompile(`(?i)(?:["“]([^"“”]+)["”][\s.,]*)?\[ref ?(\d+(?:\s*,\s*(?:ref ?)?\d+)*)\]`)

const citing = `Cite a passage from memory by its mark, as in [ref 1]. Put a quotation from it in double quotes just before the mark.`

var number = regexp.MustCompile(`\d+`)

// grounded is the gate on an answer's citations. It returns how many are sound, or what is wrong with one.
func (k *Kernel) grounded(text string) (cited int, err error) {
	for _, match := range citation.FindAllStringSubmatch(text, -1) {
		quoted := match[1] == ""
		for _, digits := range number.FindAllString(match[2], -1) {
			ref, _ := strconv.Atoi(digits) // 0 names no passage
			i := slices.IndexFunc(k.Memory.Passages, func(p journal.Passage) bool { return p.Ref == ref })
			if i < 0 {
				return 0, fmt.Errorf("[ref %s] is not a passage that this task retrieved", digits)
			}
			quoted = quoted || strings.Contains(loosely(k.Memory.Passages[i].Text), strings.Trim(loosely(match[1]), ".,;:"))
			cited++
		}
		if !quoted {
			return 0, fmt.Errorf("%.200q is not in [ref %s]", match[1], match[2])
		}
	}
	return cited, nil
}

// loosely drops what a model does not copy: case, spacing, ligatures and how an accent is stored.
func loosely(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(norm.NFKC.String(text), "’", "'"))), " ")
}

// ground returns what an answer's lack of evidence leads to, if anything.
func (k *Kernel) ground(p *Program, t *journal.Tally) Command {
	if !p.Recalls() && !p.Grounded {
		return nil
	}
	// The strings in a JSON answer have their quotes escaped.
	cited, err := k.grounded(strings.NewReplacer(`\"`, `"`, `\n`, " ").Replace(unquote(p, k.Answer.Text)))
	switch {
	case err != nil:
		return Record{journal.AnswerReturned{
			Problem:  "the answer's citations do not hold: " + err.Error(),
			Advice:   "Your answer was not accepted: " + err.Error() + ". Cite only what recall returned, and quote it exactly.",
			Evidence: journal.Evidence{Grounding: journal.Tally{Of: 1}},
		}}
	case cited == 0 && p.Grounded && !k.Answer.Accepted && k.Rehearsal == nil:
		return k.request(journal.Unsure, "low confidence: the answer cites no evidence.\n"+k.Answer.Text)
	case cited > 0 || p.Grounded:
		t.Count(cited > 0)
	}
	return nil
}

// unquote removes the quotes that only delimit the strings of a JSON answer.
func unquote(p *Program, text string) string {
	if p.output == nil {
		return text
	}
	return strings.NewReplacer(`\\`, " ", `\"`, `\"`, `"`, " ").Replace(text)
}
