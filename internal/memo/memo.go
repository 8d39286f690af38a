// Package memo keeps what has been compiled. A config is checked, defined and
// run by separate code, each of which compiles the same schemas and expressions.
package memo

import "sync"

// A process keeps the results of so many sources of each kind, and of so many bytes of them.
const maxSources, maxBytes = 4096, 4 << 20

// Of returns compile with a memory of its successes, which callers share and must
// not change. When that is full it starts afresh. It is safe for concurrent use.
func Of[T any](compile func(source string) (T, error)) func(source string) (T, error) {
	var mu sync.Mutex
	known, size := map[string]T{}, 0
	return func(source string) (T, error) {
		mu.Lock()
		v, ok := known[source]
		mu.Unlock()
		if ok {
			return v, nil
		}
		v, err := compile(source)
		if err != nil || len(source) > maxBytes {
			return v, err
		}
		mu.Lock()
		defer mu.Unlock()
		if size += len(source); size > maxBytes || len(known) == maxSources {
			known, size = map[string]T{}, len(source)
		}
		known[source] = v
		return v, nil
	}
}
