package agentos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/agentos/agentos/internal/memory"
	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/sqlite"
	"github.com/agentos/agentos/model"
)

// Memory says where knowledge is kept, and how a task's context is paged. The
// zero Memory uses a SQLite file in the state folder and the usual strategies.
// With a [Cluster] it has no store, since each node would have a file of its own.
type Memory struct {
	// Open is called when the store is first needed. The runtime closes it.
	Open func(context.Context) (knowledge.Store, error)
	// ID is equal for configs whose Open gives the same store. It is never stored or shown.
	ID string
	// Embedder, if set, adds vectors to search.
	Embedder model.Embedder

	// Eviction picks what leaves the window, and Layering which summaries stay.
	Eviction Eviction
	Layering Layering
	// Kinds replaces the kinds of memory. The first is the default.
	Kinds []Kind
}

// An Eviction picks which groups of messages shrink, and which leave the window.
type Eviction = paging.Eviction

// A Group is what an [Eviction] chooses among.
type Group = paging.Group

// A Layering orders summaries by what is most worth keeping.
type Layering = paging.Layering

// A Kind says how one kind of memory is weighed and kept.
type Kind = memory.Kind

// stores are the knowledge stores that a runtime has opened.
type stores struct {
	home   string
	shared bool // the runs are a cluster's
	mu     sync.Mutex
	byID   map[string]knowledge.Store
}

func (s *stores) bank(ctx context.Context, m Memory) (b memory.Bank, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b = memory.Bank{Store: s.byID[m.ID], Embedder: m.Embedder, Kinds: m.Kinds}
	if len(b.Kinds) == 0 {
		b.Kinds = memory.Kinds
	}
	switch {
	case b.Store != nil:
		return b, nil
	case m.Open != nil:
		b.Store, err = m.Open(ctx)
	case s.shared:
		err = invalid("a cluster needs one that its nodes share: set Memory.Open, or join it with config.Loader.Join")
	default:
		b.Store, err = sqlite.Open(filepath.Join(s.home, "memory.db"))
	}
	if err != nil {
		return memory.Bank{}, fmt.Errorf("open the knowledge store: %w", err)
	}
	s.byID[m.ID] = b.Store
	return b, nil
}

func (s *stores) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, store := range s.byID {
		err = errors.Join(err, store.Close())
	}
	clear(s.byID)
	return err
}

// Knowledge is what one tenant's agents remember, for a person or a program to
// read and edit. Its paths are those that models use: tenant/… and agent/….
type Knowledge struct {
	rt   *Runtime
	bank memory.Bank
}

// Knowledge opens a tenant's memory, with that of one agent if it is named.
func (rt *Runtime) Knowledge(ctx context.Context, tenant, agent string) (*Knowledge, error) {
	tenant, err := tenantOf(ctx, tenant)
	if err != nil {
		return nil, err
	}
	bank, err := rt.stores.bank(ctx, rt.catalogue().cfg.Memory)
	bank.Tenant, bank.Agent = cmp.Or(tenant, DefaultTenant), agent
	return &Knowledge{rt, bank}, err
}

func (k *Knowledge) path(name string) (string, error) {
	path, err := k.bank.Path(name)
	if err != nil {
		return "", invalidError{err}
	}
	return path, nil
}

// named spells an entry's paths as models do.
func (k *Knowledge) named(e knowledge.Entry) knowledge.Entry {
	links := e.Links
	e.Path, e.Links = k.bank.Name(e.Path), nil
	for _, link := range links {
		e.Links = append(e.Links, knowledge.Link{To: k.bank.Name(link.To), Relation: link.Relation})
	}
	return e
}

// Read returns an entry, or [knowledge.ErrNotFound].
func (k *Knowledge) Read(ctx context.Context, name string) (knowledge.Entry, error) {
	path, err := k.path(name)
	if err != nil {
		return knowledge.Entry{}, err
	}
	e, err := k.bank.Store.Read(ctx, path)
	if errors.Is(err, knowledge.ErrNotFound) {
		err = invalid("%s: %w", name, knowledge.ErrNotFound)
	}
	return k.named(e), err
}

// List returns the entries under a folder, such as "tenant".
func (k *Knowledge) List(ctx context.Context, folder string) (all []knowledge.Entry, _ error) {
	const page = 1000
	path, err := k.path(folder)
	for after := ""; err == nil; {
		var entries []knowledge.Entry
		entries, err = k.bank.Store.List(ctx, path, after, page)
		for _, e := range entries {
			after, all = e.Path, append(all, k.named(e))
		}
		if len(entries) < page {
			break
		}
	}
	return all, err
}

// Search returns the passages that recall would.
func (k *Knowledge) Search(ctx context.Context, query string, limit int) ([]knowledge.Passage, error) {
	found, spend, err := k.bank.Search(ctx, query, limit)
	for i := range found {
		found[i].Entry = k.named(found[i].Entry)
	}
	return found, errors.Join(err, k.charge(ctx, spend))
}

// Commit applies all of some writes, or none. Secrets in them are masked.
func (k *Knowledge) Commit(ctx context.Context, writes ...knowledge.Write) (err error) {
	stored := make([]knowledge.Write, len(writes))
	for i, w := range writes {
		links := w.Links
		kind, _ := k.bank.Kind(w.Kind)
		w.Text, w.Kind, w.Links = k.rt.catalogue().mask(w.Text), cmp.Or(w.Kind, kind.Name), make([]knowledge.Link, len(links))
		w.Path, err = k.path(w.Path)
		for j := 0; j < len(links) && err == nil; j++ {
			w.Links[j].Relation = links[j].Relation
			w.Links[j].To, err = k.path(links[j].To)
		}
		if stored[i] = w; err != nil {
			return err
		}
	}
	if err := knowledge.Check(stored); err != nil {
		return invalidError{err}
	}
	spend, err := k.bank.Commit(ctx, "", stored)
	return errors.Join(err, k.charge(ctx, spend))
}

// charge puts embeddings in the ledger, as a task that is over as soon as it begins.
func (k *Knowledge) charge(ctx context.Context, spend *journal.Spend) error {
	if spend == nil {
		return nil
	}
	return k.rt.engine.Charge(ctx, journal.TaskCreated{Name: "memory", Tenant: k.bank.Tenant}, journal.MemoryCommitted{Spend: spend})
}
