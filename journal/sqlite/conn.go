package sqlite

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// busyTimeout is how long to wait for another process's transaction. One takes
// milliseconds, so only a frozen process makes this run out.
const busyTimeout = time.Minute

// A conn is a connection that keeps its statements prepared. It is used by one
// goroutine at a time.
type conn struct {
	db    *sqlite3.Conn
	stmts map[string]*sqlite3.Stmt
}

func connect(path string) (*conn, error) {
	// modeof gives the log the same permissions as the database.
	escaped := strings.ReplaceAll(url.QueryEscape(path), "+", "%20")
	db, err := sqlite3.Open("file:" + escaped + "?modeof=" + escaped)
	if err != nil {
		return nil, err
	}
	if err := db.BusyTimeout(busyTimeout); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &conn{db: db, stmts: map[string]*sqlite3.Stmt{}}, nil
}

func (c *conn) close() error {
	for _, stmt := range c.stmts {
		stmt.Close()
	}
	return c.db.Close()
}

// text is a string that is held as bytes.
type text []byte

// exec runs a statement that returns no rows.
func (c *conn) exec(sql string, args ...any) error { return c.query(sql, nil, args...) }

// query runs a statement and calls row on each row of its result.
func (c *conn) query(sql string, row func(*sqlite3.Stmt) error, args ...any) error {
	stmt := c.stmts[sql]
	if stmt == nil {
		var err error
		if stmt, _, err = c.db.Prepare(sql); err != nil {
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

// number runs a query for one integer, which is 0 if there is no row.
func (c *conn) number(sql string, args ...any) (n int64, err error) {
	err = c.query(sql, func(row *sqlite3.Stmt) error { n = row.ColumnInt64(0); return nil }, args...)
	return n, err
}

func bind(stmt *sqlite3.Stmt, i int, arg any) error {
	switch v := arg.(type) {
	case int64:
		return stmt.BindInt64(i, v)
	case string:
		return stmt.BindText(i, v)
	case text:
		return stmt.BindRawText(i, v)
	case []byte:
		return stmt.BindBlob(i, v)
	case *float64:
		if v == nil {
			return stmt.BindNull(i)
		}
		return stmt.BindFloat(i, *v)
	}
	return fmt.Errorf("parameter %d has a type that cannot be bound", i)
}

// transact runs fn in a write transaction.
func (c *conn) transact(fn func() error) error {
	if err := c.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := fn()
	if err == nil {
		err = c.exec("COMMIT")
	}
	if err != nil && !c.db.GetAutocommit() {
		err = errors.Join(err, c.exec("ROLLBACK"))
	}
	return err
}
