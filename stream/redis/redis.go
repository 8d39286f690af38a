// Package redis streams replies between nodes through one Redis stream, at the
// key agentos:stream. It needs Redis 6.2 or Valkey, and two connections.
package redis

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/agentos/agentos/internal/dsn"
	"github.com/agentos/agentos/stream"
	"github.com/agentos/agentos/stream/internal/relay"
)

// The client would print every failed dial of an outage, which the stream reports once a minute.
func init() { logging.Disable() }

// Open returns a stream for a URL such as redis://user:password@host:6379/0, or rediss:// for TLS.
// It connects only when there is need, and again whenever the connection is lost.
func Open(_ context.Context, url string) (stream.Stream, error) {
	w, err := newWire(url)
	if err != nil {
		return nil, err
	}
	return relay.New("Redis", w), nil
}

// Check fails unless a server lets the stream be read.
func Check(ctx context.Context, url string) error {
	w, err := newWire(url)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.XRevRangeN(ctx, key, "+", "-", 1).Err(); err != nil {
		return fmt.Errorf("cannot use Redis; check the URL, and that the server is running: %w", err)
	}
	return nil
}

func newWire(url string) (wire, error) {
	options, err := redis.ParseURL(url)
	if err != nil || !dsn.Valid(url, "redis", "rediss", "unix") {
		return wire{}, dsn.Malformed("Redis", "redis://user:password@host:6379/0")
	}
	// The relay must learn of each failure, to make up for what was lost.
	options.MaxRetries, options.DialerRetries, options.ContextTimeoutEnabled = -1, 1, true
	return wire{redis.NewClient(options)}, nil
}

const (
	key = "agentos:stream"
	// A send removes the frames that are older than keep, and the key expires that long after the last.
	keep = 15 * time.Second
	// maxFrames is about how many the key holds, of at most 8 kB each.
	maxFrames = 4096
)

// add goes by the server's clock, which is in each id.
var add = redis.NewScript(`
	local keep, most, id = ARGV[1], ARGV[2]
	for i = 3, #ARGV do
		id = redis.call('XADD', KEYS[1], 'MAXLEN', '~', most, '*', 'frame', ARGV[i])
	end
	redis.call('XTRIM', KEYS[1], 'MINID', string.format('%.0f', string.match(id, '%d+') - keep))
	return redis.call('PEXPIRE', KEYS[1], keep)`)

type wire struct{ *redis.Client }

func (w wire) Send(ctx context.Context, frames []string) error {
	args := []any{keep.Milliseconds(), maxFrames}
	for _, frame := range frames {
		args = append(args, frame)
	}
	return add.Run(ctx, w, []string{key}, args...).Err()
}

func (w wire) Listen(ctx context.Context, ready func(), hear func(string)) error {
	newest, err := w.XRevRangeN(ctx, key, "+", "-", 1).Result()
	if err != nil {
		return err
	}
	after := "0"
	if len(newest) > 0 {
		after = newest[0].ID
	}
	ready()
	for {
		streams, err := w.XRead(ctx, &redis.XReadArgs{Streams: []string{key, after}, Count: 256, Block: 5 * time.Second}).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		for _, s := range streams {
			for _, entry := range s.Messages {
				frame, _ := entry.Values["frame"].(string)
				hear(frame)
				after = entry.ID
			}
		}
	}
}
