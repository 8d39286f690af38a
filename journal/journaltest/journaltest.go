// Package journaltest is the conformance suite for [journal.Store].
package journaltest

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentos/agentos/journal"
)

// Run checks a store. For each test, create makes empty storage and returns a
// function that opens it, as another process would, any number of times.
func Run(t *testing.T, create func(*testing.T) func() (journal.Store, error)) {
	for name, test := range map[string]func(*suite){
		"events come back in order after reopening":  roundTrip,
		"an append must follow the last event":       conflicts,
		"a replaced worker is fenced out":            fencing,
		"a wake-up is never lost":                    wakeUps,
		"a request is answered once":                 answeredOnce,
		"illegal events are refused":                 illegal,
		"several appends are all or none":            atomicity,
		"a key names one run within a tenant":        keys,
		"a run's events have one order":              runOrder,
		"the tables can be rebuilt from the events":  rebuild,
		"a long ledger sums as its events do":        longLedger,
		"text is found however JSON spells it":       searches,
		"a brief list lacks only the outputs":        brief,
		"filters select tasks":                       filters,
		"the feed and the census span origins":       overview,
		"blobs and checkpoints":                      caches,
		"watchers hear every process":                watching,
		"a worker lives until its store closes":      liveness,
		"processes append side by side":              contention,
		"a reservation must fit under its caps":      caps,
		"processes share a cap":                      sharedCap,
		"a lost reservation stays charged":           lostReservation,
		"a grant raises a cap once":                  raises,
		"a tally must have seen the run's calls":     tallies,
		"a record changes only from its old value":   records,
		"a forgotten run leaves only its usage":      forgetting,
		"a thread is forgotten as a whole":           threads,
		"a blob goes with the last run that uses it": sweeping,
		"runs are selected by variable and by age":   selecting,
	} {
		t.Run(name, func(t *testing.T) {
			s := &suite{T: t, opener: create(t)}
			s.Store = s.open()
			test(s)
		})
	}
}

type suite struct {
	*testing.T
	journal.Store
	opener func() (journal.Store, error)
}

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)

func (s *suite) open() journal.Store {
	store := must(s.opener())(s)
	s.Cleanup(func() { s.is(store.Close(), nil) })
	return store
}

func must[T any](value T, err error) func(*suite) T {
	return func(s *suite) T {
		s.Helper()
		s.is(err, nil)
		return value
	}
}

func (s *suite) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T any](s *suite, got, want T) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateApprox(0, 1e-12)); diff != "" {
		s.Fatalf("-want +got:\n%s", diff)
	}
}

func appending(task string, after, epochNumber int64, payloads ...journal.Payload) journal.Append {
	a := journal.Append{Task: task, After: after, Epoch: epochNumber}
	for _, p := range payloads {
		a.Events = append(a.Events, journal.Event{Time: epoch, Data: p})
	}
	return a
}

// start creates a task and claims it, which leaves it at Seq 2 and epoch 1.
func (s *suite) start(id string) {
	s.Helper()
	s.is(s.Append(s.Context(), appending(id, 0, 0, journal.TaskCreated{Name: "agent", Tenant: "t"}, journal.TaskClaimed{Worker: "w"})), nil)
}

// child is start for a step of a run.
func (s *suite) child(run, id string) {
	s.Helper()
	a := appending(id, 0, 0, journal.TaskCreated{Name: "step", Tenant: "t", Child: &journal.Child{Step: id}}, journal.TaskClaimed{})
	a.Events[0].Run = run
	s.is(s.Append(s.Context(), a), nil)
}

// add appends as the task's present owner.
func (s *suite) add(id string, payloads ...journal.Payload) error {
	s.Helper()
	t := s.task(id)
	return s.Append(s.Context(), appending(id, t.Seq, t.Epoch, payloads...))
}

func (s *suite) tell(id string, payloads ...journal.Payload) error {
	return s.Append(s.Context(), appending(id, journal.Anywhere, 0, payloads...))
}

func (s *suite) task(id string) journal.Task {
	s.Helper()
	return must(s.Task(s.Context(), id))(s)
}

func (s *suite) events(q journal.Query) []journal.Event {
	s.Helper()
	return must(s.Events(s.Context(), q))(s)
}
