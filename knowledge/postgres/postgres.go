// Package postgres keeps knowledge in PostgreSQL, in the schema agentos_knowledge.
// It needs the pgvector extension only once vectors are written.
package postgres

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentos/agentos/internal/dsn"
	"github.com/agentos/agentos/knowledge"
)

// A Store is a [knowledge.Store] that any number of processes can share.
type Store struct{ pool *pgxpool.Pool }

var _ knowledge.Store = (*Store)(nil)

//go:embed schema.sql
var schema string

// migrations[n] takes the schema from version n to the next.
var migrations = []string{schema}

// Open connects to a URL such as postgres://user:password@host:5432/database,
// and brings the schema up to date.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || !dsn.Valid(url, "postgres", "postgresql") {
		return nil, dsn.Malformed("PostgreSQL", "postgres://user:password@host:5432/database")
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 10*time.Second)
	// A plan kept from when the tables were small would go on scanning them whole.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	s := &Store{pool}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot connect to PostgreSQL; check the URL, and that the server is running: %w", err)
	}
	if err := s.write(ctx, func(tx pgx.Tx) error { return migrate(ctx, tx) }); err != nil {
		pool.Close()
		return nil, fmt.Errorf("set up the schema agentos_knowledge in the database %s: %w", conn.Database, err)
	}
	return s, nil
}

// Close ends the store's connections.
func (s *Store) Close() error {
	s.pool.Close()
	return nil
}

// write runs a transaction while no other writer, in any process, does. So what
// it has read stays true, and writers cannot deadlock. Readers do not wait.
// The server ends the transaction of a process that hangs, which frees the lock.
func (s *Store) write(ctx context.Context, change func(pgx.Tx) error) error {
	const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = '1min';
		SELECT pg_advisory_xact_lock(hashtext('agentos_knowledge'))`
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: begin}, change)
}

func migrate(ctx context.Context, tx pgx.Tx) error {
	var exists bool
	var version int
	err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'agentos_knowledge' AND tablename = 'state')`).Scan(&exists)
	if exists {
		err = tx.QueryRow(ctx, `SELECT migrations FROM agentos_knowledge.state`).Scan(&version)
	}
	if err != nil {
		return err
	}
	if version > len(migrations) {
		return errors.New("a newer AgentOS has changed it; upgrade this one")
	}
	for _, migration := range migrations[version:] {
		if _, err := tx.Exec(ctx, migration+`; UPDATE agentos_knowledge.state SET migrations = migrations + 1`); err != nil {
			return err
		}
	}
	return nil
}
