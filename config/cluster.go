package config

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"strings"

	"github.com/agentos/agentos"
	server "github.com/agentos/agentos/internal/postgres"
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

func redisURL() string { return strings.TrimSpace(os.Getenv("AGENTOS_REDIS")) }

// Join makes a config part of the cluster that the loader or the environment names, if any.
// Its memory goes there too, unless it has a store. Every config that a loader returns has had this done.
func (l Loader) Join(cfg *agentos.Config) {
	database, live := l.DatabaseURL(), redisURL()
	cfg.Cluster.Host = strings.TrimSpace(os.Getenv("AGENTOS_HOST"))
	cfg.Cluster.Labels = strings.Fields(strings.ToLower(strings.ReplaceAll(os.Getenv("AGENTOS_LABELS"), ",", " ")))
	if database != "" {
		cfg.Cluster.Open = func(ctx context.Context, home string) (journal.Cluster, error) {
			return postgres.Open(ctx, database, home)
		}
		cfg.Stream = func(ctx context.Context) (stream.Stream, error) { return pgstream.Open(ctx, database) }
		if cfg.Memory.Open == nil {
			l.share(&cfg.Memory, libraryMemory)
		}
	}
	if live != "" {
		cfg.Stream = func(ctx context.Context) (stream.Stream, error) { return redis.Open(ctx, live) }
	}
	for _, address := range []string{database, live} {
		if u, err := url.Parse(address); err == nil {
			password, _ := u.User.Password()
			if password = cmp.Or(u.Query().Get("password"), password); len(password) >= minSecret {
				cfg.Secrets = append(cfg.Secrets, address, password)
			}
		}
	}
}

// DatabaseName says which database holds the runs, with no user or password. It is "" if the URL is not valid.
func (l Loader) DatabaseName() string {
	config, err := server.Parse(l.DatabaseURL())
	if err != nil {
		return ""
	}
	return server.Name(config)
}

// clusterChecks test what the nodes share beside the journal.
func (l Loader) clusterChecks(f *file) (checks []Check) {
	if l.DatabaseURL() != "" && !f.alone {
		checks = append(checks, Check{Name: "memory", Run: func(ctx context.Context) (string, error) {
			store, err := l.builder(f).memory().Open(ctx)
			if err != nil {
				return "", err
			}
			return "opens", store.Close()
		}})
	}
	if redisURL() != "" {
		checks = append(checks, Check{Name: "Redis", Run: func(ctx context.Context) (string, error) { return "answers", redis.Check(ctx, redisURL()) }})
	}
	return checks
}
