package journal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Task is a row of the registry: what a task's events say about it at a glance.
type Task struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Reason says what the task is doing, what it waits for or why it ended.
	Reason string `json:"reason"`
	// Output is null until the task completes; see [TaskEnded].
	Output   jsontext.Value `json:"output"`
	Usage    Totals         `json:"usage"`
	Requests Requests       `json:"approvals"`
	Changes  Changes        `json:"changes,omitzero"`
	Step     int            `json:"step"`
	// Title is the start of its input.
	Title string `json:"title,omitzero"`
	// Owner is the worker that has the task while it is running.
	Owner string `json:"owner,omitzero"`
	// Until is when a blocked task goes on by itself, if it does.
	Until time.Time `json:"until,omitzero"`
	// Person is set if it waits for one, even if only until then.
	Person bool `json:"person,omitzero"`
	Paused bool `json:"paused,omitzero"`
	// Stopping is set once the task is cancelled or rejected. Ending it needs no tools.
	Stopping bool `json:"stopping,omitzero"`

	Run       string `json:"run"`
	Tenant    string `json:"tenant"`
	Caller    string `json:"caller,omitzero"`
	Key       string `json:"key,omitzero"`
	Follows   string `json:"follows,omitzero"`
	Fork      *Fork  `json:"fork,omitzero"`
	Rehearsal bool   `json:"rehearsal,omitzero"`
	Topic     string `json:"topic,omitzero"`
	// For is the step that a child is, and Spawned how many children a workflow has made.
	For      string `json:"for,omitzero"`
	Spawned  int    `json:"spawned,omitzero"`
	Workflow bool   `json:"workflow,omitzero"`
	// Solo is set if it only makes one call.
	Solo       bool      `json:"solo,omitzero"`
	Priority   Priority  `json:"priority,omitzero"`
	Deadline   time.Time `json:"deadline,omitzero"`
	Ahead      int       `json:"ahead,omitzero"`
	Undoes     string    `json:"undoes,omitzero"`
	Branch     string    `json:"branch,omitzero"`
	Origin     string    `json:"origin,omitzero"`
	Place      Place     `json:"place,omitzero"`
	Definition string    `json:"definition"`
	// Policy is the snapshot of the controls that it last decided by.
	Policy  string    `json:"policy,omitzero"`
	Hold    Hold      `json:"hold,omitzero"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	// Busy is how long it has been running.
	Busy  time.Duration `json:"busy_ns,omitzero"`
	Seq   int64         `json:"seq"`
	Epoch int64         `json:"epoch"`
	// Pos is the position of the latest event.
	Pos int64 `json:"pos,omitzero"`
}

// Admit returns the row as it is after a, and what a changes in accounts, and numbers
// a's events. It holds every rule about what may be appended to one task, so that all
// stores enforce the same. The row of a task that does not exist is the zero Task.
func (t Task) Admit(a Append) (_ Task, postings []Posting, _ error) {
	owners := slices.ContainsFunc(a.Events, func(e Event) bool { return !e.Data.Type().Outside })
	switch {
	case len(a.Events) == 0:
		return t, nil, fmt.Errorf("no events: %w", ErrIllegal)
	case t.Seq == 0 && a.After != 0:
		return t, nil, ErrNotFound
	case owners && a.After > 0 && a.Epoch != t.Epoch:
		return t, nil, ErrFenced
	case a.After != t.Seq && (owners || a.After != Anywhere):
		return t, nil, ErrConflict
	}
	for i := range a.Events {
		e := &a.Events[i]
		e.Task, postings = a.Task, t.post(postings, *e)
		if err := t.Apply(*e); err != nil {
			return t, nil, err
		}
		e.Seq, e.Run, e.Agent = t.Seq, t.Run, t.Name
	}
	return t, postings, nil
}

// Apply folds one event into the row.
func (t *Task) Apply(e Event) error {
	_, creates := e.Data.(TaskCreated)
	switch {
	case t.State.Ended():
		return ErrEnded
	case creates != (t.Seq == 0) || e.Data.Type().Transient:
		return fmt.Errorf("%s as event %d: %w", e.Data.Type().Name, t.Seq+1, ErrIllegal)
	}
	if t.Seq++; t.State == Running {
		if _, takeover := e.Data.(TaskClaimed); !takeover {
			t.Busy += e.Time.Sub(t.Updated)
		}
	}
	t.Updated, t.Pos = e.Time, e.Pos
	if spend, ok := Spent(e.Data); ok {
		t.Usage = t.Usage.Plus(spend.Totals())
	}
	t.Changes.Apply(e.Data)
	t.Hold.Apply(e)
	if e.Data.Type().Outside {
		return t.hear(e)
	}

	switch p := e.Data.(type) {
	case TaskCreated:
		t.ID, t.Run, t.Created = e.Task, cmp.Or(e.Run, e.Task), e.Time
		if t.Rehearsal = p.Rehearsal != nil; p.Fork != nil {
			t.Fork = &Fork{Seq: p.Fork.Seq, Time: p.Fork.Time}
		}
		t.Title, t.Topic, t.Place = fmt.Sprintf("%.100s", p.Input), p.Topic, p.Place
		t.Name, t.Tenant, t.Key, t.Follows = p.Name, p.Tenant, p.Key, p.Follows
		t.Origin, t.Definition, t.Undoes, t.Branch = p.Origin, p.Definition, p.Undoes, p.Branch
		t.Priority, t.Deadline, t.Workflow, t.Caller, t.Policy = p.Priority, p.Deadline, p.Workflow, p.Caller, p.Policy
		if c := p.Child; c != nil {
			t.For, t.Solo, t.Ahead = c.Step, c.Call != nil, c.Ahead
		}
		return t.become(Ready, waitsForWorker)
	case TimerFired:
		return t.become(Ready, waitsForWorker)
	case TaskClaimed:
		err := t.become(Running, "starts")
		t.Owner, t.Epoch = p.Worker, t.Epoch+1
		return err
	}
	if t.State != Running {
		return fmt.Errorf("%s while %s: %w", e.Data.Type().Name, t.State, ErrIllegal)
	}
	switch p := e.Data.(type) {
	case ModelRequested:
		t.Step, t.Reason = p.Step, "calls "+p.Model
	case ToolStarted:
		t.Reason = "runs " + p.Tool
	case StepStarted:
		t.Spawned++
		t.Reason = "runs its steps"
	case CommitStarted:
		t.Reason = "lands its changes"
	case ToolProbing:
		t.Reason = "probes " + p.Tool
	case ApprovalRequested:
		t.Requests = append(slices.Clip(t.Requests), p.Request)
	case ApprovalExpired:
		t.Requests = t.Requests.Without(p.Request)
	case ToolFinished:
		if len(t.Requests) == 1 && t.Requests[0].Kind == Callback {
			t.Requests = t.Requests.Without(t.Requests[0].ID)
		}
	case PolicyAdopted:
		t.Policy = p.Policy
	case TaskParked:
		err := t.become(p.State, p.Reason)
		t.Until, t.Person = p.Until, p.Person
		return err
	case TaskEnded:
		t.Output, t.Requests, t.Paused, t.Stopping = p.Output, nil, false, false
		return t.become(p.State, p.Reason)
	}
	return nil
}

const waitsForWorker = "waits for a worker"

// hear applies an outside event. A running task keeps its state: its owner
// cannot park without first reading the event.
func (t *Task) hear(e Event) error {
	switch p := e.Data.(type) {
	case MessageReceived:
		if t.Changes.Sealed || t.Undoes != "" {
			return ErrLanding
		}
	case PauseRequested:
		t.Paused = true
		if t.State == Ready && !t.Stopping && t.For == "" && !t.Workflow { // those must tell, or be told by, others
			return t.become(Blocked, "paused")
		}
		if t.For != "" && !t.Person {
			return t.wake()
		}
	case ResumeRequested:
		t.Paused = false
		return t.wake()
	case StepWaiting, StepResumed, StepEnded, StepReopened, StepListening, MessagePublished, MessageDelivered, CallbackReceived:
		return t.wake()
	case CancelRequested:
		t.Stopping = true
		return t.wake()
	case ApprovalAnswered:
		r, open, err := t.Requests.Answer(p)
		if err == nil && r.Lapsed(e.Time) {
			err = fmt.Errorf("request %s has expired, and counts as declined once the run is resumed: %w", r.ID, ErrAnswer)
		}
		if t.Requests = open; err != nil {
			return err
		}
		t.Stopping = t.Stopping || p.Verdict == Reject && !t.Workflow
		if p.Role != "" && t.State.Parked() {
			until, person := t.Until, t.Person
			err := t.become(t.Requests.Waiting())
			t.Until, t.Person = until, person
			return err
		}
		return t.wake()
	}
	return nil
}

func (t *Task) wake() error {
	if !t.State.Parked() {
		return nil
	}
	return t.become(Ready, waitsForWorker)
}

func (t *Task) become(next State, reason string) error {
	if !t.State.CanBecome(next) {
		return fmt.Errorf("%s cannot become %s: %w", t.State, next, ErrIllegal)
	}
	t.State, t.Reason, t.Owner, t.Until, t.Person = next, reason, "", time.Time{}, false
	return nil
}
