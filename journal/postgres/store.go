// Package postgres keeps journals in PostgreSQL, in the schema agentos, for any number of machines.
// Concurrent appends share a commit, and River hands out the tasks that they leave ready.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/agentos/agentos/internal/postgres"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
	"github.com/agentos/agentos/journal/internal/presence"
)

const schema = "agentos"

// A Store is a [journal.Cluster].
type Store struct {
	// id names its connections and its notifications.
	id string
	// pool is for queries and for River. Writers of the journal have vital, and the heartbeat has pulse, so that they never wait behind those.
	pool, vital, pulse *pgxpool.Pool
	jobs               *river.Client[pgx.Tx] // only inserts
	queue              *commit.Queue
	local              *presence.Folder
	member             member

	// life ends, and then background, when it closes.
	life       context.Context
	background sync.WaitGroup
	close      func() error
}

var _ journal.Cluster = (*Store)(nil)

// settings are those of every connection. The timeouts free what a frozen or vanished client holds.
var settings = map[string]string{
	"search_path": schema, "default_transaction_isolation": "read committed", "client_encoding": "UTF8", "jit": "off",
	"idle_in_transaction_session_timeout": "5s", "tcp_user_timeout": "30s", "tcp_keepalives_idle": "30",
}

// Open connects to a URL such as postgres://user:password@host:5432/database, and brings the schema up to
// date. Home is this machine's state folder, through which its processes see at once that one has died.
func Open(ctx context.Context, url, home string) (_ *Store, err error) {
	config, err := postgres.Parse(url)
	if err != nil {
		return nil, err
	}
	s := &Store{id: "agentos " + strings.ToLower(rand.Text()[:12]), queue: commit.NewQueue()}
	if s.local, err = presence.In(home); err != nil {
		return nil, err
	}
	maps.Copy(config.ConnConfig.RuntimeParams, settings)
	config.ConnConfig.RuntimeParams["application_name"] = s.id
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error { // no effect may start before its events are on disk
		_, err := conn.Exec(ctx, "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'")
		return err
	}
	if s.pool, err = postgres.Connect(ctx, config); err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	written := make(chan struct{})
	s.life = life
	if err = s.start(ctx, config, written); err != nil {
		end()
		s.pool.Close()
		return nil, fmt.Errorf("open the journal in the database %s: %w", config.ConnConfig.Database, err)
	}
	s.close = sync.OnceValue(func() error {
		s.queue.Close()
		<-written
		end()
		s.background.Wait()
		s.leave()
		s.pulse.Close()
		s.vital.Close()
		s.pool.Close()
		return nil
	})
	return s, nil
}

func (s *Store) start(ctx context.Context, config *pgxpool.Config, written chan struct{}) (err error) {
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if s.jobs, err = river.NewClient(riverpgxv5.New(s.pool), riverConfig()); err != nil {
		return err
	}
	l := &listener{Store: s, heard: -1}
	if err := l.connect(ctx); err != nil {
		return err
	}
	if s.vital, err = pgxpool.NewWithConfig(s.life, vital(config)); err == nil {
		s.pulse, err = pgxpool.NewWithConfig(s.life, vital(config))
	}
	if err != nil {
		return errors.Join(err, l.conn.Close(ctx))
	}
	s.background.Go(l.listen)
	go func() {
		defer close(written)
		(&writer{Store: s, running: map[string]*commit.Row{}}).loop()
	}()
	return nil
}

// vital returns the config of connections that only ever look rows up by key, and so can keep their plans.
func vital(config *pgxpool.Config) *pgxpool.Config {
	c := config.Copy()
	c.MaxConns, c.MinConns, c.MinIdleConns, c.ConnConfig.DefaultQueryExecMode = 2, 0, 0, pgx.QueryExecModeCacheStatement
	maps.Copy(c.ConnConfig.RuntimeParams, map[string]string{
		"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "enable_hashjoin": "off", "enable_mergejoin": "off", "enable_bitmapscan": "off",
	})
	return c
}

func riverConfig() *river.Config {
	return &river.Config{Schema: schema, FetchCooldown: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
}

// Close waits for the appends in progress, hands back the tasks that it still has, and ends its connections.
func (s *Store) Close() error { return s.close() }

// Append implements [journal.Store].
func (s *Store) Append(ctx context.Context, appends ...journal.Append) error {
	return s.queue.Append(ctx, appends...)
}

// Watch implements [journal.Store].
func (s *Store) Watch(fn func(journal.Change)) { s.queue.Watch(fn) }

const (
	// patience is how long a read or a commit keeps trying to reach the database, so that a restart fails nothing.
	patience = 15 * time.Second
	pause    = 200 * time.Millisecond
)

// patiently calls try again while the database is out of reach.
func (s *Store) patiently(ctx context.Context, try func() error) error {
	for began := time.Now(); ; {
		err := try()
		if err == nil || !unreachable(err) || time.Since(began) > patience {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		case <-s.life.Done():
			return err
		}
	}
}

// unreachable reports whether an error is of the connection, and not of what was asked.
func unreachable(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.SeverityUnlocalized == "FATAL" || e.SeverityUnlocalized == "PANIC" || e.Code == readOnly
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, pgconn.ErrConnClosed)
}

// The error codes of a server that is no longer the primary, and of text that no column can hold.
const readOnly, notText = "25006", "22021"

func code(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
