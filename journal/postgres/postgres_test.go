package postgres

import (
	"testing"
	"time"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/journaltest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	journaltest.Run(t, func(t *testing.T) func() (journal.Store, error) {
		url, err := server.Database()
		check(t, err)
		return func() (journal.Store, error) { return Open(t.Context(), url, t.TempDir()) }
	})
}

func open(t testing.TB, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// appending returns an append at the first epoch.
func appending(task string, after int64, payloads ...journal.Payload) journal.Append {
	a := journal.Append{Task: task, After: after, Epoch: 1}
	for _, p := range payloads {
		a.Events = append(a.Events, journal.Event{Time: time.Now(), Data: p})
	}
	return a
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func TestALongLedgerGetsSummed(t *testing.T) {
	t.Parallel()
	s := open(t, testenv.Postgres(t))
	journaltest.Spend(t, s, 9000)
	var calls int
	if err := s.pool.QueryRow(t.Context(), "SELECT sum(calls) FROM sums").Scan(&calls); calls != 9000 {
		t.Errorf("the sums have %d calls: %v", calls, err)
	}
}
