// Package engine is the only code that acts. It carries out a machine's commands,
// turns what happened into events, appends them and applies them.
//
// Starting a task, resuming it after a crash and waking it after a week are one
// path: fold the journal, claim the task, call Next.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/agentos/agentos/identity"
	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/memory"
	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
	inmemory "github.com/agentos/agentos/stream/memory"
	"github.com/agentos/agentos/tool"
)

var (
	// ErrClosed is returned once the engine is shutting down.
	ErrClosed = errors.New("the runtime is closed")
	// ErrElsewhere means that this process lacks a task's tools, and leaves it to one that has them.
	ErrElsewhere = errors.New("another program must run it")
)

// A Binding is the living side of a definition: what this process has to run it with.
type Binding struct {
	Tools map[string]tool.Tool
	// Models returns one model by name, or the agent's own chain for "".
	Models func(name string) ([]model.Model, error)
	// Controls returns the newest snapshot that this process has been able to read,
	// or nil, and what is wrong with any that is newer.
	Controls func() (*control.Snapshot, error)
	// Memory opens the knowledge store, if that has not been done.
	Memory   func(context.Context) (memory.Bank, error)
	Eviction paging.Eviction
	Layering paging.Layering
	// Mask hides secrets in text that is about to be recorded.
	Mask func(string) string
	// Expand fills in the variables of text that is about to go to a model.
	Expand func(string) string
}

// A Binder finds the binding for a definition, or fails with [ErrElsewhere].
type Binder func(*journal.Definition) (*Binding, error)

// An Engine drives tasks in this process.
type Engine struct {
	store      journal.Store
	home       string          // the state folder, which holds the stages
	cluster    journal.Cluster // the store, if it is one
	node       journal.Node
	complaints rate.Sometimes
	bind       Binder
	limits     Limits
	bus        bus
	scheduler  *scheduler.Scheduler
	orphans    orphans
	backlog    atomic.Pointer[backlog]
	turns      chan struct{} // has an entry for each that is taken
	signer     atomic.Pointer[identity.Signer]
	// Stream carries the deltas of model calls. It can be replaced before the engine is used.
	Stream stream.Stream

	draining chan struct{} // closed by Close
	closed   atomic.Bool
	working  atomic.Int32 // how many calls of Work are under way
	serving  atomic.Int32 // or, in a cluster, how many of those serve
	wg       sync.WaitGroup

	mu       sync.Mutex
	sessions map[string]*session
	timers   map[string]*time.Timer
	programs map[string]*kernel.Program
	headroom []byte
}

// New returns an engine over a store, which the caller closes after the engine.
func New(store journal.Store, home string, limits Limits, bind Binder) *Engine {
	e := &Engine{
		store: store, home: home, limits: limits, bind: bind, draining: make(chan struct{}), turns: make(chan struct{}, turnsAtOnce),
		sessions: map[string]*session{}, timers: map[string]*time.Timer{}, programs: map[string]*kernel.Program{},
	}
	e.bus.subs, e.Stream = map[string][]*subscription{}, inmemory.New()
	e.scheduler = scheduler.New(e.wake)
	store.Watch(e.changed)
	return e
}

func (e *Engine) changed(c journal.Change) {
	if !c.Own {
		e.mu.Lock()
		if s := e.sessions[c.Task]; s != nil {
			signal(s.news)
		}
		e.mu.Unlock()
		if e.scheduler.Release(c.Task) {
			e.Drive(c.Task)
		}
		if e.working.Load() > 0 && !e.has(c.Run) {
			e.Drive(c.Run)
		}
	}
	e.bus.changed(c)
}

// Close parks the tasks that this process drives. It interrupts their calls,
// except critical ones, which it waits for.
func (e *Engine) Close() {
	e.mu.Lock()
	if !e.closed.Swap(true) {
		close(e.draining)
	}
	for _, timer := range e.timers {
		timer.Stop()
	}
	e.mu.Unlock()
	e.scheduler.Stop()
	e.wg.Wait()
}

// Create records a new task and returns its id. With drive set, the same commit
// claims it, and it runs in the background. The blobs are those that the event
// names and the store may not have yet.
func (e *Engine) Create(ctx context.Context, created journal.TaskCreated, drive bool, blobs ...journal.Blob) (string, error) {
	id := newID()
	first := journal.Event{Task: id, Time: now(), Data: created}
	if drive && e.full() {
		return "", ErrFull
	}
	var t journal.Task
	if err := t.Apply(first); err != nil {
		return "", err
	}
	if drive = drive && e.MayRun(t) && !e.dealt(t); !drive || created.Follows != "" || created.Undoes != "" {
		err := e.store.Append(ctx, journal.Append{Task: id, Events: []journal.Event{first}, Blobs: blobs})
		if err == nil && drive {
			e.Drive(id)
		}
		return id, err
	}
	s, fresh := e.enlist(id, true)
	if !fresh {
		return "", ErrClosed
	}
	var w *worker
	var err error
	if s.task = t; !e.seat(ctx, s) {
		err = e.store.Append(ctx, journal.Append{Task: id, Events: []journal.Event{first}, Blobs: blobs})
	} else if w, err = e.newWorker(ctx, s); err == nil {
		w.blobs = blobs
		w.note(0, created)
		err = w.claim(ctx, false)
	}
	if err != nil {
		e.discharge(s, err)
		return "", err
	}
	go e.attend(s, w)
	return id, nil
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// Charge records usage that no agent's task has, as a task of its own that has already ended.
func (e *Engine) Charge(ctx context.Context, created journal.TaskCreated, spent journal.Payload) error {
	ended := journal.TaskEnded{State: journal.Completed, Reason: "only a record of usage"}
	return e.store.Append(ctx, journal.Append{Task: newID(), Events: stamp(0, []journal.Payload{created, journal.TaskClaimed{}, spent, ended})})
}

// now is the time as the journal keeps it.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func stamp(cause int64, payloads []journal.Payload) []journal.Event {
	events, at := make([]journal.Event, len(payloads)), now()
	for i, p := range payloads {
		events[i] = journal.Event{Time: at, Cause: cause, Data: p}
	}
	return events
}

// signal makes a channel of capacity one readable.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// protect calls fn, and turns its panic into an error.
func protect(fn func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = panicError{fmt.Sprint(r)}
		}
	}()
	return fn()
}

type panicError struct{ value string }

func (p panicError) Error() string { return "panic: " + p.value }
