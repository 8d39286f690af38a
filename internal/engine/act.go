package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// worthSaving is how long a tool must have taken for its result to be stored at
// once, and not with the next commit.
const worthSaving = time.Millisecond

// start runs calls. If any of them has an effect, all wait for one commit.
func (w *worker) start(attempts []kernel.Attempt) error {
	if attempts = w.admit(attempts); len(attempts) == 0 {
		return nil
	}
	at := now()
	started := make([]journal.Payload, len(attempts))
	for i, a := range attempts {
		started[i] = journal.ToolStarted{Call: a.ID, Tool: a.Name, Attempt: a.Number, Allowed: a.Allowed, Deadline: at.Add(a.Contract.Timeout)}
	}
	cause := w.last()
	if slices.ContainsFunc(attempts, func(a kernel.Attempt) bool { return a.Contract.Effect != tool.Read }) {
		if ok, err := w.commit(started...); !ok {
			return err
		}
	} else {
		for _, s := range started {
			w.note(cause, s)
		}
	}
	for i, a := range attempts {
		w.launchTool(a, cause+int64(i)+1, at.Add(a.Contract.Timeout))
	}
	return nil
}

// admit returns the attempts before the first whose tool has no room, and delays the task for that one.
func (w *worker) admit(attempts []kernel.Attempt) []kernel.Attempt {
	for i, a := range attempts {
		if a.Contract.Rate.Calls == 0 {
			continue
		}
		if n, until := w.scheduler.Admit(w.id, toolResource(a)); n < 0 {
			w.delay(until, "waits for "+a.Name+", which is at its rate or keeps failing")
			return attempts[:i]
		}
	}
	return attempts
}

func toolResource(a kernel.Attempt) scheduler.Resource {
	return scheduler.Resource{Key: "tool " + a.Name, Rate: a.Contract.Rate}
}

func (w *worker) delay(until time.Time, reason string) {
	w.note(w.last(), journal.TaskDelayed{Reason: reason, Until: until.UTC().Round(0)})
}

func (w *worker) call(a kernel.Attempt) tool.Call {
	return tool.Call{Task: w.id, Tenant: w.kernel.Tenant, Key: w.id + "-" + a.ID, Args: a.Args}
}

func (w *worker) launchTool(a kernel.Attempt, cause int64, deadline time.Time) {
	t, call := w.binding.Tools[a.Name], w.call(a)
	w.launch(&flight{cause: cause, precious: a.Contract.Effect == tool.Critical}, deadline, func(ctx context.Context) record {
		began := time.Now()
		var result tool.Result
		err := protect(func() (err error) {
			if a.Number > 1 && t.Stop != nil {
				t.Stop(ctx, call)
			}
			result, err = t.Run(ctx, call)
			return err
		})
		if err != nil && ctx.Err() != nil {
			err = errors.Join(ctx.Err(), errCutShort)
		}
		return w.conclude(a, result, err, time.Since(began))
	}, func(err error, returned <-chan struct{}) record {
		concluded := w.conclude(a, tool.Result{}, errors.Join(err, errCutShort), grace)
		return func(cause int64) error {
			if w.strays == nil {
				w.strays = map[string]<-chan struct{}{}
			}
			w.strays[a.ID] = returned
			return concluded(cause)
		}
	})
}

// errCutShort marks a call that ended because its own context did.
var errCutShort = errors.New("cut short")

// conclude prepares the event that ends an attempt. A critical call that did not
// end by its own account is in doubt, whatever cut it short.
func (w *worker) conclude(a kernel.Attempt, result tool.Result, err error, took time.Duration) record {
	_, panicked := errors.AsType[panicError](err)
	cut, critical := errors.Is(err, errCutShort), a.Contract.Effect == tool.Critical
	stopped := cut && errors.Is(err, context.Canceled)
	if cut {
		err = fmt.Errorf("it timed out after %s", a.Contract.Timeout)
	}
	switch {
	case stopped || a.Contract.Rate.Calls == 0:
	case err != nil:
		w.scheduler.Failed(w.id, toolResource(a), 0)
	default:
		w.scheduler.Succeeded(toolResource(a))
	}
	var event journal.Payload
	var blobs []journal.Blob
	switch {
	case stopped:
		event = journal.ToolInterrupted{Call: a.ID, Tool: a.Name, Reason: "it was stopped"}
	case critical && (cut || panicked || errors.Is(err, tool.ErrInDoubt)):
		event = journal.ToolInterrupted{Call: a.ID, Tool: a.Name, Reason: ends(w.clean(err.Error()), maxReason, ""), Failed: true}
	case err != nil:
		event, blobs = w.finished(a, journal.Errored, tool.Result{Text: strings.TrimSuffix(fmt.Sprintf("%v\n%s", err, result.Text), "\n")})
	default:
		event, blobs = w.finished(a, journal.OK, result)
	}
	return func(cause int64) error {
		w.note(cause, event)
		w.blobs = append(w.blobs, blobs...)
		if took >= worthSaving {
			w.due = time.Time{}
		}
		if critical {
			return w.flush() // until then, a crash leaves the call in doubt
		}
		return nil
	}
}

// probe asks a tool whether an interrupted attempt took effect. A "no" counts
// only if the attempt could not still have been running when the probe began.
func (w *worker) probe(p kernel.Probe) {
	w.note(w.last(), journal.ToolProbing{Call: p.ID, Tool: p.Name})
	t, call, stray := w.binding.Tools[p.Name], w.call(p.Attempt), w.strays[p.ID]
	found := func(finding journal.Finding, detail string) record {
		return func(cause int64) error {
			w.note(cause, journal.ToolProbed{Call: p.ID, Tool: p.Name, Finding: finding, Detail: ends(w.clean(detail), maxReason, "")})
			return nil
		}
	}
	w.launch(&flight{cause: w.last(), precious: true}, time.Now().Add(p.Contract.Timeout+grace), func(ctx context.Context) record {
		var over, happened bool
		lingers := stray != nil && !isClosed(stray)
		err := protect(func() (err error) {
			over = t.Stop == nil || t.Stop(ctx, call) || time.Now().After(p.Deadline)
			if t.Probe != nil {
				happened, err = t.Probe(ctx, call)
			}
			return err
		})
		switch {
		case t.Probe == nil:
			return found(journal.Unknown, "it has no probe")
		case err != nil:
			return found(journal.Unknown, "its probe cannot tell: "+err.Error())
		case happened:
			return found(journal.Happened, "")
		case lingers:
			return found(journal.Unknown, "it is still running")
		case !over:
			return found(journal.NotYet, "")
		}
		return found(journal.NotHappened, "")
	}, func(error, <-chan struct{}) record { return found(journal.Unknown, "its probe timed out") })
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
