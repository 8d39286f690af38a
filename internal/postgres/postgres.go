// Package postgres connects to PostgreSQL, with errors that never quote a password.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentos/agentos/internal/dsn"
)

// Parse reads a URL such as postgres://user:password@host:5432/database.
func Parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || !dsn.Valid(url, "postgres", "postgresql") {
		return nil, dsn.Malformed("PostgreSQL", "postgres://user:password@host:5432/database")
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 10*time.Second)
	// A plan kept from when the tables were small would go on scanning them whole.
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	return config, nil
}

// Name says which database a config reaches, with no user or password.
func Name(config *pgxpool.Config) string {
	c := config.ConnConfig
	return net.JoinHostPort(c.Host, fmt.Sprint(c.Port)) + "/" + cmp.Or(c.Database, c.User)
}

// Connect returns a pool that has reached the server.
func Connect(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot connect to PostgreSQL; check the URL, and that the server is running: %w", err)
	}
	return pool, nil
}
