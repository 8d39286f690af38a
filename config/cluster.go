package config

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/postgres"
	"github.com/agentos/agentos/stream"
	pgstream "github.com/agentos/agentos/stream/postgres"
	"github.com/agentos/agentos/stream/redis"
)

// DatabaseURL returns that of the PostgreSQL that holds the runs, or "" if they are in the state folder.
func (l Loader) DatabaseURL() string {
	return strings.TrimSpace(cmp.Or(l.Database, os.Getenv("AGENTOS_DATABASE")))
}

// Join makes a config part of the cluster that the loader or the environment names, if any.
// Every config that a loader returns has had this done.
func (l Loader) Join(cfg *agentos.Config) {
	database, live := l.DatabaseURL(), strings.TrimSpace(os.Getenv("AGENTOS_REDIS"))
	cfg.Cluster.Host = strings.ToLower(strings.TrimSpace(os.Getenv("AGENTOS_HOST")))
	cfg.Cluster.Labels = strings.Fields(strings.ToLower(strings.ReplaceAll(os.Getenv("AGENTOS_LABELS"), ",", " ")))
	if database != "" {
		cfg.Cluster.Open = func(ctx context.Context, home string) (journal.Cluster, error) {
			return postgres.Open(ctx, database, home)
		}
		cfg.Stream = func(ctx context.Context) (stream.Stream, error) { return pgstream.Open(ctx, database) }
	}
	if live != "" {
		cfg.Stream = func(ctx context.Context) (stream.Stream, error) { return redis.Open(ctx, live) }
	}
	for _, address := range []string{database, live} {
		if u, err := url.Parse(address); err == nil && u.User != nil {
			if password, _ := u.User.Password(); len(password) >= minSecret {
				cfg.Secrets = append(cfg.Secrets, address, password)
			}
		}
	}
}
