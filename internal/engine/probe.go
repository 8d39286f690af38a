package engine

import (
	"context"
	"time"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
)

// probe asks a tool whether an interrupted attempt took effect. A "no" counts
// only if the attempt could not still have been running when the probe began.
func (w *worker) probe(p kernel.Probe) {
	w.note(w.last(), journal.ToolProbing{Call: p.ID, Tool: p.Name})
	// The evidence may be in the stage, so that must be as the attempt left it.
	stage, lost := w.inspect()
	t, call, stray := w.binding.Tools[p.Name], w.call(p.Attempt), w.strays[p.ID]
	if stage != nil {
		call.Stage = &stage.Stage
	}
	found := func(finding journal.Finding, detail string) record {
		return func(cause int64) error {
			probed := journal.ToolProbed{Call: p.ID, Tool: p.Name, Finding: finding, Detail: w.reason(detail)}
			if stage != nil && (finding == journal.Happened || finding == journal.Unknown) {
				var kept journal.ToolFinished
				blobs, _ := w.snapshot(stage, p.Attempt, &kept)
				w.blobs, probed.Stage = append(w.blobs, blobs...), kept.Stage
			}
			w.note(cause, probed)
			return w.flush() // before the stage is put back
		}
	}
	w.launch(&flight{cause: w.last(), precious: true}, time.Now().Add(p.Contract.Timeout+2*grace), func(ctx context.Context) record {
		var over, happened bool
		lingers := stray != nil && !isClosed(stray)
		err := protect(func() (err error) {
			near, late := w.near(p.ID), time.Now().After(p.Deadline)
			if over = (t.Stop == nil || t.Stop(ctx, call)) && near || late; late && !near {
				time.Sleep(time.Until(p.Deadline.Add(grace))) // for its machine to end it, whose clock may differ
			}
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
		case lost != nil:
			return found(journal.Unknown, "its probe cannot tell: "+lost.Error())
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
