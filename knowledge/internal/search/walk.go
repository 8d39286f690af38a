package search

import (
	"context"
	"errors"
	"slices"

	"github.com/agentos/agentos/knowledge"
)

// A Graph is what [Walk] needs of a back end.
type Graph interface {
	Read(ctx context.Context, path string) (knowledge.Entry, error)
	// Backlinks returns the paths of the entries that link to one, in any order.
	Backlinks(ctx context.Context, path string) ([]string, error)
}

// Walk implements Neighbours of [knowledge.Store], breadth first. The path to
// start from need not have an entry. A limit of 0 is no limit.
func Walk(ctx context.Context, g Graph, path string, hops int, folders []string, limit int) ([]knowledge.Neighbour, error) {
	if !knowledge.Under(path, folders...) {
		return nil, nil
	}
	start, err := g.Read(ctx, path)
	if err != nil && !errors.Is(err, knowledge.ErrNotFound) {
		return nil, err
	}
	start.Path = path
	queue, seen := []knowledge.Neighbour{{Entry: start}}, map[string]bool{path: true}
	for i := 0; i < len(queue) && queue[i].Hops < hops; i++ {
		steps, err := stepsFrom(ctx, g, queue[i])
		if err != nil {
			return nil, err
		}
		for _, n := range steps {
			if seen[n.Path] || !knowledge.Under(n.Path, folders...) {
				continue
			}
			seen[n.Path] = true
			if n.Entry, err = g.Read(ctx, n.Path); errors.Is(err, knowledge.ErrNotFound) {
				continue
			} else if err != nil {
				return nil, err
			}
			if j := slices.IndexFunc(n.Links, func(l knowledge.Link) bool { return l.To == n.From }); n.Backward && j >= 0 {
				n.Relation = n.Links[j].Relation
			}
			if queue = append(queue, n); len(queue)-1 == limit {
				return queue[1:], nil
			}
		}
	}
	return queue[1:], nil
}

// stepsFrom returns where one link leads from an entry: its own links in order,
// then those to it by path. The entries are still to be read.
func stepsFrom(ctx context.Context, g Graph, from knowledge.Neighbour) ([]knowledge.Neighbour, error) {
	var steps []knowledge.Neighbour
	step := func(path, relation string, backward bool) {
		steps = append(steps, knowledge.Neighbour{
			Entry: knowledge.Entry{Path: path}, Hops: from.Hops + 1, From: from.Path, Relation: relation, Backward: backward,
		})
	}
	for _, link := range from.Links {
		step(link.To, link.Relation, false)
	}
	sources, err := g.Backlinks(ctx, from.Path)
	slices.Sort(sources)
	for _, source := range sources {
		step(source, "", true)
	}
	return steps, err
}
