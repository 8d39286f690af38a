package sqlite

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// pollEvery is how often the writer looks for other processes' commits.
const pollEvery = 20 * time.Millisecond

// The writer has the one connection that writes. It commits together all the
// requests that arrived during its last commit.
type writer struct {
	*sqlite.Conn
	*commit.Queue
	stopped chan struct{}
	// busy guards the connection, and all below. Waiting for a mutex would stop a test's fake clock while the holder sleeps for SQLite's lock.
	busy chan struct{}

	// running caches the rows of running tasks until another process commits.
	running map[string]*commit.Row
	// accounts caches those that recent commits have used, likewise.
	accounts map[string]*account
	changed  []*account // in the open transaction
	version  int64      // the database's data_version when we last looked
	heard    int64      // watchers know of every event through this Pos
}

func startWriter(c *sqlite.Conn) (*writer, error) {
	w := &writer{Conn: c, Queue: commit.NewQueue(), stopped: make(chan struct{}), running: map[string]*commit.Row{}, accounts: map[string]*account{}}
	w.busy = make(chan struct{}, 1)
	var err error
	if w.version, err = c.Number("PRAGMA data_version"); err != nil {
		return nil, err
	}
	if w.heard, err = c.Number("SELECT max(pos) FROM events"); err != nil {
		return nil, err
	}
	w.Shortcut = w.shortcut
	go w.loop()
	return w, nil
}

// Append implements [journal.Store].
func (s *Store) Append(ctx context.Context, appends ...journal.Append) error {
	return s.writer.Append(ctx, appends...)
}

// Watch implements [journal.Store].
func (s *Store) Watch(fn func(journal.Change)) { s.writer.Watch(fn) }

func (w *writer) stop() error {
	w.Queue.Close()
	<-w.stopped
	return w.Conn.Close()
}

func (w *writer) loop() {
	defer close(w.stopped)
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for closed := false; !closed; <-w.busy {
		select {
		case <-poll.C:
			w.busy <- struct{}{}
			_ = w.hear() // the next poll or commit meets the same error
		case <-w.Signal:
			if w.busy <- struct{}{}; len(w.running) > 1 {
				runtime.Gosched() // lets the tasks that are about to append join this commit
			}
			closed = w.next()
		}
	}
}

// shortcut lets a task that runs alone commit by itself, which spares it two switches between threads.
func (w *writer) shortcut() bool {
	select {
	case w.busy <- struct{}{}:
	default:
		return false
	}
	defer func() { <-w.busy }()
	return len(w.running) <= 1 && !w.next()
}

// next commits what waits, and reports whether that was the last.
func (w *writer) next() bool {
	batch, last := w.Take()
	batch = slices.DeleteFunc(batch, func(r *commit.Request) bool {
		if r.Alone != nil {
			w.Settle([]*commit.Request{r}, r.Alone())
		}
		return r.Alone != nil
	})
	if len(batch) > 0 {
		w.commit(batch)
	}
	return last
}

// commit stores a batch in one transaction. A request that breaks a rule fails
// alone; a failure of the database fails them all.
func (w *writer) commit(batch []*commit.Request) {
	err := w.Transact(func() error {
		if err := w.hear(); err != nil {
			return err
		}
		for _, r := range batch {
			if err := w.store(r); err != nil {
				return err
			}
		}
		return w.saveAccounts()
	})
	if err != nil {
		w.uncache()
		err = fmt.Errorf("write journal %s: %w", w.DB.Filename("main"), err)
	}
	due := err == nil && commit.SumsDue(batch) // a settled batch is its callers' again
	if w.heard = max(w.heard, w.Settle(batch, err)); due {
		_ = w.Transact(func() error { return w.Exec(commit.AddSums) }) // they are only a cache
	}
}

// uncache drops what the writer has cached of the database.
func (w *writer) uncache() {
	clear(w.running)
	clear(w.accounts)
	w.changed = nil
}

// hear tells the watchers what other processes have committed.
func (w *writer) hear() error {
	version, err := w.Number("PRAGMA data_version")
	if err != nil || version == w.version {
		return err
	}
	w.uncache()
	var changes []journal.Change
	heard := w.heard
	err = w.Query(`SELECT t.id, r.id, e.pos
		FROM (SELECT task, max(pos) AS pos FROM events NOT INDEXED WHERE pos > ? GROUP BY task) e
		JOIN tasks t ON t.n = e.task JOIN tasks r ON r.n = t.run`,
		func(row *sqlite3.Stmt) error {
			changes = append(changes, journal.Change{Task: row.ColumnText(0), Run: row.ColumnText(1)})
			heard = max(heard, row.ColumnInt64(2))
			return nil
		}, w.heard)
	if err != nil {
		return err
	}
	w.version, w.heard = version, heard
	w.Tell(changes)
	return nil
}
