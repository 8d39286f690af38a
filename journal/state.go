package journal

import "slices"

// State is where a task stands.
type State string

// The states of a task.
const (
	Pending   State = "pending"   // waits for the steps that it needs
	Ready     State = "ready"     // waits for a worker
	Running   State = "running"   // a worker has it
	Blocked   State = "blocked"   // waits for an answer or a timer, or is paused
	Escalated State = "escalated" // cannot go on until a person decides
	Completed State = "completed"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// transitions lists every legal change of state. Running becomes running when a
// worker takes over from a dead one.
var transitions = map[State][]State{
	"":        {Pending, Ready},
	Pending:   {Ready},
	Ready:     {Running, Blocked},
	Running:   {Running, Ready, Blocked, Escalated, Completed, Failed, Cancelled},
	Blocked:   {Ready, Escalated},
	Escalated: {Ready, Escalated},
}

// CanBecome reports whether a task may go from s to next.
func (s State) CanBecome(next State) bool { return slices.Contains(transitions[s], next) }

// Ended reports whether s is final.
func (s State) Ended() bool { return s == Completed || s == Failed || s == Cancelled }

// Parked reports whether s waits for something other than a worker.
func (s State) Parked() bool { return s == Blocked || s == Escalated }
