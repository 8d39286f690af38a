package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/internal/workspace"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// A worker drives one task from a claim until it parks or ends.
// Only the goroutine of its session touches it.
type worker struct {
	*Engine
	*session
	run     string
	kernel  *kernel.Kernel
	program *kernel.Program
	binding *Binding
	// controls is the snapshot that it decides by, and tallied the Pos through which that knows the run's calls.
	controls *control.Snapshot
	tallied  int64

	epoch           int64
	seq, pos        int64           // of the last stored event
	noted           []journal.Event // applied, but not stored yet
	blobs           []journal.Blob  // named by the noted events
	due             time.Time       // when the noted events must be stored
	untilCheckpoint int

	flights  map[*flight]struct{}
	arrivals chan arrival
	pilot    chan<- func() // an idle goroutine for the next
	// strays are calls whose functions ignored their context and are still running.
	strays   map[string]<-chan struct{}
	queued   *scheduler.Ticket // its place in the queue for a model or a tool
	held     *scheduler.Ticket // the slot for the flight that it is about to launch
	granted  chan struct{}
	yielding bool // it is giving its room to a task of higher priority
	timer    *time.Timer
	turn     *time.Timer // ends its turn, if it has one

	scope []string // narrows what its definition may write
	key   string   // begins its idempotency keys, in place of its id
	talk  talk
	stage *workspace.Stage // nil until it is opened, and once it may differ from the journal
}

func (e *Engine) newWorker(ctx context.Context, s *session) (*worker, error) {
	t := s.task
	program, err := e.Program(ctx, t.Definition)
	if err != nil {
		return nil, err
	}
	binding := new(Binding)
	if (!t.Stopping || t.Changes.Sealed) && t.Undoes == "" && !t.Changes.Landing {
		if binding, err = e.bindTask(t, &program.Definition); err != nil {
			return nil, err
		}
	}
	return &worker{
		Engine: e, session: s, run: t.Run, epoch: t.Epoch,
		kernel: new(kernel.Kernel), program: program, binding: binding, untilCheckpoint: checkpointEvents,
		flights: map[*flight]struct{}{}, granted: make(chan struct{}, 1), arrivals: make(chan arrival, 1), timer: time.NewTimer(linger),
	}, nil
}

// loop carries out the kernel's commands until the task parks or ends.
func (w *worker) loop() error {
	defer w.ground()
	defer w.leaveQueue()
	defer w.endTurn()
	if err := w.begin(); err != nil {
		return err
	}
	for {
		if w.untilCheckpoint <= 0 {
			if err := w.flush(); err != nil {
				return err
			}
		}
		w.yielding = w.yielding || len(w.flights) == 0 && w.ticket.Yield()
		gates, err := w.gates()
		if err != nil {
			return err
		}
		if released, err := w.carryOut(w.kernel.Next(w.program, gates)); released || err != nil {
			return err
		}
	}
}

// begin is what a worker does once, before its first command.
func (w *worker) begin() error {
	if w.kernel.Child != nil {
		w.scope, w.key = w.kernel.Child.Writes, w.kernel.Child.Key
	}
	if err := w.heedStops(); err != nil {
		return err
	}
	if w.kernel.Plan != nil {
		for _, id := range w.kernel.Plan.Unfinished() {
			w.Drive(id)
		}
	}
	return nil
}

// carryOut does what a command says, and reports whether the worker has thereby given the task up.
func (w *worker) carryOut(cmd kernel.Command) (released bool, err error) {
	switch c := cmd.(type) {
	case kernel.Record:
		w.note(w.last(), c.Event)
	case kernel.Announce:
		_, err = w.commit(c.Event)
	case kernel.Spawn:
		err = w.spawn(c)
	case kernel.Merge:
		err = w.merge(c)
	case kernel.Signal:
		err = w.signalChildren(c)
	case kernel.Infer:
		err = w.infer(c)
	case kernel.Vote:
		err = w.vote(c)
	case kernel.Judge:
		err = w.judge()
	case kernel.Run:
		err = w.start(c.Calls)
	case kernel.Probe:
		w.probe(c)
	case kernel.Refresh:
		w.refresh(c)
	case kernel.Recall:
		w.recall(c)
	case kernel.Memorise:
		err = w.memorise(c)
	case kernel.Land:
		if err = w.landEdits(c); errors.Is(err, errAway) {
			w.release()
			released, err = w.commit(journal.TaskParked{State: journal.Ready, Reason: "goes to commit its changes"})
		}
	case kernel.Wait:
		w.leaveQueue() // it has nothing to start, so a slot would stand idle
		err = w.wait(false)
	case kernel.Interrupt:
		w.leaveQueue()
		err = w.wait(true)
	case kernel.Park:
		released, err = w.commit(journal.TaskParked(c))
	case kernel.End:
		w.release()
		released, err = w.commit(journal.TaskEnded(c))
	default:
		panic(fmt.Sprintf("unknown command %T", c))
	}
	return released, err
}

// wait returns when a flight ends, an outside event arrives or it has stored
// the noted events. A shutdown interrupts the flights that can safely run again.
func (w *worker) wait(interrupt bool) error {
	draining := w.draining
	if w.closed.Load() {
		if draining = nil; len(w.flights) == 0 {
			return nil // it began after the kernel decided
		}
	}
	for f := range w.flights {
		if interrupt {
			f.cancel(tool.ErrCancelled)
		} else if draining == nil && !f.precious {
			f.cancel(nil)
		}
	}
	var due, expiry <-chan time.Time
	if k := w.kernel; time.Until(k.Expires) > 0 && k.Stop == nil {
		expiry = time.After(time.Until(k.Expires))
	}
	if len(w.noted) > 0 {
		left := time.Until(w.due)
		if left <= 0 {
			return w.flush()
		}
		w.timer.Reset(left)
		due = w.timer.C
	}
	w.endTurn()
	select {
	case a := <-w.arrivals:
		w.takeTurn()
		return w.arrive(a)
	case <-w.news:
		return w.catchUp()
	case <-due:
		return w.flush()
	case err := <-w.failed:
		return err
	case <-w.granted:
	case <-expiry:
	case <-draining:
	}
	return nil
}
