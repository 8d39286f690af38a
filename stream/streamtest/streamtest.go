// Package streamtest is the suite that every [stream.Stream] passes.
package streamtest

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
)

// A Node returns one more node's stream, which reaches those that it returned before.
type Node func() (stream.Stream, error)

// Open calls the function, and closes the stream when the test ends.
func (n Node) Open(t testing.TB) stream.Stream {
	t.Helper()
	s, err := n()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Run checks a driver, with readers on the publisher's node and on another.
func Run(t *testing.T, node Node) {
	for name, check := range map[string]func(*testing.T, stream.Stream, stream.Stream, stream.Call){
		"text comes in order, with its kind":      inOrder,
		"a late reader gets it from the start":    lateReaders,
		"any bytes and any size":                  anyText,
		"tasks and runs stay apart":               apart,
		"what is not due waits":                   notDue,
		"a slow reader loses only whole replies":  slowReader,
		"an ended reply is not kept for a reader": ended,
	} {
		t.Run(name, func(t *testing.T) {
			here := node.Open(t)
			check(t, here, here, NewCall())
			check(t, here, node.Open(t), NewCall())
		})
	}
}

// NewCall returns the first call of a new run.
func NewCall() stream.Call {
	run := rand.Text()
	return stream.Call{Run: run, Task: run, Time: 1, Seq: 3, Pos: 3}
}

// A Reader gathers each call's text, with its reasoning in upper case.
type Reader struct {
	stream.Reader
	t   testing.TB
	due func(stream.Call) bool
	got map[stream.Call]string
}

// Follow reads a run until the test ends.
func Follow(t testing.TB, s stream.Stream, run string) *Reader {
	r := &Reader{s.Follow(run), t, func(stream.Call) bool { return true }, map[stream.Call]string{}}
	t.Cleanup(r.Close)
	return r
}

// Await waits until a call's text is the wanted one, and fails once it is no prefix of that.
func (r *Reader) Await(call stream.Call, want string) {
	r.t.Helper()
	for giveUp := time.After(time.Minute); ; {
		for _, d := range r.Take(r.due) {
			if !utf8.ValidString(d.Text) || d.Text == "" {
				r.t.Fatalf("a delta is %q", d.Text)
			} else if d.Reasoning {
				d.Text = strings.ToUpper(d.Text)
			}
			r.got[d.Call] += d.Text
		}
		if got := r.got[call]; got == want {
			return
		} else if !strings.HasPrefix(want, got) {
			r.t.Fatalf("got %.200q, want %.200q", got, want)
		}
		select {
		case <-r.Ready():
		case <-giveUp:
			r.t.Fatalf("got only %.200q of %.200q", r.got[call], want)
		}
	}
}

func say(s stream.Stream, call stream.Call, text string) stream.Writer {
	w := s.Publish(call)
	w.Write(model.Delta{Text: text})
	return w
}

func inOrder(t *testing.T, from, to stream.Stream, call stream.Call) {
	r, w := Follow(t, to, call.Run), from.Publish(call)
	defer w.End()
	for _, d := range []model.Delta{{Text: "hm", Reasoning: true}, {}, {Text: "one"}, {Text: " two"}, {Text: "so", Reasoning: true}} {
		w.Write(d)
	}
	r.Await(call, "HMone twoSO")
	w.Write(model.Delta{Text: " three"})
	r.Await(call, "HMone twoSO three")
}

func lateReaders(t *testing.T, from, to stream.Stream, call stream.Call) {
	w := say(from, call, "one")
	defer w.End()
	first := Follow(t, to, call.Run)
	first.Await(call, "one")
	second := Follow(t, to, call.Run)
	first.Close()
	w.Write(model.Delta{Text: " two"})
	second.Await(call, "one two")
	second.Close()
	Follow(t, to, call.Run).Await(call, "one two")
}

func anyText(t *testing.T, from, to stream.Stream, call stream.Call) {
	r, w := Follow(t, to, call.Run), say(from, call, "\x00'\\\n\xffa\xf0\x9f")
	defer w.End()
	want := "\x00'\\\n\uFFFDa"
	r.Await(call, want)
	long := strings.Repeat("語", stream.MaxReply/3)
	w.Write(model.Delta{Text: "\x99\x82" + long})
	w.Write(model.Delta{Text: "past the limit"})
	r.Await(call, want+"🙂"+long[:(stream.MaxReply-10)/3*3])
}

func apart(t *testing.T, from, to stream.Stream, call stream.Call) {
	r, other := Follow(t, to, call.Run), NewCall()
	defer say(from, other, "another run").End()
	Follow(t, to, other.Run).Await(other, "another run")
	calls := make([]stream.Call, 2*stream.MaxEnded)
	for i := range calls {
		calls[i] = call
		calls[i].Task = fmt.Sprint("child", i)
		defer say(from, calls[i], calls[i].Task).End()
	}
	for _, c := range calls {
		r.Await(c, c.Task)
	}
	if len(r.got) != len(calls) {
		t.Errorf("got %d replies, want %d", len(r.got), len(calls))
	}
}

func notDue(t *testing.T, from, to stream.Stream, call stream.Call) {
	r, witness, w := Follow(t, to, call.Run), Follow(t, to, call.Run), say(from, call, "first")
	witness.Await(call, "first")
	w.End()
	w.Write(model.Delta{Text: " after its end"})
	retry := call
	retry.Seq += 2
	defer say(from, retry, "second").End()
	r.due = func(c stream.Call) bool { return c == retry }
	if r.Await(retry, "second"); r.got[call] != "" {
		t.Errorf("got %q before it was due", r.got[call])
	}
	r.due = witness.due
	r.Await(call, "first")
}

func slowReader(t *testing.T, from, to stream.Stream, call stream.Call) {
	slow, witness, w := Follow(t, to, call.Run), Follow(t, to, call.Run), say(from, call, "one")
	defer w.End()
	writers := map[stream.Call]stream.Writer{}
	for i := range stream.MaxEnded + 50 {
		child := call
		child.Task = fmt.Sprint("child", i)
		writers[child] = say(to, child, "whole")
	}
	for child, w := range writers {
		witness.Await(child, "whole")
		w.End()
	}
	w.Write(model.Delta{Text: " two"})
	if slow.Await(call, "one two"); len(slow.got) != stream.MaxEnded+1 {
		t.Errorf("it held %d replies", len(slow.got))
	}
	for child := range writers {
		if text, held := slow.got[child]; held && text != "whole" {
			t.Errorf("got %q", text)
		}
	}
}

func ended(t *testing.T, from, to stream.Stream, call stream.Call) {
	witness, w := Follow(t, to, call.Run), say(from, call, "over")
	witness.Await(call, "over")
	w.End()
	child := call
	child.Task = "child"
	defer say(from, child, "under way").End()
	witness.Await(child, "under way")
	late := Follow(t, to, call.Run)
	if late.Await(child, "under way"); late.got[call] != "" {
		t.Errorf("got %q", late.got[call])
	}
}
