package sqlite

import (
	"embed"
	"fmt"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings the schema up to date. Its version is the number of migrations
// that have run. The caller keeps other processes from migrating at once.
func migrate(c *conn) error {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	version, err := c.number("PRAGMA user_version")
	if err != nil {
		return err
	}
	if version > int64(len(files)) {
		return fmt.Errorf("its format is version %d, and this AgentOS reads up to %d: upgrade AgentOS", version, len(files))
	}
	for _, file := range files[version:] {
		script, err := migrations.ReadFile("migrations/" + file.Name())
		if err != nil {
			return err
		}
		version++
		err = c.transact(func() error { return c.db.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", script, version)) })
		if err != nil {
			return fmt.Errorf("migrate to version %d: %w", version, err)
		}
	}
	return nil
}
