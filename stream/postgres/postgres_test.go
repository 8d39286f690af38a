package postgres

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
	"github.com/agentos/agentos/stream/streamtest"
)

func node(url string) streamtest.Node {
	return func() (stream.Stream, error) { return Open(context.Background(), url) }
}

func TestSuite(t *testing.T) { streamtest.Run(t, node(testenv.Postgres(t)+"&pool_max_conns=4")) }

func TestWrongURLs(t *testing.T) { streamtest.WrongURLs(t, "postgres", Open) }

func TestAFrozenListenerHoldsUpNobodyAndIsDropped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has tcp_user_timeout")
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	url := testenv.Postgres(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	frozen, err := newWire(url + "&application_name=frozen&tcp_user_timeout=1000")
	check(err)
	defer frozen.Close()
	ready := make(chan struct{})
	go frozen.Listen(ctx, func() { close(ready) }, func(string) { <-ctx.Done() }) //nolint:errcheck // It fails when the test ends.
	<-ready

	conn, err := pgx.Connect(ctx, url)
	check(err)
	defer conn.Close(ctx)
	var frames []string
	for i := range 50 { // the server drops those that are the same
		frames = append(frames, strings.Repeat("x", 7000+i))
	}
	for stuck := 0; stuck == 0; {
		check(frozen.Send(ctx, frames))
		check(conn.QueryRow(ctx, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'frozen' AND wait_event = 'ClientWrite'").Scan(&stuck))
	}

	call := streamtest.NewCall()
	w := node(url).Open(t).Publish(call)
	defer w.End()
	w.Write(model.Delta{Text: "heard"})
	streamtest.Follow(t, node(url).Open(t), call.Run).Await(call, "heard")

	for left := 2; left > 1; { // its sender stays
		check(conn.QueryRow(ctx, "SELECT count(*) FROM pg_stat_activity, pg_sleep(0.05) WHERE application_name = 'frozen'").Scan(&left))
	}
}

func BenchmarkDelay(b *testing.B) { streamtest.Bench(b, node(testenv.Postgres(b))) }
