// Package commit is what the stores share: the queue from which one commit takes
// many appends, the rules that span tasks, and the form of their rows.
package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/agentos/agentos/journal"
)

// ErrClosed is the error of a store that has been closed.
var ErrClosed = errors.New("the journal is closed")

// A Request is one call of Append.
type Request struct {
	Appends []journal.Append
	// Other is a write that is no append. It may set Err to refuse, having written nothing.
	Other func() error
	// Alone is work that needs the writer outside any transaction.
	Alone func() error
	Err   error

	payloads []Payload // in order
	size     int
	done     chan struct{}
}

// A Payload is an event's, encoded, and the event's hash once it has been admitted.
type Payload struct {
	Bytes        []byte
	Hash, digest journal.Hash
}

// A Queue holds the requests that arrive while its one writer commits others.
type Queue struct {
	// Signal is readable when there is something to take.
	Signal chan struct{}
	// Shortcut, if set, may take and settle the next batch on the goroutine that has just added to it, and reports whether it did.
	Shortcut func() bool

	mu       sync.Mutex
	requests []*Request
	watchers []func(journal.Change)
	closed   bool
}

// NewQueue returns an empty queue.
func NewQueue() *Queue { return &Queue{Signal: make(chan struct{}, 1)} }

// Append is [journal.Store.Append].
func (q *Queue) Append(ctx context.Context, appends ...journal.Append) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := &Request{Appends: appends}
	for _, a := range appends {
		for _, e := range a.Events {
			data, err := journal.Encode(e.Data)
			if err != nil {
				return fmt.Errorf("append to task %s: %w: %w", a.Task, journal.ErrIllegal, err)
			}
			r.payloads, r.size = append(r.payloads, Payload{Bytes: data, digest: journal.Digest(data)}), r.size+len(data)
		}
		for _, b := range a.Blobs {
			r.size += len(b.Data)
		}
	}
	return q.Submit(r)
}

// Submit returns once a request has been committed or refused.
func (q *Queue) Submit(r *Request) error {
	r.done = make(chan struct{})
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return ErrClosed
	}
	q.requests = append(q.requests, r)
	q.mu.Unlock()
	if q.Shortcut == nil || !q.Shortcut() {
		q.wake()
	}
	<-r.done
	return r.Err
}

func (q *Queue) wake() {
	select {
	case q.Signal <- struct{}{}:
	default:
	}
}

// Close refuses further requests. The writer still gets those that wait.
func (q *Queue) Close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.wake()
}

// A batch is bounded, since other processes wait for it.
const maxRequests, maxBytes = 1024, 8 << 20

// Take returns the next batch, and whether it is the last.
func (q *Queue) Take() (batch []*Request, last bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for size := 0; n < min(len(q.requests), maxRequests) && size < maxBytes; n++ {
		size += q.requests[n].size
	}
	if batch, q.requests = q.requests[:n:n], slices.Clone(q.requests[n:]); len(q.requests) > 0 {
		q.wake()
	}
	return batch, q.closed && len(q.requests) == 0
}

// Changes returns those that a batch makes, as the process that makes them sees them, and the Pos of the last.
func Changes(batch []*Request) (changes []journal.Change, pos int64) {
	for _, r := range batch {
		for i := 0; i < len(r.Appends) && r.Err == nil; i++ {
			events := r.Appends[i].Events
			last := &events[len(events)-1]
			if last.Pos == 0 { // it was spare
				continue
			}
			outside := slices.ContainsFunc(events, func(e journal.Event) bool { return e.Data.Type().Outside })
			changes, pos = append(changes, journal.Change{Task: last.Task, Run: last.Run, Own: !outside}), last.Pos
		}
	}
	return changes, pos
}

// Settle ends a batch. A failure of the database fails all of it. It returns the last Pos that was stored, if any.
func (q *Queue) Settle(batch []*Request, failure error) int64 {
	for i := 0; i < len(batch) && failure != nil; i++ {
		batch[i].Err = failure
	}
	changes, pos := Changes(batch)
	q.Tell(changes)
	for _, r := range batch {
		close(r.done)
	}
	return pos
}

// Watch is [journal.Store.Watch].
func (q *Queue) Watch(fn func(journal.Change)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watchers = append(q.watchers, fn)
}

// Tell passes changes to the watchers.
func (q *Queue) Tell(changes []journal.Change) {
	q.mu.Lock()
	watchers := q.watchers
	q.mu.Unlock()
	for _, fn := range watchers {
		for _, c := range changes {
			fn(c)
		}
	}
}
