// Package agentos runs LLM agents so that every step is bounded, recoverable
// and on the record. A task survives any crash, never repeats an irreversible
// action, and can wait days for a person.
//
// [Open] a runtime with some agents, [Runtime.Start] a run, and [Run.Wait] for
// it or read its [Run.Events]. The agentos command can see and answer the same
// runs, since both keep them in the same state folder.
package agentos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/adrg/xdg"

	"github.com/agentos/agentos/internal/engine"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
)

// Config says what a runtime can run, and where it keeps its state.
type Config struct {
	// Home is the state folder. The default is [DefaultHome].
	Home string
	// Cluster, if its Open is set, keeps the runs there instead, for many machines to share.
	Cluster Cluster
	// Agents are the agents that this process can start and drive. With none, it
	// can still read, answer and cancel every run in Home.
	Agents []Agent
	// Workflows are started by name, like agents, and can use any of those.
	Workflows []Workflow
	// MaxRunning is how many tasks this process runs at once; 10,000 by default.
	// Others wait their turn, and past MaxQueued of those, 100,000 by default, Start fails with [ErrFull].
	MaxRunning, MaxQueued int
	// Controls govern every task: the policy, budgets and more. See [Runtime.Govern].
	// Those of a config file come after these, and are read again when it changes.
	Controls
	// Secrets are masked in inputs, tool output and errors, before anything is
	// recorded or shown to a model.
	Secrets []string
	Memory  Memory
	// Models finds the models that [WithModel] and [Decision.Model] name.
	Models func(name string) (model.Model, error)
	// Detached makes Start, Decide, Send and Resume only record, and leave the
	// running to [Run.Wait], [Runtime.Work] or another process.
	Detached bool
	// Stream opens what carries a reply's text to readers on other nodes while it streams.
	// By default they get each reply once it has ended. [Runtime.Reload] keeps the first.
	Stream func(context.Context) (stream.Stream, error)
	// Origin is set by package config.
	Origin Origin
}

// An Origin connects a [Config] to the file that it came from.
type Origin struct {
	File string
	// Expand fills in the variables in instructions and tool descriptions, which
	// the journal keeps unexpanded.
	Expand func(string) string
	// Controls returns the file's, as the same pointer until they change. If the file
	// is broken it returns the last that were sound, or nil, with the error.
	Controls func() (*Controls, error)
	// Restore rebuilds an agent from its [Agent.Source], as the only agent or workflow of a config.
	Restore func(source []byte) (Config, error)
}

// The errors that callers can act on, beside those of package journal.
var (
	// ErrInvalid marks a call that is wrong as it stands, and has changed nothing.
	ErrInvalid = errors.New("invalid request")
	// ErrElsewhere means that this process lacks a task's tools. The task is
	// intact, and goes on in a process that has them.
	ErrElsewhere = engine.ErrElsewhere
	// ErrFull means that the queue is full, and that nothing was recorded.
	ErrFull = engine.ErrFull
	// ErrForbidden means that the [Actor] lacks a role, or is an agent.
	ErrForbidden = errors.New("not allowed")
	// ErrStopped means that the agent or the tenant is under a [Stop].
	ErrStopped = engine.ErrStopped
	// ErrClosed means that the runtime has been drained or closed.
	ErrClosed = engine.ErrClosed
)

// invalidError is an [ErrInvalid] with its own words.
type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == ErrInvalid }
func (e invalidError) Unwrap() error      { return e.error }

func invalid(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// DefaultHome returns $AGENTOS_HOME, or else agentos in the user's XDG state folder.
func DefaultHome() string {
	return cmp.Or(os.Getenv("AGENTOS_HOME"), filepath.Join(xdg.StateHome, "agentos"))
}

// A Runtime starts, drives and shows runs. It is safe for concurrent use, and
// any number of processes may share a state folder.
type Runtime struct {
	current atomic.Pointer[catalogue]
	stores  *stores
	sets    *sets
	store   journal.Store
	node    journal.Node
	engine  *engine.Engine
	sweeper sweeper
}

// Open checks the config and opens the state folder, which it creates if need
// be. It resumes nothing by itself: see [Runtime.Work].
func Open(ctx context.Context, cfg Config) (*Runtime, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c, err := newCatalogue(cfg)
	if err != nil {
		return nil, invalidError{err}
	}
	home, err := filepath.Abs(cmp.Or(cfg.Home, DefaultHome()))
	if err != nil {
		return nil, err
	}
	store, err := cfg.Cluster.open(ctx, home)
	if err != nil {
		return nil, err
	}
	limits := engine.Limits{Running: cmp.Or(cfg.MaxRunning, 10_000), Queued: cmp.Or(cfg.MaxQueued, 100_000)}
	rt := &Runtime{store: store, node: cfg.node(), stores: &stores{home: home, shared: cfg.Cluster.Open != nil, byID: map[string]knowledge.Store{}}, sets: new(sets)}
	rt.engine = engine.New(store, home, limits, func(def *journal.Definition) (*engine.Binding, error) { return rt.catalogue().bind(def) })
	if cfg.Stream != nil {
		shared, err := cfg.Stream(ctx)
		if err != nil {
			return nil, errors.Join(err, rt.Close())
		}
		rt.engine.Stream = shared
	}
	rt.engine.Join(rt.node)
	if err := rt.adopt(c); err != nil {
		return nil, errors.Join(err, rt.Close())
	}
	return rt, nil
}

// Reload replaces the config, apart from its Home, its Cluster and its limits on tasks. Tasks in flight keep
// their definitions. If the new one is not valid, the old one stays.
func (rt *Runtime) Reload(cfg Config) error {
	c, err := newCatalogue(cfg)
	if err != nil {
		return invalidError{err}
	}
	return rt.adopt(c)
}

func (rt *Runtime) adopt(c *catalogue) error {
	for _, a := range c.agents {
		if _, err := rt.engine.Define(a.blob); err != nil {
			return invalidError{err}
		}
	}
	c.stores, c.sets = rt.stores, rt.sets
	rt.current.Store(c)
	return nil
}

func (rt *Runtime) catalogue() *catalogue { return rt.current.Load() }

// Work drives every run that this process has the tools for, until ctx ends:
// those that a crash interrupted, those that were only enqueued, and those that
// a person answers from anywhere. A service calls it once, in a goroutine.
func (rt *Runtime) Work(ctx context.Context) error { return rt.engine.Work(ctx, rt.sweep) }

// Drain parks the runs that this process drives, ready for another to resume,
// and drives no more. It waits for critical calls and interrupts all others.
// Runs can still be read afterwards.
func (rt *Runtime) Drain() { rt.engine.Close() }

// Close drains the runtime, ends the servers of its tool sets and releases the state folder.
func (rt *Runtime) Close() error {
	rt.Drain()
	return errors.Join(rt.sweeper.wait(), rt.sets.close(), rt.stores.close(), rt.engine.Stream.Close(), rt.store.Close())
}
