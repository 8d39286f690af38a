package sqlite

import (
	"context"

	"github.com/ncruces/go-sqlite3"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// maxAccounts is how many accounts the writer keeps in memory.
const maxAccounts = 4096

// An account is written once a commit, however many appends post to it.
type account struct {
	journal.Posting
	dirty bool
}

const selectAccount = "SELECT tokens, usd, held_tokens, held_usd, raised FROM accounts WHERE name = ?"

func scanAccount(row *sqlite3.Stmt) (a journal.Account, err error) {
	a.Spent = journal.Amount{Tokens: row.ColumnInt64(0), USD: row.ColumnFloat(1)}
	a.Held = journal.Amount{Tokens: row.ColumnInt64(2), USD: row.ColumnFloat(3)}
	a.Raise, err = commit.DecodeRaise(row.ColumnRawText(4))
	return a, err
}

// Account implements [journal.Store].
func (s *Store) Account(ctx context.Context, name string) (journal.Account, error) {
	found, err := read(ctx, s, scanAccount, selectAccount, name)
	return append(found, journal.Account{})[0], err
}

// Account implements [commit.Tables].
func (w *writer) Account(name string) (journal.Account, error) {
	a, err := w.account(name)
	return a.Account, err
}

func (w *writer) account(name string) (*account, error) {
	if a := w.accounts[name]; a != nil {
		return a, nil
	}
	a := &account{Posting: journal.Posting{Name: name}}
	w.accounts[name] = a
	return a, w.Query(selectAccount, func(row *sqlite3.Stmt) (err error) { a.Account, err = scanAccount(row); return err }, name)
}

func (w *writer) post(postings []journal.Posting) error {
	for _, p := range postings {
		a, err := w.account(p.Name)
		if err != nil {
			return err
		}
		if a.Post(p.Account); !a.dirty {
			a.dirty, w.changed = true, append(w.changed, a)
		}
	}
	return nil
}

func (w *writer) saveAccounts() error {
	for _, a := range w.changed {
		a.dirty = false
		err := w.Exec("REPLACE INTO accounts VALUES (?, ?, ?, ?, ?, ?)",
			a.Name, a.Spent.Tokens, a.Spent.USD, a.Held.Tokens, a.Held.USD, sqlite.Text(commit.EncodeRaise(a.Raise)))
		if err != nil {
			return err
		}
	}
	if w.changed = w.changed[:0]; len(w.accounts) > maxAccounts {
		clear(w.accounts)
	}
	return nil
}
