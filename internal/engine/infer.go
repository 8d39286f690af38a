package engine

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/stream"
)

// infer starts a model call. So that the ledger misses no call, the request is on
// disk first, unless the model answers so fast that the sync would be most of the step.
func (w *worker) infer(c kernel.Infer) error {
	if !w.staged() {
		return nil
	}
	p, err := w.seize(c.Model)
	if err != nil && !errors.Is(err, errQueued) {
		w.note(w.last(), journal.ModelFailed{Model: c.Model, Kind: model.NotFound, Error: w.clean(err.Error()), Then: journal.GiveUp})
	}
	if p == nil {
		return w.idle(err)
	}
	defer func() { w.held.Release() }() // unless a flight has taken it over
	if room, crowded := w.crowded(c, p); crowded {
		return w.swap(p, room)
	}
	info := p.Info()
	requested := journal.ModelRequested{Step: c.Step, Model: info.Name, Heard: c.Heard, Seed: info.Seed}
	maxOutput, ok, err := w.request(info, requested, func() int { return w.input(c, info) }, p.instant && time.Now().Before(w.due))
	if !ok {
		return err
	}
	conversation, history, err := w.converse(p, maxOutput)
	if err != nil {
		return err
	}
	// The request is the last event that the kernel has seen.
	live := w.Stream.Publish(stream.Call{Run: w.run, Task: w.id, Time: w.kernel.Purse.Last.UnixMicro(), Seq: w.last(), Pos: w.pos})

	interrupted := func(spend journal.Spend) record {
		return func(cause int64) error {
			p.conversation = nil
			w.note(cause, journal.ModelInterrupted{Spend: spend})
			return nil
		}
	}
	w.launch(&flight{cause: w.last()}, time.Time{}, func(ctx context.Context) record {
		defer live.End()
		began := time.Now()
		reply, spend, err := ask(ctx, info, func(ctx context.Context) (model.Reply, error) { return conversation.Next(ctx, history, live.Write) })
		took := time.Since(began)
		if err != nil && ctx.Err() != nil {
			return interrupted(*spend)
		}
		return func(cause int64) error {
			p.instant = took < linger
			w.note(cause, w.ending(c, p, reply, spend, err))
			return nil
		}
	}, func(error, <-chan struct{}) record { return interrupted(journal.Price(info, model.Reply{})) })
	return nil
}

// input returns the most tokens that a step's request should come to: what its model
// counted last time, and a ceiling on all that it has not counted.
func (w *worker) input(c kernel.Infer, info model.Info) int {
	k := w.kernel
	w.renew()
	last, estimated := k.Counted, ceiling(w.talk.promptTokens+k.Size+c.Waiting)+preamble
	measured := last.Tokens + ceiling(k.Size-last.Size+c.Waiting)
	switch {
	case last.Model == "" || last.Edition != k.Edition:
		return estimated
	case last.Model != info.Name:
		return max(estimated, measured)
	}
	return measured
}

// preamble is what a provider may add to a prompt of its own accord, as some do to explain tools.
const preamble = 512

// ask makes a model call, and returns its record unless it is known to have cost nothing:
// the provider refused it, or never got it.
func ask(ctx context.Context, info model.Info, call func(context.Context) (model.Reply, error)) (reply model.Reply, _ *journal.Spend, err error) {
	var sent atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent.Store(true) }})
	err = protect(func() (err error) { reply, err = call(traced); return err })
	status := 0
	if failure, ok := errors.AsType[*model.Error](err); ok {
		status = failure.Status
	}
	if err == nil || ctx.Err() != nil || reply.Usage != nil || status == http.StatusOK || status == 0 && sent.Load() {
		return reply, new(journal.Price(info, reply)), err
	}
	return reply, nil, err
}

// ending returns the event that ends a model call.
func (w *worker) ending(c kernel.Infer, p *partner, reply model.Reply, spend *journal.Spend, err error) journal.Payload {
	failure, classified := errors.AsType[*model.Error](err)
	if err == nil {
		var message model.Message
		if message, failure = w.kernel.Accept(w.program, reply); failure == nil {
			w.answered(p)
			return journal.ModelReplied{Message: message, Stop: reply.Stop, Spend: *spend, Warnings: reply.Warnings}
		}
	} else if !classified {
		failure = &model.Error{Kind: model.Unavailable, Message: err.Error()}
	}
	failed := journal.ModelFailed{Model: p.Info().Name, Kind: failure.Kind, Error: w.clean(failure.Error()), Spend: spend}
	if failure.Kind == model.Overflow && w.kernel.CanShed() {
		w.answered(p)
		failed.Then, failed.Room = journal.MakeRoom, (w.kernel.Size+max(w.kernel.Extra, w.talk.promptTokens))*2/3
		return failed
	}
	failed.Then, failed.Backoff = w.recourse(c, p, failure)
	return failed
}
