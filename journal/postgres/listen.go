package postgres

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/journal"
)

const (
	channel = "agentos_journal"
	// maxNotice is the most bytes of ids in one notice. PostgreSQL takes 8,000 in all.
	maxNotice = 6000
	// quiet is how long a listener waits before it checks that its connection is still there.
	quiet = 5 * time.Second
)

// A notice tells other processes of a commit.
type notice struct {
	From string `json:"from"`
	// Pos is set on the last notice of a commit.
	Pos int64 `json:"pos,omitzero"`
	// Tasks has the ids of each, and of its run.
	Tasks [][2]string `json:"tasks"`
}

// announce adds the notices of some changes to their commit.
func (s *Store) announce(b *pgx.Batch, changes []journal.Change, pos int64) {
	n, size := notice{From: s.id}, 0
	for i, c := range changes {
		if n.Tasks, size = append(n.Tasks, [2]string{c.Task, c.Run}), size+len(c.Task)+len(c.Run)+8; i == len(changes)-1 {
			n.Pos = pos
		}
		if size > maxNotice || n.Pos > 0 {
			text, _ := json.Marshal(n) // the ids have been encoded in their rows
			b.Queue("SELECT pg_notify('"+channel+"', $1)", string(text))
			n.Tasks, size = nil, 0
		}
	}
}

// A listener tells the watchers what other processes commit.
type listener struct {
	*Store
	conn  *pgx.Conn
	heard int64 // they know of every event through this Pos; -1 at first
}

// connect listens, and then looks for what it has missed.
func (l *listener) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if l.conn, err = pgx.ConnectConfig(ctx, l.pool.Config().ConnConfig); err != nil {
		return err
	}
	var pos int64
	var missed []journal.Change
	if _, err = l.conn.Exec(ctx, "LISTEN "+channel); err == nil {
		err = l.conn.QueryRow(ctx, "SELECT pos FROM head").Scan(&pos)
	}
	if err == nil && l.heard >= 0 {
		rows, _ := l.conn.Query(ctx, `SELECT t.id, r.id, false FROM tasks t JOIN tasks r ON r.n = t.run
			WHERE t.n IN (SELECT task FROM events WHERE pos > $1)`, l.heard) // the rows have its error
		missed, err = pgx.CollectRows(rows, pgx.RowToStructByPos[journal.Change])
	}
	if err != nil {
		l.conn.Close(ctx)
		return err
	}
	l.heard = pos
	l.queue.Tell(missed)
	return nil
}

func (l *listener) listen() {
	for l.life.Err() == nil {
		if l.hear() == nil {
			continue
		}
		l.conn.Close(l.life)
		for l.life.Err() == nil && l.connect(l.life) != nil {
			select {
			case <-time.After(pause):
			case <-l.life.Done():
			}
		}
	}
	if l.conn != nil {
		l.conn.Close(l.life)
	}
}

func (l *listener) hear() error {
	ctx, cancel := context.WithTimeout(l.life, quiet)
	defer cancel()
	got, err := l.conn.WaitForNotification(ctx)
	if err != nil {
		ctx, cancel := context.WithTimeout(l.life, quiet)
		defer cancel()
		return l.conn.Ping(ctx)
	}
	var n notice
	if err := json.Unmarshal([]byte(got.Payload), &n); err != nil {
		return err
	}
	if l.heard = max(l.heard, n.Pos); n.From != l.id {
		changes := make([]journal.Change, len(n.Tasks))
		for i, ids := range n.Tasks {
			changes[i] = journal.Change{Task: ids[0], Run: ids[1]}
		}
		l.queue.Tell(changes)
	}
	return nil
}
