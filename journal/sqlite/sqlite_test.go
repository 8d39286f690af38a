package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
	"github.com/agentos/agentos/journal/journaltest"
)

func TestConformance(t *testing.T) {
	journaltest.Run(t, func(t *testing.T) func() (journal.Store, error) {
		dir := filepath.Join(t.TempDir(), "a b&c=d#e%20é")
		return func() (journal.Store, error) { return Open(dir) }
	})
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// direct opens a connection of the test's own.
func direct(t *testing.T, s *Store) *sqlite.Conn {
	t.Helper()
	c, err := sqlite.Connect(s.path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func create(id, input string) journal.Append {
	return journal.Append{Task: id, Events: []journal.Event{{Data: journal.TaskCreated{Input: input}}}}
}

func TestCommitsAreSyncedAndPrivate(t *testing.T) {
	dir := t.TempDir()
	c, err := (&Store{dir: dir, path: filepath.Join(dir, "journal.db")}).prepare()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if n, err := c.Number("SELECT synchronous = 2 AND journal_mode = 'wal' FROM pragma_synchronous, pragma_journal_mode"); n != 1 {
		t.Errorf("the writer is not a fully synced WAL (%v)", err)
	}
	for _, name := range []string{"journal.db", "journal.db-wal"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info.Mode(), err)
		}
	}
}

func TestManyOpenANewFolderAtOnce(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			s, err := Open(dir)
			if err == nil {
				err = errors.Join(s.Append(t.Context(), create(string(rune('a'+i)), "")), s.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestRefusesWhatItCannotRead(t *testing.T) {
	newer, garbage := t.TempDir(), t.TempDir()
	if err := direct(t, open(t, newer)).Exec("PRAGMA user_version = 999"); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(garbage, "journal.db"), []byte(strings.Repeat("not a database ", 99)), 0o600); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{newer: "upgrade AgentOS", garbage: "not a database"} {
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), dir) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
	}
}

func TestAFailedCommitStoresNothingAndTheNextWorks(t *testing.T) {
	s := open(t, t.TempDir())
	c := direct(t, s)
	if err := c.DB.Exec(`CREATE TRIGGER full AFTER INSERT ON events WHEN new.seq = 2 BEGIN SELECT raise(ABORT, 'disk is full'); END`); err != nil {
		t.Fatal(err)
	}
	a := create("a", "")
	a.Events = append(a.Events, journal.Event{Data: journal.TaskClaimed{}})
	if err := s.Append(t.Context(), a); err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Fatalf("got %v", err)
	}
	if err := s.Append(t.Context(), create("a", "again")); err != nil {
		t.Fatal(err)
	}
	if events, err := s.Events(t.Context(), journal.Query{Task: "a"}); len(events) != 1 {
		t.Errorf("got %v, %v", events, err)
	}
}

func TestAClosedStoreRefuses(t *testing.T) {
	s := open(t, t.TempDir())
	s.Close()
	_, err := s.Tasks(t.Context(), journal.Filter{})
	if !errors.Is(err, commit.ErrClosed) || !errors.Is(s.Append(t.Context(), create("a", "")), commit.ErrClosed) {
		t.Error("it did not")
	}
}

func TestALongLedgerGetsSummed(t *testing.T) {
	s := open(t, t.TempDir())
	journaltest.Spend(t, s, 9000)
	if calls, err := direct(t, s).Number("SELECT sum(calls) FROM sums"); calls != 9000 {
		t.Errorf("the sums have %d calls: %v", calls, err)
	}
}

func TestAFakeClockMovesWhileACommitWaitsForTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		other := direct(t, s)
		if err := other.Exec("BEGIN IMMEDIATE"); err != nil {
			t.Fatal(err)
		}
		appended := make(chan error)
		go func() { appended <- s.Append(t.Context(), create("a", "")) }()
		time.Sleep(3 * pollEvery)
		if err := errors.Join(other.Exec("ROLLBACK"), <-appended); err != nil {
			t.Error(err)
		}
	})
}
