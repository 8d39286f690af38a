package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/agentos/agentos/journal"
)

// A job has a node look at a task, and drive it until it parks. One for a task that needs nothing does nothing,
// so none is unique: a wake-up that came while the job that parks still ran would be dropped.
type job struct {
	Task string    `json:"task"`
	Due  time.Time `json:"due,omitzero"`
	// These are the task's, for a node that would adopt it.
	Origin string `json:"origin,omitzero"`
	Host   string `json:"host,omitzero"`
	Label  string `json:"label,omitzero"`
}

func (job) Kind() string { return "drive" }

// wakes reports whether a change to a task calls for a job.
func wakes(before, t *journal.Task) bool {
	return t.State == journal.Ready && before.State != journal.Ready || t.OnlyEnds() && !before.OnlyEnds() || !t.Until.IsZero() && !t.Until.Equal(before.Until)
}

// Each priority has a queue, so that a node which is full of one still hears of a higher, and gives way to it.
// Tasks that take no slot have another, or workflows could fill a node while their steps wait.
const slotless = "slotless"

func jobFor(t *journal.Task) river.InsertManyParams {
	class, needs := cmp.Or(t.Priority, journal.Interactive), t.Needs()
	if t.Workflow || t.OnlyEnds() {
		class = slotless
	}
	return river.InsertManyParams{
		Args:       job{t.ID, t.Until, t.Origin, t.Place.Host, needs.Label},
		InsertOpts: &river.InsertOpts{Queue: queueFor(t.Origin, needs, class), ScheduledAt: t.Until},
	}
}

// queueFor names the queue of the tasks that the same nodes can run.
func queueFor(origin string, needs journal.Needs, class journal.Priority) string {
	return string(class) + "_" + journal.NewBlob(fmt.Appendf(nil, "%q %q %q", origin, needs.Host, needs.Label)).Hash
}

// again is how soon a task that a node could not drive is offered again.
const again = time.Second

// A driver works the jobs of one node.
type driver struct {
	river.WorkerDefaults[job]
	drive func(task string) error

	mu     sync.Mutex
	active map[int64]bool // the jobs that it is working, or has worked since it last looked for lost ones
}

func (d *driver) Work(_ context.Context, j *river.Job[job]) error {
	d.mark(j.ID, true)
	defer d.mark(j.ID, false)
	if time.Now().Before(j.Args.Due) || d.drive(j.Args.Task) != nil { // this node's clock may be behind
		return river.JobSnooze(again)
	}
	return nil
}

func (d *driver) mark(id int64, active bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.active[id] = active
}

func (d *driver) known() []int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	ids := slices.AppendSeq([]int64{}, maps.Keys(d.active))
	maps.DeleteFunc(d.active, func(_ int64, active bool) bool { return !active })
	return ids
}

// Serve implements [journal.Cluster].
func (s *Store) Serve(ctx context.Context, n journal.Node, drive func(task string) error) (err error) {
	if n.Worker, err = s.Worker(ctx); err != nil {
		return err
	}
	d, config := &driver{drive: drive, active: map[int64]bool{}}, riverConfig()
	config.ID, config.Workers, config.Queues = s.id, river.NewWorkers(), map[string]river.QueueConfig{}
	config.JobTimeout, config.CompletedJobRetentionPeriod = -1, time.Minute
	river.AddWorker(config.Workers, d)
	for _, needs := range n.Meets() {
		config.Queues[queueFor(n.Origin, needs, slotless)] = river.QueueConfig{MaxWorkers: river.QueueNumWorkersMax}
		for _, p := range journal.Priorities {
			config.Queues[queueFor(n.Origin, needs, p)] = river.QueueConfig{MaxWorkers: min(n.Slots, river.QueueNumWorkersMax)}
		}
	}
	client, err := river.NewClient(riverpgxv5.New(s.pool), config)
	if err != nil {
		return err
	}
	doc, err := json.Marshal(n)
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return fmt.Errorf("take work from PostgreSQL: %w", err)
	}
	s.member.node.Store(new(string(doc)))
	defer s.member.node.Store(nil)
	_ = s.beat(ctx, n.Worker) // or else the next one shows it
	defer s.member.queued.Store(0)
	var adopted sync.WaitGroup
	defer adopted.Wait()
	for tick, round := time.Tick(beatEvery), 0; ; round++ {
		select {
		case <-client.Stopped():
			return ctx.Err()
		case <-tick:
			s.tend(ctx, d, round)
			s.adopt(ctx, n, d, &adopted)
		}
	}
}

// tend does a node's chores. One that fails is done in a later round.
func (s *Store) tend(ctx context.Context, d *driver, round int) {
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	var queued int64
	if s.pool.QueryRow(ctx, "SELECT count(*) FROM tasks WHERE state = 'ready'").Scan(&queued) == nil {
		s.member.queued.Store(queued)
	}
	if round%5 == 4 { // jobs whose fetch or end was lost with a connection, and those of a node that has no row
		_ = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			return s.requeue(ctx, tx, "", `attempted_at < now() - interval '3 seconds' AND CASE attempted_by[cardinality(attempted_by)]
				WHEN $1 THEN id != ALL ($2) ELSE attempted_by[cardinality(attempted_by)] NOT IN (SELECT client FROM workers) END`, s.id, d.known())
		})
	}
	if round%600 == 599 { // jobs that no node serves, for tasks that a command drove itself
		_, _ = s.pool.Exec(ctx, `DELETE FROM river_job WHERE state = 'available' AND scheduled_at < now() - interval '1 hour'
			AND NOT EXISTS (SELECT FROM tasks t WHERE t.id = args ->> 'task' AND t.state = ANY ($1))`, journal.Unfinished)
	}
}

// adopt works the jobs that began on a node's host, from config files that no node has. Each is put off meanwhile, and so comes again if this fails.
func (s *Store) adopt(ctx context.Context, n journal.Node, d *driver, wg *sync.WaitGroup) {
	rows, _ := s.pool.Query(ctx, `UPDATE river_job SET scheduled_at = now() + interval '5 seconds' WHERE id IN (SELECT id FROM river_job
			WHERE state = 'available' AND scheduled_at <= now() AND args ->> 'host' = $1 AND coalesce(args ->> 'label' = ANY ($2), args ->> 'label' IS NULL)
			AND args ->> 'origin' NOT IN (SELECT coalesce(node::json ->> 'origin', '') FROM workers) LIMIT 1000 FOR UPDATE SKIP LOCKED)
		RETURNING id, args ->> 'task'`, n.Host, n.Labels) // after an error there are none
	var id int64
	var task string
	_, _ = pgx.ForEachRow(rows, []any{&id, &task}, func() error {
		id, task := id, task
		wg.Go(func() {
			if d.drive(task) == nil {
				_, _ = s.jobs.JobDelete(ctx, id) // or else it comes again, and does nothing
			}
		})
		return nil
	})
}

// Queued implements [journal.Cluster].
func (s *Store) Queued() int { return int(s.member.queued.Load()) }
