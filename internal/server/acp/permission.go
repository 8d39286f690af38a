package acp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

var (
	errDismissed = errors.New("the editor has cancelled the request")
	errSettled   = errors.New("the request was settled elsewhere")
)

// A choice is one way to answer a request. None lasts: a standing permission is the policy's to give.
type choice struct {
	id       sdk.PermissionOptionId
	name     string
	decision agentos.Decision
}

func choices(r journal.Request, ownModel bool) []choice {
	allow := choice{"allow", "Allow", agentos.Decision{Verdict: agentos.Approve}}
	reject := choice{"reject", "Reject, and end the run", agentos.Decision{Verdict: agentos.Reject}}
	switch {
	case r.Kind == journal.InDoubt:
		return []choice{
			{"retry", "It did not happen: run it again", agentos.Decision{Verdict: agentos.Approve, Retry: true}},
			{"happened", "It happened: go on", agentos.Decision{Verdict: agentos.Approve, Happened: true}}, reject,
		}
	case r.Kind == journal.Permission && ownModel:
		return []choice{allow, {"decline", "Decline", agentos.Decision{Verdict: agentos.Revise, Message: "Do not do this."}}, reject}
	case r.Kind == journal.Stuck:
		allow.name = "Try again"
	}
	return []choice{allow, reject}
}

// ask puts a request to the editor, and returns once anyone has answered it.
func (t *telling) ask(ctx context.Context, r journal.Request) error {
	task := view.TaskOf(r.ID)
	id, content := callID(task, cmp.Or(r.Call, r.ID)), []sdk.ToolCallContent{note(r.Reason)}
	title, _, _ := strings.Cut(r.Reason, "\n")
	if r.Call != "" {
		title = heading(r.Tool, r.Args)
	} else if r.Kind == journal.Commit {
		content = append(content, t.diffs(journal.Snapshot{}, t.changes[task].Snapshot)...)
	}
	t.announce(id, title, r.Tool, r.Args)
	question := sdk.RequestPermissionRequest{SessionId: t.id, ToolCall: sdk.ToolCallUpdate{ToolCallId: id, Title: sdk.PatchSet(title), Content: sdk.PatchSet(content)}}
	offered := choices(r, t.calls[id])
	for _, c := range offered {
		kind := sdk.PermissionOptionKindRejectOnce
		if c.decision.Verdict == agentos.Approve {
			kind = sdk.PermissionOptionKindAllowOnce
		}
		question.Options = append(question.Options, sdk.PermissionOption{OptionId: c.id, Name: c.name, Kind: kind})
	}

	open, settle := context.WithCancelCause(ctx)
	defer settle(nil)
	go t.watch(open, r.ID, t.pos, settle)
	answer, err := t.conn.RequestPermission(open, question)
	switch {
	case errors.Is(context.Cause(open), errSettled):
		return nil
	case err != nil:
		return err
	case answer.Outcome.Selected == nil:
		return errDismissed
	}
	i := slices.IndexFunc(offered, func(c choice) bool { return c.id == answer.Outcome.Selected.OptionId })
	if i < 0 {
		return api.Invalid("the option %.100q was not offered, so request %s is still open", answer.Outcome.Selected.OptionId, r.ID)
	}
	_, err = api.Decide.Call(ctx, t.client, api.Verdict{ID: t.run, Approval: r.ID, Decision: offered[i].decision})
	if errors.Is(err, agentos.ErrInvalid) {
		if now, _ := api.Run.Call(ctx, t.client, api.Watch{ID: t.run}); now.ID != "" && len(now.Requests.Without(r.ID)) == len(now.Requests) {
			return nil // someone else came first
		}
	}
	return err
}

// watch calls settle if a request is answered elsewhere, expires or goes with its run.
func (t *telling) watch(ctx context.Context, request string, after int64, settle context.CancelCauseFunc) {
	for e, err := range api.Events.All(ctx, t.client, api.Tail{Watch: api.Watch{ID: t.run}, After: after}) {
		if err != nil {
			return // the dialog stays, and a late answer to it changes nothing
		}
		answered, _ := e.Data.(journal.ApprovalAnswered)
		expired, _ := e.Data.(journal.ApprovalExpired)
		_, cancelled := e.Data.(journal.CancelRequested)
		if _, ended := e.Data.(journal.TaskEnded); answered.Request == request || expired.Request == request || (ended || cancelled) && e.Task == t.run {
			settle(errSettled)
			return
		}
	}
}
