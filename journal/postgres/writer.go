package postgres

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// longestCommit bounds one try, for when the network swallows it.
const longestCommit = time.Minute

// The writer is the one goroutine that appends. It commits together all the requests that arrived during its
// last commit, and holds the head's lock from reading what they depend on until it has written.
type writer struct {
	*Store
	// running caches the rows of running tasks. One counts only while the database has the same hash for it.
	running map[string]*commit.Row
}

func (w *writer) loop() {
	for last := false; !last; {
		if <-w.queue.Signal; len(w.running) > 1 {
			runtime.Gosched() // lets the tasks that are about to append join this commit
		}
		var batch []*commit.Request
		if batch, last = w.queue.Take(); len(batch) > 0 {
			w.commit(batch)
		}
	}
}

// commit stores a batch. If the database will not have the data of some request, that fails alone.
func (w *writer) commit(batch []*commit.Request) {
	var sent witness
	err := w.patiently(w.life, func() error { return w.try(batch, &sent) })
	if class := code(err); len(batch) > 1 && (strings.HasPrefix(class, "22") || strings.HasPrefix(class, "54")) {
		w.commit(batch[:len(batch)/2])
		w.commit(batch[len(batch)/2:])
		return
	} else if err != nil {
		err = fmt.Errorf("write the journal in PostgreSQL: %w", err)
	}
	due := err == nil && commit.SumsDue(batch) // a settled batch is its callers' again
	if w.queue.Settle(batch, err); due {
		ctx, cancel := context.WithTimeout(w.life, longestCommit)
		defer cancel()
		_, _ = w.vital.Exec(ctx, "LOCK TABLE sums IN EXCLUSIVE MODE NOWAIT; "+commit.AddSums) // they are only a cache
	}
}

// A witness is the last event of a commit whose answer never came. It is stored if that took effect.
type witness struct {
	pos  int64
	hash journal.Hash
}

func (w *writer) try(batch []*commit.Request, sent *witness) error {
	ctx, cancel := context.WithTimeout(context.Background(), longestCommit)
	defer cancel()
	conn, err := w.vital.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release() // which closes it if a transaction is still open
	tx, err := conn.Begin(ctx)
	if err != nil {
		return err
	}
	t := newTransaction(ctx, tx, w.running)
	var stored bool
	b := t.read(batch)
	if sent.pos > 0 {
		b.Queue("SELECT EXISTS (SELECT FROM events WHERE pos = $1 AND hash = $2)", sent.pos, sent.hash[:]).
			QueryRow(func(row pgx.Row) error { return row.Scan(&stored) })
	}
	if err := tx.SendBatch(ctx, b).Close(); err != nil {
		return err
	} else if stored {
		_ = tx.Rollback(ctx) // it has written nothing
		return nil
	}
	for _, r := range batch {
		if err := t.admit(r); err != nil {
			return err
		}
	}
	if b, err = t.write(); err != nil {
		return err
	}
	if len(t.jobs) > 0 {
		if _, err := w.jobs.InsertManyTx(ctx, tx, t.jobs); err != nil {
			return err
		}
	}
	if t.claims {
		w.enrol(b)
	}
	changes, pos := commit.Changes(batch)
	w.announce(b, changes, pos)
	b.Queue("COMMIT") // with the writes, since every other writer waits for it
	if *sent = (witness{}); pos > 0 {
		*sent = witness{pos, journal.Hash(t.events.hash[len(t.events.hash)-1])}
	}
	if err := tx.SendBatch(ctx, b).Close(); err != nil {
		return err
	}
	t.cache()
	return nil
}
