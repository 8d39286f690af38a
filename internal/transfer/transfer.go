// Package transfer streams the tables of a SQLite file into PostgreSQL.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
)

// A Source is a file that nothing else can read or write until it is closed.
type Source struct{ *sqlite.Conn }

// Open takes a file whose format has some version, unless another connection has it open.
func Open(path string, version int64) (Source, error) {
	c, err := sqlite.Connect(path)
	if err != nil {
		return Source{}, fmt.Errorf("open %s: %w", path, err)
	}
	// With a write-ahead log, even an idle connection holds a lock that keeps this one out.
	err = errors.Join(c.DB.BusyTimeout(200*time.Millisecond), c.DB.Exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE"))
	var found int64
	if errors.Is(err, sqlite3.BUSY) {
		err = errors.New("another process is using it: stop every server and command that has this state folder, and try again")
	} else if err == nil {
		found, err = c.Number("PRAGMA user_version")
	}
	if err == nil && found > version {
		err = fmt.Errorf("its format is version %d, and this AgentOS reads up to %d: upgrade AgentOS", found, version)
	} else if err == nil && found < version {
		err = errors.New("its format is out of date: use it once with this AgentOS and no database, and try again")
	}
	if err != nil {
		return Source{}, errors.Join(fmt.Errorf("%s: %w", path, err), c.Close())
	}
	return Source{c}, nil
}

// A Table says how to fill an empty one.
type Table struct {
	Name string
	// From selects its rows, in columns that have the names of its own.
	From string
	// Convert, if set, changes a row whose types are not those of the table.
	Convert func(row []any)
}

// Copy fills tables of a schema, and checks that each has as many rows as its source. It returns those counts by name.
func (s Source) Copy(ctx context.Context, tx pgx.Tx, schema string, tables ...Table) (map[string]int64, error) {
	counts := map[string]int64{}
	for _, t := range tables {
		name := pgx.Identifier{schema, t.Name}
		var got int64
		want, err := s.Number("SELECT count(*) FROM (" + t.From + ")")
		if err == nil {
			err = s.stream(ctx, tx, name, t)
		}
		if err == nil {
			err = tx.QueryRow(ctx, "SELECT count(*) FROM "+name.Sanitize()).Scan(&got)
		}
		if err == nil && got != want {
			err = fmt.Errorf("it has %d rows, and should have %d", got, want)
		}
		if err == nil {
			_, err = tx.Exec(ctx, "ANALYZE "+name.Sanitize())
		}
		if counts[t.Name] = got; err != nil {
			return nil, fmt.Errorf("copy the table %s: %w", t.Name, err)
		}
	}
	return counts, nil
}

func (s Source) stream(ctx context.Context, tx pgx.Tx, name pgx.Identifier, t Table) error {
	stmt, _, err := s.DB.Prepare(t.From)
	if err != nil {
		return err
	}
	defer stmt.Close()
	columns, row := make([]string, stmt.ColumnCount()), make([]any, stmt.ColumnCount())
	for i := range columns {
		columns[i] = stmt.ColumnName(i)
	}
	_, err = tx.CopyFrom(ctx, name, columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !stmt.Step() {
			return nil, stmt.Err()
		} else if err := stmt.Columns(row...); err != nil {
			return nil, err
		}
		for i, value := range row {
			if text, ok := value.(string); ok && (strings.Contains(text, "\x00") || !utf8.ValidString(text)) {
				return nil, fmt.Errorf("the %s of %s %.100q has a NUL or is not UTF-8, which PostgreSQL cannot hold: remove what it belongs to", columns[i], columns[0], stmt.ColumnText(0))
			} else if data, ok := value.([]byte); ok && data == nil {
				row[i] = []byte{} // nil would be NULL
			}
		}
		if t.Convert != nil {
			t.Convert(row)
		}
		return row, nil
	}))
	return err
}
