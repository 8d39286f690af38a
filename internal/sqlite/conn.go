// Package sqlite is what the stores that use SQLite have in common: connections,
// transactions, and a private, synced file with an up-to-date schema.
package sqlite

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unsafe"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"
)

// busyTimeout is how long to wait for another process's transaction. One takes
// milliseconds, so only a frozen process makes this run out.
const busyTimeout = time.Minute

// A Conn is a connection that keeps its statements prepared. It is used by one
// goroutine at a time.
type Conn struct {
	DB     *sqlite3.Conn
	stmts  map[string]*sqlite3.Stmt
	log    *log
	system string // the file system that is registered for it alone, if any
}

// Connect opens another connection to a database that [Open] has prepared.
func Connect(path string) (*Conn, error) { return connect(path, "os", new(log)) }

func connect(path, system string, l *log) (*Conn, error) {
	// modeof gives the log the same permissions as the database.
	escaped := strings.ReplaceAll(url.QueryEscape(path), "+", "%20")
	db, err := sqlite3.Open("file:" + escaped + "?modeof=" + escaped + "&vfs=" + system)
	if err != nil {
		return nil, err
	}
	if err := db.BusyTimeout(busyTimeout); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Conn{DB: db, stmts: map[string]*sqlite3.Stmt{}, log: l}, nil
}

// Close releases the connection.
func (c *Conn) Close() error {
	for _, stmt := range c.stmts {
		stmt.Close()
	}
	defer vfs.Unregister(c.system)
	return c.DB.Close()
}

// Text is a string that is held as bytes.
type Text []byte

// Exec runs a statement that returns no rows.
func (c *Conn) Exec(sql string, args ...any) error { return c.Query(sql, nil, args...) }

// Query runs a statement and calls row on each row of its result.
func (c *Conn) Query(sql string, row func(*sqlite3.Stmt) error, args ...any) error {
	stmt := c.stmts[sql]
	if stmt == nil {
		var err error
		if stmt, _, err = c.DB.Prepare(sql); err != nil {
			return err
		}
		c.stmts[sql] = stmt
	}
	for i, arg := range args {
		if err := bind(stmt, i+1, arg); err != nil {
			return err
		}
	}
	for stmt.Step() {
		if err := row(stmt); err != nil {
			return errors.Join(err, stmt.Reset())
		}
	}
	return stmt.Reset()
}

// Number runs a query for one integer, which is 0 if there is no row.
func (c *Conn) Number(sql string, args ...any) (n int64, err error) {
	err = c.Query(sql, func(row *sqlite3.Stmt) error { n = row.ColumnInt64(0); return nil }, args...)
	return n, err
}

func bind(stmt *sqlite3.Stmt, i int, arg any) error {
	switch v := arg.(type) {
	case int64:
		return stmt.BindInt64(i, v)
	case int:
		return stmt.BindInt(i, v)
	case string:
		return stmt.BindText(i, v)
	case Text:
		return stmt.BindText(i, unsafe.String(unsafe.SliceData(v), len(v))) // SQLite makes its own copy
	case []byte:
		if len(v) == 0 {
			return stmt.BindZeroBlob(i, 0) // nil would be NULL
		}
		return stmt.BindBlob(i, v)
	case float64:
		return stmt.BindFloat(i, v)
	case *float64:
		if v == nil {
			return stmt.BindNull(i)
		}
		return stmt.BindFloat(i, *v)
	}
	return fmt.Errorf("parameter %d has a type that cannot be bound", i)
}

// View runs fn on one snapshot, so that it sees all of a commit or none.
func (c *Conn) View(fn func() error) error {
	if err := c.Exec("BEGIN"); err != nil {
		return err
	}
	return errors.Join(fn(), c.Exec("ROLLBACK"))
}

// Transact runs fn in a write transaction.
func (c *Conn) Transact(fn func() error) error {
	if err := c.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := fn()
	if err == nil {
		err = c.log.gather(func() error { return c.Exec("COMMIT") })
	}
	if err != nil && !c.DB.GetAutocommit() {
		err = errors.Join(err, c.Exec("ROLLBACK"))
	}
	return err
}
