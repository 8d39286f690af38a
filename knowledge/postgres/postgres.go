// Package postgres keeps knowledge in PostgreSQL, in the schema agentos_knowledge or another.
// It needs the pgvector extension only once vectors are written.
package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentos/agentos/internal/postgres"
	"github.com/agentos/agentos/knowledge"
)

// A Store is a [knowledge.Store] that any number of processes can share.
type Store struct {
	pool *pgxpool.Pool
	schema
}

var _ knowledge.Store = (*Store)(nil)

// A schema holds one store. Statements are written for the usual one.
type schema string

const usual = "agentos_knowledge"

// sql returns a statement for this schema. A search path would not pass through a connection pooler.
func (s schema) sql(statement string) string { return strings.ReplaceAll(statement, usual, string(s)) }

var schemaName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,62}$`)

func (s schema) check() error {
	if !schemaName.MatchString(string(s)) {
		return fmt.Errorf("%q cannot name a schema: use up to 63 small letters, digits and underscores", s)
	}
	return nil
}

//go:embed schema.sql
var firstSchema string

// migrations[n] takes the schema from version n to the next.
var migrations = []string{firstSchema}

// Open connects to a URL such as postgres://user:password@host:5432/database,
// and brings the schema up to date.
func Open(ctx context.Context, url string) (*Store, error) { return OpenIn(ctx, url, usual) }

// OpenIn is [Open] for a store in another schema, so that one database can hold many.
func OpenIn(ctx context.Context, url, name string) (*Store, error) {
	if err := schema(name).check(); err != nil {
		return nil, err
	}
	config, err := postgres.Parse(url)
	if err != nil {
		return nil, err
	}
	pool, err := postgres.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Store{pool, schema(name)}
	if err := s.write(ctx, func(tx pgx.Tx) error { return s.migrate(ctx, tx) }); err != nil {
		pool.Close()
		return nil, fmt.Errorf("set up the schema %s in the database %s: %w", name, config.ConnConfig.Database, err)
	}
	return s, nil
}

// Close ends the store's connections.
func (s *Store) Close() error {
	s.pool.Close()
	return nil
}

const lock = `SELECT pg_advisory_xact_lock(hashtext('agentos_knowledge'))`

// write runs a transaction while no other writer, in any process, does. So what
// it has read stays true, and writers cannot deadlock. Readers do not wait.
// The server ends the transaction of a process that hangs, which frees the lock.
func (s *Store) write(ctx context.Context, change func(pgx.Tx) error) error {
	const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = '1min';` + lock
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: s.sql(begin)}, change)
}

func (s schema) migrate(ctx context.Context, tx pgx.Tx) error {
	var exists bool
	var version int
	err := tx.QueryRow(ctx, s.sql(`SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'agentos_knowledge' AND tablename = 'state')`)).Scan(&exists)
	if exists {
		err = tx.QueryRow(ctx, s.sql(`SELECT migrations FROM agentos_knowledge.state`)).Scan(&version)
	}
	if err != nil {
		return err
	}
	if version > len(migrations) {
		return errors.New("a newer AgentOS has changed it; upgrade this one")
	}
	for _, migration := range migrations[version:] {
		if _, err := tx.Exec(ctx, s.sql(migration+`; UPDATE agentos_knowledge.state SET migrations = migrations + 1`)); err != nil {
			return err
		}
	}
	return nil
}
