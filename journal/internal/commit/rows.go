package commit

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/journal"
)

// DecodeTask is the inverse of [Row.Encode], given the Pos of the task's last event, and that event if the task has completed.
func DecodeTask(row, last []byte, pos int64) (t journal.Task, err error) {
	err = json.Unmarshal(row, &t, journal.JSON)
	var ended journal.TaskEnded
	if err == nil && last != nil {
		err = json.Unmarshal(last, &ended)
	}
	t.Output, t.Pos = ended.Output, pos
	return t, err
}

// EncodeRaise returns an account's as JSON, or nothing if it has none.
func EncodeRaise(r journal.Raise) []byte {
	if r == (journal.Raise{}) {
		return []byte{}
	}
	data, _ := json.Marshal(r) // it is made of numbers that came from JSON
	return data
}

// DecodeRaise is the inverse of [EncodeRaise].
func DecodeRaise(data []byte) (r journal.Raise, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

// DecodeEvent gives an event that has been read its payload.
func DecodeEvent(e journal.Event, name string, data []byte) (_ journal.Event, err error) {
	if e.Data, err = journal.Decode(name, data); err != nil {
		err = fmt.Errorf("task %s, event %d: %w", e.Task, e.Seq, err)
	}
	return e, err
}

// RunAccount names the account that is a run's own, and is forgotten with it.
func RunAccount(run string) string {
	return journal.Task{Run: run, Workflow: true}.Account(journal.PerRun, "")
}
