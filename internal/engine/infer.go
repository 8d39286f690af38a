package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// The wait before a retry doubles from firstBackoff up to maxBackoff, less up to half as jitter.
const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
)

// infer starts a model call. So that the ledger misses no call, the request is on
// disk first, unless the model answers so fast that the sync would be most of the step.
func (w *worker) infer(c kernel.Infer) error {
	if err := w.open(c.Model); err != nil {
		w.note(w.last(), journal.ModelFailed{Model: c.Model, Kind: model.NotFound, Error: w.clean(err.Error())})
		return nil
	}
	info := w.model.Info()
	requested := journal.ModelRequested{Step: c.Step, Model: info.Name, Heard: c.Heard}
	if w.instant && time.Now().Before(w.due) {
		w.note(w.last(), requested)
	} else if ok, err := w.commit(requested); !ok {
		return err
	}
	conversation, history := w.conversation, w.kernel.History
	stream := w.bus.stream(journal.Event{Seq: w.last(), Task: w.id, Run: w.run, Agent: w.program.Name})

	interrupted := func(spend journal.Spend) record {
		return func(cause int64) error {
			w.conversation = nil
			w.note(cause, journal.ModelInterrupted{Spend: spend})
			return nil
		}
	}
	w.launch(&flight{cause: w.last()}, time.Time{}, func(ctx context.Context) record {
		began := time.Now()
		var reply model.Reply
		err := protect(func() (err error) { reply, err = conversation.Next(ctx, history, stream); return err })
		spend, took := price(info, reply.Usage), time.Since(began)
		if err != nil && ctx.Err() != nil {
			return interrupted(spend)
		}
		return func(cause int64) error {
			w.instant = took < linger
			w.note(cause, w.judge(c, reply, spend, err))
			return nil
		}
	}, func(error, <-chan struct{}) record { return interrupted(price(info, nil)) })
	return nil
}

// open readies the conversation with a model, unless the worker already has it.
func (w *worker) open(name string) (err error) {
	if w.conversation != nil && w.modelName == name {
		return nil
	}
	if w.model, err = w.binding.Model(name); err != nil {
		return err
	}
	prompt := w.program.Prompt
	prompt.System, prompt.Tools = w.binding.Expand(prompt.System), slices.Clone(prompt.Tools)
	for i := range prompt.Tools {
		prompt.Tools[i].Description = w.binding.Expand(prompt.Tools[i].Description)
	}
	w.modelName, w.conversation = name, w.model.Open(prompt)
	return nil
}

func price(info model.Info, usage *model.Usage) journal.Spend {
	spend := journal.Spend{Model: info.Name, Usage: usage}
	if usage != nil && info.Price != nil {
		spend.USD = new(info.Price.Cost(*usage))
	}
	return spend
}

// judge returns the event that ends a model call.
func (w *worker) judge(c kernel.Infer, reply model.Reply, spend journal.Spend, err error) journal.Payload {
	failure, classified := errors.AsType[*model.Error](err)
	if err == nil {
		var message model.Message
		if message, failure = w.kernel.Accept(reply); failure == nil {
			return journal.ModelReplied{Message: message, Stop: reply.Stop, Spend: spend}
		}
	} else if !classified {
		failure = &model.Error{Kind: model.Unavailable, Message: err.Error()}
	}
	failed := journal.ModelFailed{Model: spend.Model, Kind: failure.Kind, Error: w.clean(failure.Error())}
	if err == nil || reply.Usage != nil || failure.Status == 200 {
		failed.Spend = &spend
	}
	if failure.Kind == model.Unavailable || failure.Kind == model.RateLimit {
		backoff := min(maxBackoff, firstBackoff<<min(c.Failures, 16))
		failed.Backoff = max(failure.RetryAfter, backoff-rand.N(backoff/2)).Round(time.Millisecond)
	}
	return failed
}

// clean makes outside text fit to record.
func (w *worker) clean(text string) string {
	return strings.ToValidUTF8(w.binding.Mask(text), "\uFFFD")
}
