package journal

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"
	"unicode"
)

// A Store keeps journals and the tables derived from them. It is safe for
// concurrent use, and several processes may share what it stores.
// Package journaltest checks an implementation.
type Store interface {
	Archive

	// Append is the only write to a journal. It stores all of the appends or none, and returns
	// once they are on disk, having filled in each event's Task, Run, Agent, Seq
	// and Pos. After an error that is not one of this package's, the appends may
	// or may not have been stored. A task that follows or undoes one which is not there is [ErrNotFound].
	Append(ctx context.Context, appends ...Append) error

	// Events returns events in order of Pos.
	Events(ctx context.Context, q Query) ([]Event, error)
	// Feed returns events of all runs in order of Pos, and the Pos through which it has
	// looked. No event is ever stored at or before that afterwards, so it can be kept as a cursor.
	Feed(ctx context.Context, q FeedQuery) (events []Event, through int64, err error)
	// Task returns one row of the registry, or [ErrNotFound].
	Task(ctx context.Context, id string) (Task, error)
	// Tasks returns rows of the registry, newest first.
	Tasks(ctx context.Context, f Filter) ([]Task, error)
	// Census counts the tasks that have not ended. Those that have add nothing to its cost.
	Census(ctx context.Context) (map[State]int64, error)
	// Usage sums the ledger, in order of name.
	Usage(ctx context.Context, q UsageQuery) ([]UsageRow, error)
	// Account returns what the events so far have posted under a name.
	Account(ctx context.Context, name string) (Account, error)
	// Blob returns the bytes that have a hash, or [ErrNotFound].
	Blob(ctx context.Context, hash string) ([]byte, error)
	// Checkpoint returns a task's latest checkpoint, or [ErrNotFound].
	// A store may drop one at any time.
	Checkpoint(ctx context.Context, task string) (Checkpoint, error)

	// Records returns those of a kind in order of name, or the one that has a name.
	Records(ctx context.Context, kind, name string) ([]Record, error)
	// Replace changes a record's value if it is still old, or returns [ErrConflict].
	// An empty value is no record.
	Replace(ctx context.Context, r Record, old string) error

	// Watch calls fn soon after each append by any process, until the store is
	// closed. Several appends to a task may share a call. Fn must not block.
	Watch(fn func(Change))

	// Worker returns the name under which this store's user claims tasks.
	Worker(ctx context.Context) (string, error)
	// Alive reports whether a worker's store is still open.
	Alive(ctx context.Context, worker string) (bool, error)

	Close() error
}

// An Append adds events to one task.
type Append struct {
	Task string
	// After is the sequence number that the events follow: 0 for a new task.
	After int64
	// Epoch is the task's epoch as the writer knows it. Outside events need none.
	Epoch  int64
	Events []Event
	// Blobs are the large payloads that the events name.
	Blobs []Blob
	// Caps are the budgets that the task's reservation must fit under, or the error is an [*Over].
	Caps []Cap
	// Tallied, if set, is the Pos through which the writer has counted its run's
	// calls. If another task of the run has started one since, the error is [ErrConflict].
	Tallied *int64
	// Spare is set if it should be left out, and not refused, once its task has ended. Its events then get no Pos.
	Spare bool
	// Checkpoint, if set, is the state of the task's machine after these events.
	Checkpoint []byte
}

// Anywhere is the [Append.After] that puts outside events after whatever is there.
const Anywhere = -1

// The errors of a [Store]. An append that returns one has stored nothing.
var (
	ErrNotFound  = errors.New("not found")
	ErrConflict  = errors.New("the journal has grown")
	ErrFenced    = errors.New("another worker has claimed the task")
	ErrEnded     = errors.New("the task has ended")
	ErrLanding   = errors.New("the task is landing its changes, and hears nothing more: send again once it has ended")
	ErrDuplicate = errors.New("the key already names a run")
	ErrAnswer    = errors.New("the answer was not recorded")
	ErrIllegal   = errors.New("illegal event")
)

// ErrUnfinished refuses to forget a run that may still go on.
var ErrUnfinished = errors.New("it has not ended")

// A Query selects the events of one task or of one run.
type Query struct {
	Task, Run string
	Type      string // of the events, if not any
	After     int64  // a Pos
	Limit     int    // 0 means all
}

// A FeedQuery selects events of some types, from the tasks of one origin.
type FeedQuery struct {
	Origin string
	// AllOrigins selects every task instead, unless it was [Imported].
	AllOrigins bool
	Types      []string
	// After is a Pos, and Span how many more to look at. With no Span, it only finds the latest Pos.
	After, Span int64
}

// A Filter selects the tasks that match all of its fields that are set.
type Filter struct {
	Roots  bool   // leaves out children
	Part   string // any part of the id
	Run    string
	Name   string
	Origin string
	Tenant string
	Key    string
	Topic  string
	// Text is in the id, name, key, title or reason, with ASCII letters in either case.
	Text string
	// Before selects the tasks that are older than the one with this id.
	Before string
	Asking bool // the task has open requests
	States []State
	Due    time.Time // the task waits for a timer that is due by then
	// Ended selects the roots of the runs that ended before then.
	Ended time.Time
	// Thread selects the root of a run, and of each run that is tied to it by following or undoing.
	Thread string
	// Var selects the tasks that were started with a variable.
	Var Var
	// Blob selects the roots of the runs that keep a blob; see [Append.Uses].
	Blob  string
	Limit int
	// Brief selects nothing, but leaves out each task's Output, which may be megabytes.
	Brief bool
}

// Word returns the longest run of ASCII letters and digits in Text. JSON spells that as it
// is, so a store can pass over a task whose JSON lacks it, and need not parse that.
func (f Filter) Word() (longest string) {
	for word := range strings.FieldsFuncSeq(f.Text, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(word) > len(longest) {
			longest = word
		}
	}
	return longest[:min(len(longest), 64)] // databases bound the length of a pattern
}

// A Var is one of the values that a run is started with.
type Var struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Unfinished lists the states that are not final.
var Unfinished = []State{Pending, Ready, Running, Blocked, Escalated}

// A Change says that a task's journal has grown.
type Change struct {
	Task, Run string
	// Own is set if the events are known to come from this store's own worker.
	Own bool
}

// A Record is a setting that belongs to no task, such as a stop or a token.
type Record struct{ Kind, Name, Value string }

// The kinds of the records that say nothing about any event.
const (
	// Tokens are named by the hashes of their secrets.
	Tokens = "token"
	// Stops are named "agent NAME" or "tenant NAME", and say who made them.
	Stops = "stop"
	// Identity is also the name of its one record, a [Cluster]'s private key.
	Identity = "identity"
)

// A Checkpoint is a cache of the fold of a task's events through Pos.
type Checkpoint struct {
	Seq, Pos int64
	State    []byte
}

// A Blob is bytes that are stored once, under their hash.
type Blob struct {
	Hash string
	Data []byte
}

// NewBlob hashes data.
func NewBlob(data []byte) Blob {
	sum := sha256.Sum256(data)
	return Blob{Hash: hex.EncodeToString(sum[:16]), Data: data}
}
