package journal

import (
	"context"
	"time"
)

// A Cluster is a [Store] that many machines share, and that hands out the work among them.
// An append that leaves a task ready, or sets its timer, also queues it, in the same commit.
type Cluster interface {
	Store

	// Serve offers this node the tasks of its Origin that are ready, are due or have lost their worker,
	// and whose [Task.Needs] it meets. Up to its Slots of each priority are on offer at once, workflows apart. It is also
	// offered those that began on its Host from a config file that no node has. A task for which
	// drive fails is offered again, to any node. Serve returns once ctx has ended and every drive has returned.
	Serve(ctx context.Context, n Node, drive func(task string) error) error
	// Nodes returns those that serve, oldest first.
	Nodes(ctx context.Context) ([]Node, error)
	// Queued returns about how many tasks are ready. It is 0 unless this node serves.
	Queued() int
	// Died reports whether a worker is known to have been a process of this machine that has ended.
	// One that is merely not alive may be frozen or cut off, with its calls still running.
	Died(worker string) bool
}

// A Node is a process that works for a [Cluster].
type Node struct {
	Worker string `json:"worker"`
	// Host is equal for nodes that see the same workspace.
	Host string `json:"host"`
	// Origin is its config file, if it has one.
	Origin string   `json:"origin,omitzero"`
	Labels []string `json:"labels"`
	Slots  int      `json:"slots"`

	// The store fills these in. Silent is set once it counts as dead.
	Running int       `json:"running"`
	Since   time.Time `json:"since"`
	Seen    time.Time `json:"seen"`
	Silent  bool      `json:"silent,omitzero"`
}

// A Place says where in a [Cluster] a task may run.
type Place struct {
	// Host is where its run began. Its changes land there. Pinned keeps it there throughout, since it works on uncommitted files.
	Host   string `json:"host,omitzero"`
	Pinned bool   `json:"pinned,omitzero"`
	Label  string `json:"label,omitzero"`
}

// Needs are the host and the label that a node must have, if any.
type Needs struct{ Host, Label string }

// OnlyEnds reports whether all that is left for the task is to end, which takes no tool, file or slot.
func (t Task) OnlyEnds() bool { return t.Stopping && !t.Changes.Sealed && !t.Changes.Landing }

// Needs returns what it takes to run the task now.
func (t Task) Needs() (n Needs) {
	switch {
	case t.OnlyEnds():
	case t.Changes.Landing || t.Undoes != "": // these take no tool
		n.Host = t.Place.Host
	case t.Place.Pinned:
		n = Needs{t.Place.Host, t.Place.Label}
	default:
		n.Label = t.Place.Label
	}
	return n
}

// Meets returns all the needs that the node meets.
func (n Node) Meets() []Needs {
	all := []Needs{{}, {Host: n.Host}}
	for _, label := range n.Labels {
		all = append(all, Needs{Label: label}, Needs{n.Host, label})
	}
	return all
}
