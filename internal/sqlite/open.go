package sqlite

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3/vfs"
)

// Open returns a connection whose commits are synced. It creates the database if
// there is none, and runs the scripts in the folder "migrations" that are new to it.
func Open(path string, migrations embed.FS) (*Conn, error) {
	// SQLite does not wait for its lock while it switches a new file to WAL.
	lock := flock.New(filepath.Join(filepath.Dir(path), "open.lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	// Stores hold whatever agents read, so only their owner may.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	} else if !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	l := new(log)
	system := l.register()
	c, err := connect(path, system, l)
	if err != nil {
		vfs.Unregister(system)
		return nil, err
	}
	c.system = system
	// A commit rewrites a few pages, each in full, so small ones cost less.
	err = c.DB.Exec(`PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216;
		PRAGMA synchronous = FULL; PRAGMA fullfsync = ON`)
	if err == nil {
		err = migrate(c, migrations)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// migrate brings the schema up to date. Its version is the number of migrations
// that have run. The caller keeps other processes from migrating at once.
func migrate(c *Conn, migrations embed.FS) error {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	version, err := c.Number("PRAGMA user_version")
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
		err = c.Transact(func() error { return c.DB.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", script, version)) })
		if err != nil {
			return fmt.Errorf("migrate to version %d: %w", version, err)
		}
	}
	return nil
}
