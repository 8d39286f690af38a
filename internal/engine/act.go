package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/identity"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/internal/scheduler"
	"github.com/agentos/agentos/internal/workspace"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// worthSaving is how long a tool must have taken for its result to be stored at
// once, and not with the next commit.
const worthSaving = time.Millisecond

// stale is how long a commit may take before its worker, which may have been frozen, checks that it still has the task.
const stale = time.Second

// start runs calls. If any of them has an effect, all wait for one commit.
func (w *worker) start(attempts []kernel.Attempt) error {
	if !w.staged() {
		return nil
	}
	attempts, slots, queued := w.admit(attempts)
	defer func() {
		for _, unused := range slots {
			unused.Release()
		}
	}()
	if len(attempts) == 0 && queued {
		return w.wait(false)
	} else if len(attempts) == 0 {
		return nil
	}
	at := now()
	started := make([]journal.Payload, len(attempts))
	var conditions journal.Append
	for i, a := range attempts {
		s := a.Started()
		s.Deadline = at.Add(a.Contract.Timeout)
		if started[i] = s; a.Tallied && w.kernel.Child != nil {
			conditions.Tallied = new(w.tallied)
		}
	}
	cause := w.last()
	tallies := w.controls.Totals && w.kernel.Child != nil // its run's other tasks count only what is stored
	if tallies || slices.ContainsFunc(attempts, func(a kernel.Attempt) bool { return a.Contract.Effect != tool.Read }) {
		if ok, err := w.commitWith(conditions, nil, started...); !ok {
			return err
		}
		if time.Since(at) > stale {
			if err := w.catchUp(); err != nil {
				return err
			}
		}
	} else {
		for _, s := range started {
			w.note(cause, s)
		}
	}
	for i, a := range attempts {
		w.held, slots[i] = slots[i], nil
		w.launchTool(a, cause+int64(i)+1, at.Add(a.Contract.Timeout))
	}
	return nil
}

// admit returns the attempts before the first whose tool has no room, and their
// slots. For that one it queues, or delays the task.
func (w *worker) admit(attempts []kernel.Attempt) (_ []kernel.Attempt, slots []*scheduler.Ticket, queued bool) {
	for i, a := range attempts {
		slot, ok := w.slot(toolResource(a))
		if !ok {
			return attempts[:i], slots, true
		}
		if slots = append(slots, slot); a.Contract.Rate.Calls == 0 {
			continue
		}
		if n, until := w.scheduler.Admit(w.id, toolResource(a)); n < 0 {
			w.delay(until, "waits for "+a.Name+", which is at its rate or keeps failing")
			return attempts[:i], slots, false
		}
	}
	return attempts, slots, false
}

func toolResource(a kernel.Attempt) scheduler.Resource {
	return scheduler.Resource{Key: "tool " + a.Name, Rate: a.Contract.Rate, Slots: a.Contract.Concurrency}
}

func (w *worker) delay(until time.Time, reason string) {
	w.note(w.last(), journal.TaskDelayed{Reason: reason, Until: until.UTC().Round(0)})
}

func (w *worker) call(a kernel.Attempt) tool.Call {
	call := tool.Call{Task: w.id, Tenant: w.kernel.Tenant, Key: cmp.Or(w.key, w.id) + "-" + a.ID, Args: a.Args}
	who := identity.Claims{
		Agent: w.program.Name, Definition: w.task.Definition, Tenant: call.Tenant, Caller: w.kernel.Caller, Run: w.run, Task: w.id, Tool: a.Name, Key: call.Key,
	}
	call.Token = func() (string, error) {
		signer, err := w.Signer()
		if err != nil {
			return "", err
		}
		claims := who
		claims.Args = identity.Digest(a.Args)
		return signer.Sign(claims)
	}
	if w.stage != nil {
		call.Stage = &w.stage.Stage
	}
	noted := slices.Clip(w.blobs)
	for _, x := range a.Trail {
		call.Trail = append(call.Trail, tool.Exchange{Inner: x.Inner, Failed: x.Failed, Output: func() (string, error) {
			if x.Blob == "" {
				return x.Output, nil
			}
			data, err := w.readBlob(noted, x.Blob)
			return string(data), err
		}})
	}
	return call
}

func (w *worker) launchTool(a kernel.Attempt, cause int64, deadline time.Time) {
	t, call, stage := w.binding.Tools[a.Name], w.call(a), w.stage
	var learnt *journal.Memory
	if a.Stub != nil {
		t = stubbed(*a.Stub)
	} else if a.Contract.Native {
		t, learnt = w.native(a)
	}
	// The rest of a long result is as little to be trusted as any that the task has read.
	untrusted := a.Contract.Untrusted || a.Contract.Native && learnt == nil && w.kernel.Untrusted
	w.launch(&flight{cause: cause, precious: a.Contract.Effect == tool.Critical}, deadline, func(ctx context.Context) record {
		began := time.Now()
		var result tool.Result
		err := protect(func() (err error) {
			if a.Number > 1 && t.Stop != nil {
				t.Stop(ctx, call)
			}
			if !time.Now().Before(deadline) { // by now a probe's "no" may have counted
				<-ctx.Done() // its timer may be a little behind
				return ctx.Err()
			}
			result, err = t.Run(ctx, call)
			return err
		})
		if err != nil && ctx.Err() != nil {
			err = errors.Join(ctx.Err(), errCutShort)
		}
		event, blobs := w.outcome(a, result, err)
		if f, ok := event.(journal.ToolFinished); ok {
			if f.Memory, f.Untrusted = learnt, untrusted; untrusted {
				f.Suspect = paging.Suspect(f.Output)
			}
			event = f
		}
		return w.conclude(a, stage, event, blobs, time.Since(began))
	}, func(err error, returned <-chan struct{}) record {
		event, blobs := w.outcome(a, tool.Result{}, errors.Join(err, errCutShort))
		concluded := w.conclude(a, nil, event, blobs, grace)
		return func(cause int64) error {
			if w.strays == nil {
				w.strays = map[string]<-chan struct{}{}
			}
			w.strays[a.ID] = returned
			return concluded(cause)
		}
	})
}

func stubbed(s journal.Stub) tool.Tool {
	return tool.Tool{Run: func(context.Context, tool.Call) (tool.Result, error) {
		if s.Failed {
			return tool.Result{}, errors.New(s.Output)
		}
		return tool.Result{Text: s.Output}, nil
	}}
}

// errCutShort marks a call that ended because its own context did.
var errCutShort = errors.New("cut short")

// conclude prepares the event that ends an attempt, with what it did to a stage.
func (w *worker) conclude(a kernel.Attempt, stage *workspace.Stage, event journal.Payload, blobs []journal.Blob, took time.Duration) record {
	sound := !a.Writes
	if f, ok := event.(journal.ToolFinished); ok && a.Writes && stage != nil && a.Name != journal.CheckTool {
		var more []journal.Blob
		more, sound = w.snapshot(stage, a, &f)
		event, blobs = f, append(blobs, more...)
	}
	return func(cause int64) error {
		w.note(cause, event)
		w.blobs = append(w.blobs, blobs...)
		if !sound {
			w.stage = nil
		}
		if took >= worthSaving {
			w.due = time.Time{}
		}
		if a.Contract.Effect == tool.Critical {
			return w.flush() // until then, a crash leaves the call in doubt
		}
		return nil
	}
}

// outcome returns the event for how an attempt ended. A critical call that did
// not end by its own account is in doubt, whatever cut it short.
func (w *worker) outcome(a kernel.Attempt, result tool.Result, err error) (journal.Payload, []journal.Blob) {
	_, panicked := errors.AsType[panicError](err)
	cut := errors.Is(err, errCutShort)
	switch {
	case cut && errors.Is(err, context.Canceled):
		return journal.ToolInterrupted{Call: a.ID, Tool: a.Name, Reason: "it was stopped"}, nil
	case a.Contract.Rate.Calls == 0:
	case err != nil:
		w.scheduler.Failed(w.id, toolResource(a), 0)
	default:
		w.scheduler.Succeeded(toolResource(a))
	}
	if cut {
		err = fmt.Errorf("it timed out after %s", a.Contract.Timeout)
	}
	if err == nil && result.Inner != nil {
		var yielded journal.Payload
		if yielded, err = w.program.Inner(a, *result.Inner); err == nil {
			return yielded, nil
		}
	}
	switch {
	case a.Contract.Effect == tool.Critical && (cut || panicked || errors.Is(err, tool.ErrInDoubt)):
		return journal.ToolInterrupted{Call: a.ID, Tool: a.Name, Reason: w.reason(withheld(a, err.Error())), Failed: true}, nil
	case err != nil:
		return w.finished(a, journal.Errored, tool.Result{Text: withheld(a, strings.TrimSuffix(fmt.Sprintf("%v\n%s", err, result.Text), "\n"))})
	}
	return w.finished(a, journal.OK, narrowed(a, result))
}
