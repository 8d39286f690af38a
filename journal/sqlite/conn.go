package sqlite

import (
	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
)

// A conn is a [sqlite.Conn].
type conn struct {
	shared *sqlite.Conn
	db     *sqlite3.Conn
}

type text = sqlite.Text

func connect(path string) (*conn, error) { return wrap(sqlite.Connect(path)) }

func wrap(c *sqlite.Conn, err error) (*conn, error) {
	if err != nil {
		return nil, err
	}
	return &conn{c, c.DB}, nil
}

func (c *conn) close() error                                  { return c.shared.Close() }
func (c *conn) exec(sql string, args ...any) error            { return c.shared.Exec(sql, args...) }
func (c *conn) number(sql string, args ...any) (int64, error) { return c.shared.Number(sql, args...) }
func (c *conn) transact(fn func() error) error                { return c.shared.Transact(fn) }

func (c *conn) query(sql string, row func(*sqlite3.Stmt) error, args ...any) error {
	return c.shared.Query(sql, row, args...)
}
