package engine

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// infer starts a model call. So that the ledger misses no call, the request is on
// disk first, unless the model answers so fast that the sync would be most of the step.
func (w *worker) infer(c kernel.Infer) error {
	if !w.staged() {
		return nil
	}
	p, err := w.route(c.Model)
	if errors.Is(err, errQueued) {
		return w.wait(false)
	} else if err != nil {
		w.note(w.last(), journal.ModelFailed{Model: c.Model, Kind: model.NotFound, Error: w.clean(err.Error()), Then: journal.GiveUp})
	}
	if p == nil {
		w.leaveQueue()
		return nil
	}
	slot, ok := w.slot(p.resource)
	if !ok {
		return w.wait(false)
	}
	// A flight takes the slot over as it starts.
	w.held = slot
	defer func() { w.held.Release() }()
	if room, crowded := w.crowded(c, p); crowded {
		return w.swap(c, p, room)
	}
	info := p.Info()
	requested := journal.ModelRequested{Step: c.Step, Model: info.Name, Heard: c.Heard}
	if p.instant && time.Now().Before(w.due) {
		w.note(w.last(), requested)
	} else if ok, err := w.commit(requested); !ok {
		return err
	}
	conversation, history, err := w.converse(p)
	if err != nil {
		return err
	}
	stream := w.bus.stream(journal.Event{Seq: w.last(), Task: w.id, Run: w.run, Agent: w.program.Name})

	interrupted := func(spend journal.Spend) record {
		return func(cause int64) error {
			p.conversation = nil
			w.note(cause, journal.ModelInterrupted{Spend: spend})
			return nil
		}
	}
	w.launch(&flight{cause: w.last()}, time.Time{}, func(ctx context.Context) record {
		began := time.Now()
		var reply model.Reply
		err := protect(func() (err error) { reply, err = conversation.Next(ctx, history, stream); return err })
		spend, took := journal.Price(info, reply), time.Since(began)
		if err != nil && ctx.Err() != nil {
			return interrupted(spend)
		}
		return func(cause int64) error {
			p.instant = took < linger
			w.note(cause, w.judge(c, p, reply, spend, err))
			return nil
		}
	}, func(error, <-chan struct{}) record { return interrupted(journal.Price(info, model.Reply{})) })
	return nil
}

// spent returns the record of a call that ended by itself, unless its provider never began a reply.
func spent(info model.Info, reply model.Reply, err error) *journal.Spend {
	if failure, _ := errors.AsType[*model.Error](err); err == nil || reply.Usage != nil || failure != nil && failure.Status == http.StatusOK {
		return new(journal.Price(info, reply))
	}
	return nil
}

// judge returns the event that ends a model call.
func (w *worker) judge(c kernel.Infer, p *partner, reply model.Reply, spend journal.Spend, err error) journal.Payload {
	failure, classified := errors.AsType[*model.Error](err)
	if err == nil {
		var message model.Message
		if message, failure = w.kernel.Accept(w.program, reply); failure == nil {
			w.answered(p)
			return journal.ModelReplied{Message: message, Stop: reply.Stop, Spend: spend, Warnings: reply.Warnings}
		}
	} else if !classified {
		failure = &model.Error{Kind: model.Unavailable, Message: err.Error()}
	}
	failed := journal.ModelFailed{Model: spend.Model, Kind: failure.Kind, Error: w.clean(failure.Error()), Spend: spent(p.Info(), reply, err)}
	if failure.Kind == model.Overflow && w.kernel.CanShed() {
		w.answered(p)
		failed.Then, failed.Room = journal.MakeRoom, (w.kernel.Size+max(w.kernel.Extra, w.talk.promptTokens))*2/3
		return failed
	}
	failed.Then, failed.Backoff = w.recourse(c, p, failure)
	return failed
}
