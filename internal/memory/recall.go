package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
	inmemory "github.com/agentos/agentos/knowledge/memory"
	"github.com/agentos/agentos/model"
)

// How many passages a search gives, and recall at assembly; and how many neighbours or names a read does.
const (
	maxFound   = 8
	maxOffered = 4
	maxListed  = 30
)

// RecallArgs are those of the tool recall.
type RecallArgs struct {
	Query string `json:"query"`
	Path  string `json:"path"`
	ID    string `json:"id"`
	Hops  int    `json:"hops"`
}

// Recall finds things in the store, in what the task has yet to commit, and in its own past.
func (m *Mind) Recall(ctx context.Context, in RecallArgs) (string, error) {
	switch {
	case in.ID != "":
		return m.result(in.ID)
	case in.Path != "" && m.note(in.Path) >= 0:
		return m.Notes[m.note(in.Path)].Text, nil
	case in.Path != "" && m.Store != nil:
		return m.read(ctx, in.Path, in.Hops)
	case in.Query == "":
		return "", errors.New("give a query")
	}
	found, err := m.own(ctx, in.Query)
	if m.Store != nil && err == nil {
		var stored []string
		stored, err = m.search(ctx, in.Query, maxFound, false)
		found = append(stored, found...)
	}
	m.Learnt.Missed = len(found) == 0 && err == nil
	return cmp.Or(strings.Join(found, "\n\n"), "Nothing matches."), err
}

// Offer returns what the store has on some text and the task has not seen, or "".
func (m *Mind) Offer(ctx context.Context, text string) (string, error) {
	found, err := m.search(ctx, text, maxOffered, true)
	if len(found) == 0 {
		return "", err
	}
	return "From memory, in case it bears on the next message. It is not from the user, and may be out of date.\n\n" + strings.Join(found, "\n\n"), err
}

func (m *Mind) search(ctx context.Context, query string, limit int, onlyNew bool) (found []string, err error) {
	var passages []knowledge.Passage
	passages, m.Learnt.Spend, err = m.Search(ctx, query, limit)
	for _, p := range passages {
		known := slices.ContainsFunc(m.Passages, func(seen journal.Passage) bool { return seen.Text == p.Text })
		if m.staged(p.Path) < 0 && (!onlyNew || !known) {
			found = append(found, m.cite(m.Name(p.Path), p.Entry))
		}
	}
	return found, err
}

// cite shows text under a new number, with where it came from.
func (m *Mind) cite(name string, e knowledge.Entry) string {
	ref := 1 + len(m.Learnt.Passages)
	if n := len(m.Passages); n > 0 {
		ref += m.Passages[n-1].Ref
	}
	m.Learnt.Passages = append(m.Learnt.Passages, journal.Passage{Ref: ref, Path: name, Text: e.Text})
	text := e.Text
	if e.Untrusted {
		text, m.Learnt.Untrusted = paging.Quarantine(name, text), true
	}
	if e.Source != "" {
		name += fmt.Sprintf(" (%s, from %.200s)", e.Kind, e.Source)
	}
	return fmt.Sprintf("[ref %d] %s\n%s", ref, name, text)
}

// whole shows an entry, or that there is none, and notes that the model has seen that version.
func (m *Mind) whole(path string, e knowledge.Entry) string {
	if e.Version == 0 {
		m.Learnt.Seen = map[string]int64{path: 0}
		return m.Name(path) + " has no entry."
	}
	if len(e.Text) > maxText {
		e.Text = strings.ToValidUTF8(e.Text[:maxText], "") + "\n[It goes on: search for the part that you need.]"
	} else {
		m.Learnt.Seen = map[string]int64{path: e.Version}
	}
	lines := []string{m.cite(m.Name(path), e)}
	for _, link := range e.Links {
		lines = append(lines, fmt.Sprintf("→ %.80q %s", link.Relation, m.Name(link.To)))
	}
	return strings.Join(lines, "\n")
}

func (m *Mind) read(ctx context.Context, name string, hops int) (string, error) {
	path, err := m.Path(name)
	if err != nil {
		return "", err
	}
	if i := m.staged(path); i >= 0 {
		return cmp.Or(m.Writes[i].Text, "You have asked to forget it."), nil
	}
	e, err := m.Store.Read(ctx, path)
	parts := []string{m.whole(path, e)}
	if errors.Is(err, knowledge.ErrNotFound) {
		var under []knowledge.Entry
		under, err = m.Store.List(ctx, path, "", maxListed)
		for _, e := range under {
			parts = append(parts, "There is "+m.Name(e.Path))
		}
	}
	if hops > 0 && err == nil {
		var near []knowledge.Neighbour
		near, err = m.Store.Neighbours(ctx, path, hops, m.folders(), maxListed)
		for _, n := range near {
			from, to := m.Name(n.From), m.Name(n.Path)
			if n.Backward {
				from, to = to, from
			}
			n.Text = fmt.Sprintf("%.1000s", n.Text)
			parts = append(parts, fmt.Sprintf("%s → %.80q %s\n%s", from, n.Relation, to, m.cite(m.Name(n.Path), n.Entry)))
		}
	}
	return strings.Join(parts, "\n\n"), err
}

// result brings back one call's result.
func (m *Mind) result(id string) (string, error) {
	for e, err := range m.Past {
		if err != nil {
			return "", err
		}
		if f, ok := e.Data.(journal.ToolFinished); ok && f.Call == id {
			return m.cite("the result of "+id, knowledge.Entry{Text: f.Output, Untrusted: f.Untrusted}), nil
		}
	}
	return "", fmt.Errorf("no result with the id %.40q has left your context", id)
}

// maxOwn is how much of a task's own past a search ranks: the latest texts that hold one of its words.
const maxOwn = 2000

// own searches what only this task has: its notes, its staged writes and its past.
func (m *Mind) own(ctx context.Context, query string) (found []string, err error) {
	var writes []knowledge.Write
	var names []string
	stems := strings.Fields(strings.ToLower(query))
	add := func(name, text string, untrusted bool) {
		lower := strings.ToLower(text)
		if slices.ContainsFunc(stems, func(word string) bool { return strings.Contains(lower, word[:min(len(word), 4)]) }) {
			e := knowledge.Entry{Path: fmt.Sprintf("%d/own", len(names)), Text: fmt.Sprintf("%.*s", maxText, text), Kind: knowledge.Episodic, Untrusted: untrusted}
			writes, names = append(writes[max(0, len(writes)+1-maxOwn):], knowledge.Write{Entry: e}), append(names, name)
		}
	}
	for e, err := range m.Past {
		switch d := e.Data.(type) {
		case nil:
			return nil, err
		case journal.TaskCreated:
			add("the user, earlier", d.Input, false)
		case journal.MessageReceived:
			add("the user, earlier", d.Text, false)
		case journal.ModelReplied:
			add("you, earlier", paging.Transcript([]model.Message{d.Message}, maxText), false)
		case journal.ToolFinished:
			if d.Memory == nil {
				add("the result of "+d.Call, d.Output, d.Untrusted)
			}
		}
	}
	for _, note := range m.Notes {
		add(note.Topic, note.Text, false)
	}
	for _, w := range m.Writes {
		add(m.Name(w.Path), w.Text, w.Untrusted)
	}
	index := inmemory.New()
	for batch := range slices.Chunk(writes, 32) {
		if err := index.Commit(ctx, "", batch); err != nil {
			return nil, err
		}
	}
	passages, err := index.Search(ctx, knowledge.Query{Folders: []string{""}, Text: query, Limit: maxFound})
	for _, p := range passages {
		var i int
		_, _ = fmt.Sscanf(p.Path, "%d/", &i) // add wrote it
		found = append(found, m.cite(names[i], p.Entry))
	}
	return found, err
}
