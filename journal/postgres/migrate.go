package postgres

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations/*.sql
var files embed.FS

// migrations[n] takes the schema from version n to the next.
var migrations, _ = fs.Glob(files, "migrations/*.sql")

// known refuses a schema that a later AgentOS has changed.
func known(version int) error {
	if version > len(migrations) {
		return fmt.Errorf("its schema is version %d, and this AgentOS knows up to %d: upgrade AgentOS", version, len(migrations))
	}
	return nil
}

// migrate brings our tables and River's up to date. Of nodes that start together one does, and the rest wait.
func (s *Store) migrate(ctx context.Context) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(s.pool), &rivermigrate.Config{Schema: schema, Logger: riverConfig().Logger})
	if err != nil {
		return err
	}
	var ours, rivers int
	err = s.pool.QueryRow(ctx, "SELECT version, (SELECT max(version) FROM river_migration) FROM head").Scan(&ours, &rivers)
	if err == nil && (ours > len(migrations) || ours == len(migrations) && rivers >= len(migrator.AllVersions())) {
		return known(ours)
	}
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) // which frees the lock
	var made, begun bool
	if _, err = conn.Exec(ctx, "SELECT pg_advisory_lock(hashtext('agentos migrations'))"); err == nil {
		err = conn.QueryRow(ctx, "SELECT to_regnamespace('agentos') IS NOT NULL, to_regclass('agentos.head') IS NOT NULL").Scan(&made, &begun)
	}
	if err == nil && !made { // a role that owns the schema needs no right to make one
		_, err = conn.Exec(ctx, "CREATE SCHEMA agentos")
	}
	if ours = 0; err == nil && begun {
		err = conn.QueryRow(ctx, "SELECT version FROM head").Scan(&ours)
	}
	if err == nil {
		err = known(ours)
	}
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	for ; err == nil && ours < len(migrations); ours++ {
		sql, _ := files.ReadFile(migrations[ours]) // it is embedded
		_, err = conn.Exec(ctx, string(sql)+"; UPDATE head SET version = version + 1")
	}
	return err
}
