package sqlite

import (
	"errors"
	"strings"
	"testing"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
	"github.com/agentos/agentos/model"
)

// history stores a task a of six events, which names a file through a list of edits, and then a task b.
func history(t *testing.T) *Store {
	s, file := open(t, t.TempDir()), journal.NewBlob([]byte("file"))
	edits := journal.NewBlob([]byte(`[{"path":"f","new":{"blob":"` + file.Hash + `"}}]`))
	a := create("a", "pay 5")
	for _, p := range []journal.Payload{
		journal.TaskClaimed{}, journal.ModelReplied{Spend: journal.Spend{Model: "m", Usage: &model.Usage{Input: 5}, USD: new(0.1)}},
		journal.ToolStarted{}, journal.ToolFinished{Stage: &journal.Snapshot{Blob: edits.Hash, Files: 1}}, journal.TaskEnded{State: journal.Failed},
	} {
		a.Events = append(a.Events, journal.Event{Data: p})
	}
	a.Blobs = []journal.Blob{file, edits}
	if err := s.Append(t.Context(), a, create("b", "")); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAChangedRowIsFound(t *testing.T) {
	for change, want := range map[string]string{
		`SELECT 1`: "",
		`UPDATE events SET data = replace(data, '5', '6') WHERE pos = 1`:   "task a, event 1: it has been changed",
		`UPDATE events SET data = data || ' ' WHERE pos = 6`:               "event 6: it has been changed",
		`UPDATE events SET type = 'tool.probing' WHERE pos = 4`:            "event 4: it has been changed",
		`UPDATE events SET time = time + 1 WHERE pos = 4`:                  "event 4: it has been changed",
		`UPDATE events SET cause = 1 WHERE pos = 4`:                        "event 4: it has been changed",
		`UPDATE events SET root = 2 WHERE pos = 4`:                         "event 4: it has been changed",
		`UPDATE events SET hash = x'' WHERE pos = 4`:                       "event 4: it has been changed",
		`UPDATE events SET task = 2 WHERE pos = 4`:                         "event 4: it is missing",
		`UPDATE events SET pos = 99 WHERE pos = 4`:                         "event 4: it is missing",
		`DELETE FROM events WHERE pos = 2`:                                 "event 2: it is missing",
		`DELETE FROM events WHERE pos = 6`:                                 "event 6: it is missing",
		`DELETE FROM events WHERE task = 1`:                                "event 1: it is missing",
		`UPDATE tasks SET row = replace(row, 'failed', 'completed')`:       "registry",
		`UPDATE tasks SET row = '{'`:                                       "registry",
		`UPDATE tasks SET tenant = 'other'`:                                "registry",
		`UPDATE tasks SET ended = 1`:                                       "registry",
		`UPDATE tasks SET head = x'00'`:                                    "registry",
		`UPDATE usage SET usd = 0`:                                         "event 3: the ledger",
		`UPDATE usage SET task = 2`:                                        "event 3: the ledger",
		`DELETE FROM usage`:                                                "event 3: the ledger",
		`INSERT INTO usage (pos, task, time, model) VALUES (4, 1, 0, '')`:  "event 4: the ledger",
		`INSERT INTO usage (pos, task, time, model) VALUES (99, 1, 0, '')`: "belong to no event: 1",
		commit.AddSums: "",
		commit.AddSums + `; UPDATE sums SET usd = 0.11`:                                       "sums that differ from the ledger: 1",
		commit.AddSums + `; UPDATE sums SET input = 4`:                                        "sums that differ from the ledger: 1",
		commit.AddSums + `; UPDATE sums SET tenant = 'other'`:                                 "sums that differ from the ledger: 2",
		`UPDATE blobs SET data = x'00' WHERE length(data) = 4`:                                "has been changed",
		`DELETE FROM blobs WHERE length(data) = 4`:                                            "event 5: its blob",
		`DELETE FROM tasks WHERE n = 2`:                                                       "belong to no task: 1",
		`DELETE FROM tasks WHERE n = 1; DELETE FROM events WHERE task = 1; DELETE FROM usage`: "no record of their deletion: 1",
	} {
		s := history(t)
		if err := direct(t, s).DB.Exec(change); err != nil {
			t.Fatal(err)
		}
		strays, err := s.Strays(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		_, _, err = (&journal.Verifier{Store: s}).Verify(t.Context(), "a", func(journal.Task, journal.Event) error { return nil })
		for _, flaw := range strays {
			err = errors.Join(err, &flaw)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("after %s: got %v, want %q", change, err, want)
		}
	}
}
