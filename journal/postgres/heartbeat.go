package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/agentos/agentos/journal"
)

// River would leave a dead worker's jobs for an hour. So each worker beats on the database's clock, and hands
// back the tasks of those that have fallen silent. Every worker does, since the one that died may have been the leader.
const (
	beatEvery = time.Second
	lease     = 8 * time.Second
)

// silent is true of a worker whose lease has run out. Nobody could beat while the server was down.
var silent = fmt.Sprintf("(greatest(seen, pg_postmaster_start_time()) < now() - interval '%d seconds')", lease/time.Second)

// A member is this process as a worker, from when it first claims a task or serves.
type member struct {
	joining sync.Mutex
	name    atomic.Pointer[string]
	node    atomic.Pointer[string] // as JSON, while it serves
	queued  atomic.Int64
	// beaten is when a beat last got through, and back when one first did after a gap.
	beaten, back atomic.Pointer[time.Time]
}

// Worker implements [journal.Store].
func (s *Store) Worker(ctx context.Context) (string, error) {
	if name := s.member.name.Load(); name != nil {
		return *name, nil
	}
	s.member.joining.Lock()
	defer s.member.joining.Unlock()
	name, err := s.local.Enter()
	if err != nil || s.member.name.Load() != nil {
		return name, err
	}
	if err := s.patiently(ctx, func() error { return s.beat(ctx, name) }); err != nil {
		return "", fmt.Errorf("register as a worker: %w", err)
	}
	s.member.name.Store(&name)
	s.every(beatEvery, func(ctx context.Context) { _ = s.beat(ctx, name) }) // each tries again
	s.every(beatEvery, func(ctx context.Context) { _ = s.reap(ctx) })
	return name, nil
}

// every calls fn at once and then in a rhythm, until the store closes. A call that hangs is cut short.
func (s *Store) every(period time.Duration, fn func(context.Context)) {
	s.background.Go(func() {
		for tick := time.Tick(period); s.life.Err() == nil; {
			ctx, cancel := context.WithTimeout(s.life, lease)
			fn(ctx)
			cancel()
			select {
			case <-tick:
			case <-s.life.Done():
			}
		}
	})
}

// beat also makes a worker's row again, if that was removed while it was frozen or cut off.
const beat = "INSERT INTO workers (name, client, node) VALUES ($1, $2, $3) ON CONFLICT (name) DO "

func (s *Store) beat(ctx context.Context, name string) error {
	_, err := s.pulse.Exec(ctx, beat+"UPDATE SET seen = now(), node = $3", name, s.id, s.member.node.Load())
	if err == nil {
		if s.member.cutOff() {
			s.member.back.Store(new(time.Now()))
		}
		s.member.beaten.Store(new(time.Now()))
	}
	return err
}

func (m *member) cutOff() bool {
	beaten := m.beaten.Load()
	return beaten != nil && time.Since(*beaten) > lease/2
}

// steady reports whether silence means anything. After an outage the others need time to beat again.
func (m *member) steady() bool {
	back := m.back.Load()
	return !m.cutOff() && (back == nil || time.Since(*back) > lease/2)
}

// enrol makes sure that a worker has its row when a claim commits, so that the task is handed back if it dies.
func (s *Store) enrol(b *pgx.Batch) {
	if name := s.member.name.Load(); name != nil {
		b.Queue(beat+"NOTHING", *name, s.id, s.member.node.Load())
	}
}

// Alive implements [journal.Store].
func (s *Store) Alive(ctx context.Context, worker string) (bool, error) {
	if s.Died(worker) {
		return false, nil
	}
	alive, err := read(ctx, s, pgx.RowTo[bool], "SELECT true FROM workers WHERE name = $1 AND NOT ($2 AND "+silent+")", worker, s.member.steady())
	return len(alive) > 0, err
}

// Died implements [journal.Cluster].
func (s *Store) Died(worker string) bool { return s.local.Died(worker) }

// reap hands back the tasks of workers that have died.
func (s *Store) reap(ctx context.Context) error {
	type worker struct {
		Name, Client string
		Silent       bool
	}
	workers, err := read(ctx, s, pgx.RowToStructByPos[worker], "SELECT name, client, "+silent+" FROM workers")
	for _, w := range workers {
		if died := s.Died(w.Name); died || w.Silent && s.member.steady() {
			// One that froze in the middle of sending a commit still holds the head's lock.
			_, _ = s.pool.Exec(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1", w.Client) // it may be another role's
			err = errors.Join(err, s.dismiss(ctx, w.Name, died))
		}
	}
	return err
}

// dismiss removes a worker that is gone, or else silent, and queues its tasks anew. Whoever claims one raises its epoch.
func (s *Store) dismiss(ctx context.Context, name string, gone bool) error {
	return s.locked(ctx, func(tx pgx.Tx) error {
		var client string
		err := tx.QueryRow(ctx, "DELETE FROM workers WHERE name = $1 AND ($2 OR "+silent+") RETURNING client", name, gone).Scan(&client)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		return s.requeue(ctx, tx, "SELECT n FROM tasks WHERE owner = $2 UNION ALL", "attempted_by[cardinality(attempted_by)] = $1", client, name)
	})
}

// requeue replaces the running jobs that meet a condition, and makes one for each task that more selects.
func (s *Store) requeue(ctx context.Context, tx pgx.Tx, more, condition string, args ...any) error {
	rows, _ := tx.Query(ctx, `WITH lost AS (DELETE FROM river_job WHERE state = 'running' AND `+condition+` RETURNING args ->> 'task' AS id) `+
		selectTasks+`WHERE n IN (`+more+` SELECT n FROM lost JOIN tasks USING (id))`, args...) // the rows have its error
	tasks, err := pgx.CollectRows(rows, scanTask)
	var jobs []river.InsertManyParams
	for _, t := range slices.DeleteFunc(tasks, func(t journal.Task) bool { return t.State.Ended() }) {
		jobs = append(jobs, jobFor(&t))
	}
	if err == nil && len(jobs) > 0 {
		_, err = s.jobs.InsertManyTx(ctx, tx, jobs)
	}
	return err
}

// leave is the last thing that a worker does. If it fails, the others find it silent.
func (s *Store) leave() {
	if name := s.member.name.Load(); name != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = s.dismiss(ctx, *name, true)
	}
	s.local.Leave()
}

// Nodes implements [journal.Cluster].
func (s *Store) Nodes(ctx context.Context) ([]journal.Node, error) {
	scan := func(row pgx.CollectableRow) (n journal.Node, err error) {
		var doc []byte
		var got journal.Node
		if err = row.Scan(&doc, &got.Running, &got.Since, &got.Seen, &got.Silent); err == nil {
			err = json.Unmarshal(doc, &n)
		}
		n.Running, n.Since, n.Seen, n.Silent = got.Running, got.Since.UTC(), got.Seen.UTC(), got.Silent || s.Died(n.Worker)
		return n, err
	}
	return read(ctx, s, scan, "SELECT node, (SELECT count(*) FROM tasks WHERE owner = w.name), since, seen, "+silent+" FROM workers w WHERE node IS NOT NULL ORDER BY since, name")
}
