// Package postgres streams replies between nodes with PostgreSQL's LISTEN and
// NOTIFY, on the channel agentos_stream. It needs no table, and two connections.
package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agentos/agentos/internal/postgres"
	"github.com/agentos/agentos/stream"
	"github.com/agentos/agentos/stream/internal/relay"
)

// Open returns a stream for a URL such as postgres://user:password@host:5432/database.
// It connects only when there is need, and again whenever the connection is lost.
func Open(_ context.Context, url string) (stream.Stream, error) {
	w, err := newWire(url)
	if err != nil {
		return nil, err
	}
	return relay.New("PostgreSQL", w), nil
}

// patience is how long a connection may be silent before it is tried, and how long it has to answer.
const patience = 10 * time.Second

type wire struct {
	config *pgx.ConnConfig
	mu     sync.Mutex
	sender *pgx.Conn
}

func newWire(url string) (*wire, error) {
	pool, err := postgres.Parse(url) // the journal's URL may have options for its pool
	if err != nil {
		return nil, err
	}
	return &wire{config: pool.ConnConfig}, nil
}

func (w *wire) Send(ctx context.Context, frames []string) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sender == nil || w.sender.IsClosed() {
		if w.sender, err = pgx.ConnectConfig(ctx, w.config); err != nil {
			return err
		}
	}
	_, err = w.sender.Exec(ctx, `SELECT pg_notify('agentos_stream', frame) FROM unnest($1::text[]) AS frame`, frames)
	return err
}

// The server keeps a notification until every listener has it, and once its queue is full
// each NOTIFY fails. The timeout makes it drop a listener that has stopped reading.
const listen = `SELECT set_config('tcp_user_timeout', '30s', false) WHERE current_setting('tcp_user_timeout') = '0';
	LISTEN agentos_stream`

func (w *wire) Listen(ctx context.Context, ready func(), hear func(string)) error {
	config := w.config.Config.Copy()
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) { hear(n.Payload) }
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer patiently(ctx, conn.Close) //nolint:errcheck // It is closed either way.
	if err := patiently(ctx, func(ctx context.Context) error { return conn.Exec(ctx, listen).Close() }); err != nil {
		return err
	}
	ready()
	for err == nil {
		if err = patiently(ctx, conn.WaitForNotification); pgconn.Timeout(err) {
			err = patiently(ctx, conn.Ping)
		}
	}
	return err
}

func (w *wire) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.sender != nil {
		_ = patiently(context.Background(), w.sender.Close) // a server that has gone needs no goodbye
	}
	return nil
}

func patiently(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return do(ctx)
}
