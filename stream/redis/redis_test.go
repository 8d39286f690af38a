package redis

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/stream"
	"github.com/agentos/agentos/stream/streamtest"
)

func node(url string) streamtest.Node {
	return func() (stream.Stream, error) { return Open(context.Background(), url) }
}

func TestSuite(t *testing.T) { streamtest.Run(t, node(testenv.Valkey(t))) }

func TestWrongURLs(t *testing.T) { streamtest.WrongURLs(t, "redis", Open) }

func TestTheKeyIsBoundedInAgeAndLength(t *testing.T) {
	options, err := redis.ParseURL(testenv.Valkey(t))
	if err != nil {
		t.Fatal(err)
	}
	w, ctx := wire{redis.NewClient(options)}, t.Context()
	defer w.Close()
	send := func(n int) int64 {
		if err := w.Send(ctx, slices.Repeat([]string{"new"}, n)); err != nil {
			t.Fatal(err)
		}
		return w.XLen(ctx, key).Val()
	}
	now := w.Time(ctx).Val()
	old := &redis.XAddArgs{Stream: key, ID: fmt.Sprint(now.Add(-keep - time.Second).UnixMilli()), Values: []string{"frame", "old"}}
	if err := w.XAdd(ctx, old).Err(); err != nil {
		t.Fatal(err)
	}
	if n := send(2); n != 2 {
		t.Errorf("it holds %d frames, of which 2 are new", n)
	}
	if left := w.PTTL(ctx, key).Val(); left <= 0 || left > keep {
		t.Errorf("it expires in %v", left)
	}
	if n := send(2 * maxFrames); n < maxFrames || n > maxFrames+100 {
		t.Errorf("it holds %d frames", n)
	}
}

func BenchmarkDelay(b *testing.B) { streamtest.Bench(b, node(testenv.Valkey(b))) }
