package acp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/agentos/agentos/internal/version"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// waiting holds the programs that wait for permission, by task. It is not a Config's,
// since a task's tools are built anew when its config is read again.
var waiting sync.Map

// keep holds a program for the task's next call, and stops it if none comes in time.
func (p *program) keep(task string, idle time.Duration) {
	stored := make(chan struct{})
	p.idle = time.AfterFunc(idle, func() {
		<-stored
		if waiting.CompareAndDelete(task, p) {
			p.stop()
		}
	})
	waiting.Store(task, p)
	close(stored)
}

// take returns a task's program if that still waits on the request. Any other has fallen behind the task.
func take(task, asking string) *program {
	kept, ok := waiting.LoadAndDelete(task)
	if !ok {
		return nil
	}
	p := kept.(*program)
	if p.idle.Stop(); p.pending.Asking != asking || p.life.Err() != nil {
		p.stop()
		return nil
	}
	return p
}

// carryOut takes the program to its next request, or to the end of its turn. There it is
// stopped, so that nothing changes the stage during the check or once the task has ended.
func (c Config) carryOut(ctx context.Context, call tool.Call, v verb, o order) (r report, err error) {
	p := take(call.Task, o.Asking)
	if p == nil && o.Resume == nil {
		return report{Gone: true}, nil
	}
	grants := func(q *question) bool {
		return q.Digest == o.Digest && (q.verb() == v || o.Passed && q.verb().effect() != tool.Critical)
	}
	var granted bool
	if p != nil {
		granted, err = p.proceed(ctx, o.Prompt, grants(p.pending))
	} else if p, err = c.start(ctx, call); err == nil {
		err = p.begin(ctx, o)
	} else {
		return r, err
	}
	if err == nil {
		r, err = p.await(ctx)
	}
	if err == nil && r.Asks != nil && o.Resume != nil && !granted && grants(p.pending) {
		granted = p.pending.answer(true)
		r, err = p.await(ctx)
	}
	if err == nil && r.Asks != nil {
		p.keep(call.Task, c.Idle)
	} else if p.stop(); err != nil {
		err = p.explain(err)
	}
	if err != nil && granted && v.effect() == tool.Critical {
		err = fmt.Errorf("%w: %w", tool.ErrInDoubt, err)
	}
	r.Granted = granted
	return r, err
}

// proceed answers the pending request. Since a refusal carries no words, a prompt ends the turn and begins another.
func (p *program) proceed(ctx context.Context, prompt string, grant bool) (granted bool, err error) {
	if prompt == "" {
		return p.pending.answer(grant), nil
	}
	if err := p.conn.SendNotification(ctx, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: p.session}); err != nil {
		return false, err
	}
	for p.pending != nil && err == nil {
		p.pending.outcome <- sdk.NewRequestPermissionOutcomeCancelled()
		_, err = p.next(ctx)
	}
	if err == nil {
		p.prompt(ctx, prompt)
	}
	return false, err
}

// begin opens the session of a new process, and prompts it.
func (p *program) begin(ctx context.Context, o order) error {
	hello, err := sdk.SendRequest[sdk.InitializeResponse](p.conn, ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion:    sdk.ProtocolVersionNumber,
		ClientInfo:         &sdk.Implementation{Name: "agentos", Version: version.Current()},
		ClientCapabilities: sdk.ClientCapabilities{Fs: sdk.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true}},
	})
	if err != nil {
		return fmt.Errorf("initialize: %w", err)
	} else if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return fmt.Errorf("it speaks version %d of the protocol, and not %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	prompt := o.Prompt
	if o.Digest != "" {
		prompt = fmt.Sprintf("You were interrupted while you waited for permission for %q, with the input %s. It has not been done, "+
			"and is now approved. Do exactly that again, and go on with the task.", o.Title, o.Input)
	}
	p.session = sdk.SessionId(o.Resume.Session)
	load := sdk.LoadSessionRequest{SessionId: p.session, Cwd: p.dir, McpServers: []sdk.McpServer{}, Meta: hop(ctx)}
	if p.session == "" || !hello.AgentCapabilities.LoadSession || p.conn.SendRequestNoResult(ctx, sdk.AgentMethodSessionLoad, load) != nil {
		opened, err := sdk.SendRequest[sdk.NewSessionResponse](p.conn, ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: p.dir, McpServers: load.McpServers, Meta: load.Meta})
		if err != nil {
			return fmt.Errorf("open a session: %w", err)
		}
		p.session, prompt = opened.SessionId, paragraphs(o.Resume.Story, prompt)
	}
	p.prompt(ctx, prompt)
	return nil
}

func hop(ctx context.Context) (meta sdk.Meta) {
	_ = meta.Set(model.HopMeta, model.HopOf(ctx).Encode(time.Now())) // it is a string
	return meta
}

// An ending is how a turn ended.
type ending struct {
	sdk.PromptResponse
	err error
}

// prompt begins a turn, which may last for many calls.
func (p *program) prompt(ctx context.Context, text string) {
	p.heard.newTurn()
	turn := sdk.PromptRequest{SessionId: p.session, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}, Meta: hop(ctx)}
	go func() {
		response, err := sdk.SendRequest[sdk.PromptResponse](p.conn, p.life, sdk.AgentMethodSessionPrompt, turn)
		p.ended <- ending{response, err}
	}()
}

// next serves the program until it has a pending request, or its turn ends.
func (p *program) next(ctx context.Context) (ending, error) {
	for p.pending = nil; ; {
		select {
		case chore := <-p.chores:
			chore()
		case p.pending = <-p.questions:
			return ending{}, nil
		case end := <-p.ended:
			p.count(end.Usage)
			return end, nil
		case <-ctx.Done():
			return ending{}, ctx.Err()
		}
	}
}

func (p *program) await(ctx context.Context) (r report, _ error) {
	end, err := p.next(ctx)
	switch r.Session = string(p.session); {
	case err != nil || end.err != nil:
		return r, errors.Join(err, end.err)
	case p.pending != nil:
		r.Asks = &p.pending.request
		return r, nil
	case end.StopReason != sdk.StopReasonEndTurn:
		return r, fmt.Errorf("its turn stopped early: %.50s", end.StopReason)
	}
	r.Usage = p.usage
	return r, p.heard.conclude(&r)
}

// count adds a turn's tokens. Agents differ on whether the kinds overlap, which the total tells.
func (p *program) count(u *sdk.Usage) {
	if u == nil {
		return
	} else if p.usage == nil {
		p.usage = &model.Usage{}
	}
	of := func(n *int64) int64 {
		if n == nil {
			return 0
		}
		return max(0, *n)
	}
	input, output, cached, written := of(&u.InputTokens), of(&u.OutputTokens), of(u.CachedReadTokens), of(u.CachedWriteTokens)
	if u.TotalTokens >= input+output+cached+written {
		input += cached + written
	}
	p.usage.Input += input
	p.usage.Output += max(output, u.TotalTokens-input)
	p.usage.Cached += cached
	p.usage.CacheWrite += written
}
