// Package memory is how tasks and people use a knowledge store: scopes, kinds,
// embeddings, and the tools remember and recall.
package memory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/model"
)

// A Kind says how one kind of memory is weighed and kept.
type Kind struct {
	Name knowledge.Kind
	// HalfLife is the age at which an entry has lost half of what age can take from
	// its score, which is half of it. With 0 it does not fade.
	HalfLife time.Duration
	// Quota is how many entries a scope keeps, by their last use. With 0 it keeps all.
	Quota int
}

// Kinds are the usual ones. The first is the default.
var Kinds = []Kind{
	{Name: knowledge.Semantic},
	{Name: knowledge.Episodic, HalfLife: 90 * 24 * time.Hour, Quota: 10_000},
	{Name: knowledge.Observation, HalfLife: 7 * 24 * time.Hour, Quota: 10_000},
}

// A Bank is a store as one tenant, agent and run see it. Its names start with a
// scope, which stands for a folder of theirs, so no name reaches anyone else's.
type Bank struct {
	Store knowledge.Store
	// Embedder may be nil.
	Embedder model.Embedder
	Kinds    []Kind
	// Agent and Run may be empty, and those scopes then do not exist.
	Tenant, Agent, Run string
}

type scope struct{ name, folder string }

func (b Bank) scopes() []scope {
	root := segment(b.Tenant)
	all := []scope{{"tenant", root + "/shared"}}
	if b.Agent != "" {
		all = append(all, scope{"agent", root + "/agents/" + segment(b.Agent)})
	}
	if b.Run != "" {
		all = append(all, scope{"run", root + "/runs/" + b.Run})
	}
	return all
}

var plainName = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

// segment spells any text as one name of a path, and no two alike, even where files ignore letter case.
func segment(text string) string {
	if plainName.MatchString(text) && knowledge.CheckPath(text) == nil {
		return text
	}
	return "~" + journal.NewBlob([]byte(text)).Hash
}

func (b Bank) folders() (folders []string) {
	for _, s := range b.scopes() {
		folders = append(folders, s.folder)
	}
	return folders
}

// Path returns the store's path for a name. One with no scope is the agent's, or else the tenant's.
func (b Bank) Path(name string) (string, error) {
	name = strings.Trim(name, "/")
	first, rest, _ := strings.Cut(name, "/")
	scopes := b.scopes()
	path := scopes[min(1, len(scopes)-1)].folder + "/" + name
	if i := slices.IndexFunc(scopes, func(s scope) bool { return s.name == first }); i >= 0 {
		path = scopes[i].folder + "/" + rest
	} else if owner := map[string]string{"agent": "an agent", "run": "a run"}[first]; owner != "" {
		return "", fmt.Errorf("%s needs %s to belong to", name, owner)
	}
	path = strings.TrimSuffix(path, "/")
	if err := knowledge.CheckPath(path); err != nil {
		return "", fmt.Errorf("%.200q cannot name an entry: %w", name, err)
	}
	return path, nil
}

// Name is the inverse of Path.
func (b Bank) Name(path string) string {
	for _, s := range b.scopes() {
		if rest, ok := strings.CutPrefix(path, s.folder+"/"); ok {
			return s.name + "/" + rest
		}
	}
	return "(out of scope)"
}

// Kind finds a kind by name, or the default for "".
func (b Bank) Kind(name knowledge.Kind) (Kind, bool) {
	i := slices.IndexFunc(b.Kinds, func(k Kind) bool { return name == "" || k.Name == name })
	if i < 0 {
		return Kind{}, false
	}
	return b.Kinds[i], true
}

// embed returns no vectors if there is no embedder, or it fails: search works without them.
func (b Bank) embed(ctx context.Context, texts []string) ([][]float32, *journal.Spend, error) {
	if b.Embedder == nil || len(texts) == 0 {
		return nil, nil, nil
	}
	vectors, usage, err := b.Embedder.Embed(ctx, texts)
	if err != nil && usage == nil {
		return nil, nil, err
	}
	spend := journal.Price(b.Embedder.Info(), model.Reply{Usage: usage})
	if err != nil {
		return nil, &spend, err
	}
	return vectors, &spend, nil
}

// Search returns the best passages of every scope, by words alone if the query cannot be embedded.
func (b Bank) Search(ctx context.Context, text string, limit int) ([]knowledge.Passage, *journal.Spend, error) {
	q := knowledge.Query{Folders: b.folders(), Text: fmt.Sprintf("%.2000s", text), Limit: 2 * limit}
	vectors, spend, _ := b.embed(ctx, []string{q.Text})
	if vectors != nil {
		q.Vector = vectors[0]
	}
	found, err := b.Store.Search(ctx, q)
	for i, p := range found {
		if k, _ := b.Kind(p.Kind); k.HalfLife > 0 {
			found[i].Score *= (1 + math.Exp2(-max(0, float64(time.Since(p.Updated)))/float64(k.HalfLife))) / 2
		}
	}
	slices.SortStableFunc(found, func(x, y knowledge.Passage) int { return cmp.Compare(y.Score, x.Score) })
	found = found[:min(len(found), limit)]
	var used []string
	for _, p := range found {
		if k, _ := b.Kind(p.Kind); k.Quota > 0 {
			used = append(used, p.Path)
		}
	}
	if len(used) > 0 {
		err = b.Store.Touch(ctx, time.Now(), used)
	}
	return found, spend, err
}

// Commit embeds and stores writes, and then keeps their scopes within quota.
func (b Bank) Commit(ctx context.Context, id string, writes []knowledge.Write) (*journal.Spend, error) {
	writes = slices.Clone(writes)
	var texts []string
	for _, w := range writes {
		if !w.Delete && b.Embedder != nil {
			texts = append(texts, knowledge.Split(w.Text)...)
		}
	}
	vectors, spend, err := b.embed(ctx, texts)
	if err != nil {
		return spend, fmt.Errorf("embed: %w", err)
	}
	for i := range writes {
		w := &writes[i]
		if w.Updated = time.Now().UTC(); vectors != nil && !w.Delete {
			n := len(knowledge.Split(w.Text))
			w.Vectors, vectors = vectors[:n], vectors[n:]
		}
	}
	if err := b.Store.Commit(ctx, id, writes); err != nil {
		return spend, err
	}
	for _, folder := range b.folders() {
		for _, k := range b.Kinds {
			if k.Quota > 0 && slices.ContainsFunc(writes, func(w knowledge.Write) bool { return w.Kind == k.Name && strings.HasPrefix(w.Path, folder+"/") }) {
				_ = b.Store.Trim(ctx, folder, k.Name, k.Quota) // the next commit does it
			}
		}
	}
	return spend, nil
}
