package postgres

import (
	"testing"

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
