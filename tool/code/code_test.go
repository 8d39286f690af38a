package code

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/microvm"
	"github.com/agentos/agentos/sandbox/wasm"
	"github.com/agentos/agentos/tool"
)

var engine = wasm.New("")

// A runtime serves a script's calls: rows gives 1,000 rows, and any other tool fails.
type runtime struct {
	calls        []string
	bytes, reads int
}

func (r *runtime) drive(t *testing.T, run tool.Tool, key, source string, trail ...tool.Exchange) (string, error) {
	call := tool.Call{Key: key, Args: fmt.Appendf(nil, `{"code":%q}`, source), Trail: trail}
	for {
		result, err := run.Run(t.Context(), call)
		if result.Inner == nil {
			return result.Text, err
		}
		reply := "denied"
		if result.Inner.Tool == "rows" {
			reply = "[" + strings.Repeat(`{"total":3},`, 999) + `{"total":4}]`
		}
		r.calls, r.bytes = append(r.calls, result.Inner.Tool+string(result.Inner.Args)), r.bytes+len(reply)
		call.Trail = append(call.Trail, tool.Exchange{Inner: *result.Inner, Failed: reply == "denied", Output: func() (string, error) {
			r.reads++
			return reply, nil
		}})
	}
}

const report = `let sum = 0, rows = 0;
for (let page = 0; page < 10; page++)
	for (const row of await call("rows", {page, salt: Math.random(), at: Date.now()})) sum += row.total, rows++;
try { call("pay", {sum}) } catch (e) { console.log(e.message) }
({rows, sum})`

func TestBulkDataStaysOutAndReplayChangesNothing(t *testing.T) {
	const want = "denied\n{\"rows\":10000,\"sum\":30010}\n"
	var kept, dropped, other runtime
	got, err := kept.drive(t, New(Config{Sandbox: engine}), "k", report)
	if got != want || err != nil || len(got)*50 >= kept.bytes || kept.reads != 11 {
		t.Errorf("got %q, %v from %d bytes in %d reads", got, err, kept.bytes, kept.reads)
	}
	forgetful := newScripts(engine)
	forgetful.room = 0
	got, err = dropped.drive(t, forgetful.tool(), "k", report)
	if got != want || err != nil || !slices.Equal(dropped.calls, kept.calls) || dropped.reads != 66 {
		t.Errorf("replayed: got %q, %v in %d reads, and calls\n%q, want\n%q", got, err, dropped.reads, dropped.calls, kept.calls)
	}
	if _, err := other.drive(t, New(Config{Sandbox: engine}), "other", report); err != nil || other.calls[0] == kept.calls[0] {
		t.Errorf("another key drew the same number: %q, %v", other.calls, err)
	}
}

func TestReplayStopsOnlyOnATrueMismatch(t *testing.T) {
	past := tool.Exchange{Inner: tool.Inner{Tool: "pay", Args: []byte(`{"a": 1.0, "b": "\u003c"}`)}, Output: func() (string, error) { return "paid", nil }}
	for source, same := range map[string]bool{
		`return call("pay", {b: "<", a: 1})`: true, `try { call("pay", {a: 2}) } catch { call("pay") }`: false, `1`: false,
	} {
		var r runtime
		got, err := r.drive(t, New(Config{Sandbox: engine}), "k", source, past)
		if len(r.calls) > 0 || same && got != "paid\n" || !same && !strings.Contains(fmt.Sprint(err), "another way") {
			t.Errorf("%s: got %q, %v, and new calls %q", source, got, err, r.calls)
		}
	}
}

func TestScriptsAreBounded(t *testing.T) {
	got, err := new(runtime).drive(t, New(Config{Sandbox: engine}), "k", `console.log("x".repeat(3e6))`)
	if err != nil || len(got) > maxOutput || !strings.Contains(got, "dropped") {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	s := newScripts(engine)
	s.budget = 50 * time.Millisecond
	_, err = new(runtime).drive(t, s.tool(), "k", `Array.prototype.indexOf.call({length: 2**50}, 1)`)
	if !strings.Contains(fmt.Sprint(err), "stopped after running") {
		t.Errorf("got %v, want the deadline", err)
	}
}

type echo struct{}

func (echo) Check() error { return nil }

func (echo) Run(_ context.Context, job sandbox.Job) (int, error) {
	_, err := io.WriteString(job.Stdout, job.Source+" in "+job.Dir)
	return 3, err
}

func TestPrograms(t *testing.T) {
	call := tool.Call{Args: []byte(`{"language":"sh","code":"ls"}`), Stage: &tool.Stage{Dir: "stage"}}
	run := New(Config{Sandbox: echo{}, Network: true})
	if got, err := run.Run(t.Context(), call); got.Text != "ls in stage" || fmt.Sprint(err) != "exit status 3" || run.Effect != tool.Critical {
		t.Errorf("got %q, %v, with the effect %s", got.Text, err, run.Effect)
	}
	run = New(Config{Sandbox: microvm.New(microvm.Config{Busybox: t.TempDir()})})
	if _, err := run.Run(t.Context(), call); !errors.Is(err, sandbox.ErrMissing) || run.Effect != tool.Idempotent {
		t.Errorf("got %v, with the effect %s", err, run.Effect)
	}
}
