// Package redis keeps knowledge in Redis or Valkey, with no modules, under keys
// that start with {agentos:knowledge}. The server must not evict keys.
package redis

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/agentos/agentos/internal/dsn"
	"github.com/agentos/agentos/knowledge"
)

const (
	keyPrefix   = "{agentos:knowledge}:"
	entriesKey  = keyPrefix + "entries"  // path to the entry, without its version
	versionsKey = keyPrefix + "versions" // path to version; "" to the last one given out
	indexKey    = keyPrefix + "index"    // lines, in order of their bytes
	linesKey    = keyPrefix + "lines"    // path to its lines in the index
	vectorsKey  = keyPrefix + "vectors"  // a vector's line to its numbers
	sizesKey    = keyPrefix + "sizes"    // "passages PREFIX" and "length PREFIX" to totals
	usedKey     = keyPrefix + "used"     // paths, scored by their last use in microseconds
	commitsKey  = keyPrefix + "commits"  // the ids that have succeeded
)

// A line of the index is a head, a path and perhaps numbers, with tabs between.
// So the lines with one head under one folder are a range.
const pathHead = "p\t"

func kindHead(kind knowledge.Kind) string { return fmt.Sprintf("k%q\t", kind) }
func linkHead(target string) string       { return "l" + target + "\t" }
func termHead(term string) string         { return "t" + term + "\t" }            // part, count, length
func vectorHead(length int) string        { return fmt.Sprintf("v%d\t", length) } // part

// span returns the range of the lines with a head under a folder. No line holds the byte 0xff.
func span(head, folder string) (from, to string) {
	start := head + knowledge.Prefix(folder)
	return "[" + start, "(" + start + "\xff"
}

// A Store is a [knowledge.Store] that any number of processes can share.
type Store struct{ client *redis.Client }

var _ knowledge.Store = (*Store)(nil)

// Open connects to a URL such as redis://user:password@host:6379/0, or rediss:// for TLS.
func Open(ctx context.Context, url string) (*Store, error) {
	options, err := redis.ParseURL(url)
	if err != nil || !dsn.Valid(url, "redis", "rediss", "unix") {
		return nil, dsn.Malformed("Redis", "redis://user:password@host:6379/0")
	}
	options.MaxRetries = -1 // A commit with no id must not be sent twice.
	options.ContextTimeoutEnabled = true
	options.ReadTimeout = cmp.Or(options.ReadTimeout, time.Minute) // The server may be busy with a large commit.
	client := redis.NewClient(options)
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := client.Ping(ctx).Err(); err != nil {
		client.Close()
		return nil, fmt.Errorf("cannot connect to Redis at %s; check the URL, and that the server is running: %w", options.Addr, err)
	}
	return &Store{client}, nil
}

// Close ends the store's connections.
func (s *Store) Close() error { return s.client.Close() }
