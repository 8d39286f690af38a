package wire

import (
	"io"
	"net/http"
	"strconv"
	"time"
)

// A Refusal is a server's report of an error, for its driver to classify.
type Refusal struct {
	Status int // 0 if the report came inside a successful response
	Header http.Header
	Body   []byte // as much as arrived within the bounds

	unread io.ReadCloser
}

func (r *Refusal) Error() string { return "refused with status " + strconv.Itoa(r.Status) }

// read ignores a cut or stalled body, because the status still says enough.
func (r *Refusal) read() {
	defer r.unread.Close()
	r.Body, _ = io.ReadAll(io.LimitReader(r.unread, maxRefusal))
}

// RetryAfter returns the wait that the headers ask for, or 0.
func (r *Refusal) RetryAfter() time.Duration {
	if wait, err := time.ParseDuration(r.Header.Get("Retry-After-Ms") + "ms"); err == nil && wait >= 0 {
		return wait
	}
	after := r.Header.Get("Retry-After")
	if date, err := http.ParseTime(after); err == nil {
		return max(0, time.Until(date))
	}
	wait, _ := time.ParseDuration(after + "s")
	return max(0, wait)
}
