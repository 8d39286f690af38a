package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
)

// An operation reads a task's Seq, or adds an event after one: as the owner, or else anywhere.
type operation struct {
	task  string
	read  bool
	after int64
}

// An outcome is the Seq that was read or made, or 0 for a conflict.
type outcome struct{ seq int64 }

var oneJournal = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byTask := map[string][]porcupine.Operation{}
		for _, op := range history {
			byTask[op.Input.(operation).task] = append(byTask[op.Input.(operation).task], op)
		}
		for _, part := range byTask {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return int64(2) },
	Step: func(state, input, output any) (bool, any) {
		seq, op, got := state.(int64), input.(operation), output.(outcome).seq
		switch {
		case op.read:
			return got == seq, seq
		case op.after != seq && op.after != journal.Anywhere:
			return got == 0, seq
		}
		return got == seq+1, seq + 1
	},
}

func (op operation) on(ctx context.Context, s *Store) (outcome, error) {
	if op.read {
		t, err := s.Task(ctx, op.task)
		return outcome{t.Seq}, err
	}
	a := appending(op.task, op.after, journal.ModelRequested{})
	if op.after == journal.Anywhere {
		a = appending(op.task, op.after, journal.MessageReceived{})
	}
	err := s.Append(ctx, a)
	if errors.Is(err, journal.ErrConflict) {
		return outcome{}, nil
	}
	return outcome{a.Events[0].Seq}, err
}

// No operation may fail, so each commit whose answer is lost must be settled one way or the other.
func TestHistoryIsLinearizableThroughCutsAndCrashes(t *testing.T) {
	t.Parallel()
	const tasks = 6
	server := testenv.StartPostgres(t)
	var cables []*testenv.Cable
	var stores []*Store
	for range 3 {
		cable := testenv.NewCable(t, server.URL)
		cable.Plug(server.URL)
		cables, stores = append(cables, cable), append(stores, open(t, cable.URL))
	}
	for i := range tasks {
		check(t, stores[0].Append(t.Context(), appending(fmt.Sprint("t", i), 0, journal.TaskCreated{}, journal.TaskClaimed{})))
	}
	var heard sync.Map
	stores[0].Watch(func(c journal.Change) { heard.Store(c.Task, true) })

	var clock atomic.Int64
	var stop atomic.Bool
	var wg sync.WaitGroup
	histories := make([][]porcupine.Operation, 9)
	for client := range histories {
		wg.Go(func() {
			chance, known := rand.New(rand.NewPCG(uint64(client), 1)), map[string]int64{}
			for !stop.Load() {
				op := operation{task: fmt.Sprint("t", chance.IntN(tasks)), read: chance.IntN(3) == 0, after: journal.Anywhere}
				if chance.IntN(3) > 0 {
					op.after = max(2, known[op.task])
				}
				call := clock.Add(1)
				got, err := op.on(t.Context(), stores[client%len(stores)])
				if err != nil {
					t.Error(err)
					stop.Store(true)
				}
				known[op.task] = max(known[op.task], got.seq)
				histories[client] = append(histories[client], porcupine.Operation{ClientId: client, Input: op, Call: call, Output: got, Return: clock.Add(1)})
			}
		})
	}
	for fault := range 60 {
		since := clock.Load()
		eventually(t, func() bool { return clock.Load() > since+200 || stop.Load() })
		if cables[fault%3].Plug(server.URL); fault%30 == 15 {
			server.Stop()
			server.Start()
		}
	}
	stop.Store(true)
	wg.Wait()
	var history []porcupine.Operation
	for _, h := range histories {
		history = append(history, h...)
	}
	if result := porcupine.CheckOperationsTimeout(oneJournal, history, time.Minute); result != porcupine.Ok {
		t.Errorf("%d operations: %s", len(history), result)
	}

	cables[0].Plug("")
	check(t, stores[1].Append(t.Context(), appending("missed", 0, journal.TaskCreated{})))
	cables[0].Plug(server.URL)
	eventually(t, func() bool { _, ok := heard.Load("missed"); return ok })
}

func TestAFrozenWriterHoldsUpNobodyForLong(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	frozen, thawed := make(chan struct{}), make(chan struct{})
	defer close(thawed)
	s := open(t, url)
	go s.locked(t.Context(), func(pgx.Tx) error { close(frozen); <-thawed; return nil }) //nolint:errcheck // the server ends it
	<-frozen
	check(t, open(t, url).Append(t.Context(), appending("a", 0, journal.TaskCreated{})))
}

func TestBadTextFailsOnlyItsOwnAppend(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.Postgres(t))
	var wg sync.WaitGroup
	for i := range 64 {
		wg.Go(func() {
			created := journal.TaskCreated{Name: "agent", Input: "NUL \x00 and \\u0000 Zed", Vars: map[string]string{"k": "v"}}
			if i%16 == 7 {
				created.Name = "a\x00"
			}
			if err := s.Append(t.Context(), appending(fmt.Sprint(i), 0, created)); (err != nil) != (i%16 == 7) {
				t.Errorf("append %d: %v", i, err)
			}
		})
	}
	wg.Wait()
	for f, want := range map[*journal.Filter]int{{Text: "zED"}: 60, {Var: journal.Var{Name: "k", Value: "v"}}: 60, {Text: "\xff"}: 0, {Name: "a\x00"}: 0} {
		if found, err := s.Tasks(t.Context(), *f); len(found) != want || err != nil {
			t.Errorf("%+v finds %d: %v", *f, len(found), err)
		}
	}
	if _, err := s.Task(t.Context(), "\x00"); !errors.Is(err, journal.ErrNotFound) {
		t.Error(err)
	}
}

func TestNodesThatStartTogetherMigrateOnce(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	stores := make([]*Store, 6)
	var wg sync.WaitGroup
	for i := range stores {
		wg.Go(func() {
			var err error
			if stores[i], err = Open(t.Context(), url, t.TempDir()); err != nil {
				t.Error(err)
			} else {
				t.Cleanup(func() { stores[i].Close() })
			}
		})
	}
	if wg.Wait(); t.Failed() {
		return
	}
	check(t, stores[0].Append(t.Context(), appending("a", 0, journal.TaskCreated{})))

	_, err := stores[0].pool.Exec(t.Context(), "UPDATE head SET version = version + 1")
	check(t, err)
	_, err = Open(t.Context(), url, t.TempDir())
	for _, err := range []error{err, stores[1].Append(t.Context(), appending("b", 0, journal.TaskCreated{}))} {
		if !strings.Contains(fmt.Sprint(err), "upgrade AgentOS") {
			t.Errorf("a newer schema gives %v", err)
		}
	}
}

func TestAJobThatWasFetchedButNeverArrivedIsReplaced(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.Postgres(t))
	check(t, s.Append(t.Context(), appending("a", 0, journal.TaskCreated{})))
	_, err := s.pool.Exec(t.Context(), "UPDATE river_job SET state = 'running', attempted_by = ARRAY[$1], attempted_at = now() - interval '1 minute'", s.id)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := s.Serve(ctx, journal.Node{Slots: 1}, func(string) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestAFullNodeIsStillOfferedUrgentTasksAndDueTimers(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.Postgres(t))
	for id, created := range map[string]journal.TaskCreated{
		"batch": {Priority: journal.Batch}, "batch too": {Priority: journal.Batch}, "urgent": {},
		"labelled": {Place: journal.Place{Label: "gpu"}}, "theirs": {Origin: "another"}, "stray": {Origin: "another", Place: journal.Place{Host: "here"}},
	} {
		check(t, s.Append(t.Context(), appending(id, 0, created)))
	}
	until := time.Now().Add(2 * time.Second)
	check(t, s.Append(t.Context(), appending("timer", 0, journal.TaskCreated{Priority: journal.Housekeeping}, journal.TaskClaimed{}, journal.TaskParked{State: journal.Blocked, Until: until})))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	offered := make(chan string, 8)
	_ = s.Serve(ctx, journal.Node{Host: "here", Slots: 1}, func(task string) error { // it ends by the cancel
		if offered <- strings.TrimSuffix(task, " too"); task == "timer" && time.Now().Before(until) {
			t.Error("the timer is early")
		} else if len(offered) == 4 {
			cancel()
		}
		<-ctx.Done()
		return nil
	})
	if got := slices.Sorted(slices.Values([]string{<-offered, <-offered, <-offered, <-offered})); !slices.Equal(got, []string{"batch", "stray", "timer", "urgent"}) {
		t.Error(got)
	}
}
