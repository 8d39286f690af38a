package agentos

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
)

// Cluster makes a process one of many that share their runs. Each that calls [Runtime.Work] is a node.
type Cluster struct {
	// Open connects to what they share, as postgres.Open in package journal/postgres does. The runtime closes it.
	Open func(ctx context.Context, home string) (journal.Cluster, error)
	// Host is equal for the processes that see the same workspaces. A run that changes
	// files lands them on the host where it began, and stays there unless it has a branch. The default is the machine's name.
	Host string
	// Labels let this process run the agents and workflows that have one of them.
	Labels []string
}

func (c Cluster) open(ctx context.Context, home string) (journal.Store, error) {
	if c.Open == nil {
		return sqlite.Open(home)
	}
	return c.Open(ctx, home)
}

func (cfg Config) node() journal.Node {
	machine, _ := os.Hostname() // machines that have none count as one
	return journal.Node{Host: strings.ToLower(cmp.Or(cfg.Cluster.Host, machine)), Origin: cfg.Origin.File, Labels: slices.Compact(slices.Sorted(slices.Values(cfg.Cluster.Labels)))}
}

// place says where a new task may run. One that goes on from files on some host stays with them.
func (rt *Runtime) place(ctx context.Context, c journal.TaskCreated) (journal.Place, error) {
	program, err := rt.engine.Program(ctx, c.Definition)
	if err != nil {
		return journal.Place{}, err
	}
	p := journal.Place{Host: rt.node.Host, Pinned: program.Stage != nil && c.Branch == "", Label: program.Label}
	if id := cmp.Or(c.Follows, c.Undoes); id != "" {
		earlier, err := rt.store.Task(ctx, id)
		if err != nil {
			return p, err
		} else if earlier.Origin == c.Origin {
			p.Host = cmp.Or(earlier.Place.Host, p.Host)
		}
	}
	return p, nil
}

// reason is a task's, with the kind of node that it waits for.
func (rt *Runtime) reason(t journal.Task) string {
	if _, many := rt.store.(journal.Cluster); !many || t.State != journal.Ready {
		return t.Reason
	}
	words, needs := []string{t.Reason}, t.Needs()
	if needs.Label != "" {
		words = append(words, "it needs the label "+needs.Label)
	}
	if needs.Host != "" {
		words = append(words, "its workspace is on "+needs.Host)
	}
	return strings.Join(words, "; ")
}

// Nodes returns those of the cluster, or none on one machine. An [Actor] of one tenant sees none.
func (rt *Runtime) Nodes(ctx context.Context) ([]journal.Node, error) {
	if cluster, ok := rt.store.(journal.Cluster); ok && ActorOf(ctx).Tenant == "" {
		return cluster.Nodes(ctx)
	}
	return nil, nil
}
