package acp

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// A telling is how much the editor has been told of one run.
type telling struct {
	*session
	run, workspace   string
	workflow         bool
	pos              int64
	ended, cancelled bool

	// shown is what the editor has of the reply in progress, and streamed how much of it this attempt has come to.
	shown    strings.Builder
	streamed int
	parted   string // goes before the next text, since editors join all that they get
	// calls holds the open ones, and whether a model made each.
	calls   map[sdk.ToolCallId]bool
	changes map[string]journal.Changes // by task
}

func (s *session) tell(run agentos.Status) *telling {
	t := &telling{session: s, run: run.ID, workspace: s.dir, workflow: run.Workflow, calls: map[sdk.ToolCallId]bool{}, changes: map[string]journal.Changes{}}
	if run.Origin != "" {
		t.workspace = filepath.Dir(run.Origin)
	}
	return t
}

// follow tells the editor of the events that it has not heard of. A replay has what the user said, too.
func (t *telling) follow(ctx context.Context, until api.Until, replay bool) error {
	t.streamed = 0
	for e, err := range api.Events.All(ctx, t.client, api.Tail{Watch: api.Watch{ID: t.run, Until: until}, After: t.pos}) {
		if err != nil {
			return err
		}
		if t.pos = max(t.pos, e.Pos); e.Task == t.run {
			t.converse(e.Data, replay)
		} else if replied, ok := e.Data.(journal.ModelReplied); ok && replied.Message.Text != "" {
			t.send(sdk.UpdateAgentThoughtText(e.Agent + ": " + replied.Message.Text + "\n\n"))
		}
		t.work(e.Task, e.Data)
	}
	return nil
}

func (t *telling) send(u sdk.SessionUpdate) {
	_ = t.conn.SessionUpdate(t.life, sdk.SessionNotification{SessionId: t.id, Update: u}) // an editor that has gone ends the input too
}

func (t *telling) say(text string) {
	if text != "" {
		t.send(sdk.UpdateAgentMessageText(t.parted + text))
		t.parted = ""
	}
}

// remark says something that is not the model's.
func (t *telling) remark(text string) {
	if t.shown.Len() > 0 {
		t.parted = "\n\n"
	}
	t.say(text)
	t.parted = "\n\n"
}

// converse shows what the root task hears and says.
func (t *telling) converse(p journal.Payload, replay bool) {
	heard := func(text string) {
		if replay && text != "" {
			t.send(sdk.UpdateUserMessageText(text))
			t.parted = ""
		}
	}
	switch p := p.(type) {
	case journal.TaskCreated:
		heard(p.Input)
	case journal.MessageReceived:
		heard(p.Text)
	case journal.ApprovalAnswered:
		heard(p.Message)
	case journal.ModelRequested:
		t.streamed = 0
	case journal.ModelDelta:
		if p.Reasoning {
			t.send(sdk.UpdateAgentThoughtText(p.Text))
		} else {
			t.stream(p.Text, false)
		}
	case journal.ModelReplied:
		t.streamed = 0
		if t.stream(p.Message.Text, true); p.Message.Text != "" && p.Stop == "" {
			t.parted = "\n\n"
		}
		t.shown.Reset()
	case journal.TaskEnded:
		if t.ended, t.cancelled = true, p.State == journal.Cancelled; p.State == journal.Failed {
			t.remark("The run has failed: " + p.Reason)
		} else if t.workflow && !t.cancelled {
			t.say(agentos.Status{Task: journal.Task{Output: p.Output}}.Text())
		}
	}
}

// stream shows the next piece of an attempt, unless an earlier attempt has. The protocol
// cannot take text back, so where the two differ it says that the first is void.
func (t *telling) stream(piece string, last bool) {
	before, ahead := t.shown.String()[:t.streamed], t.shown.String()[t.streamed:]
	t.streamed += len(piece)
	fresh, agrees := strings.CutPrefix(piece, ahead)
	if !agrees && !last && strings.HasPrefix(ahead, piece) {
		return
	} else if !agrees {
		t.remark("[The reply above was cut off, and does not count.]")
		t.shown.Reset()
		fresh = before + piece
	}
	t.shown.WriteString(fresh)
	t.say(fresh)
}

// work shows any task's calls.
func (t *telling) work(task string, p journal.Payload) {
	changes := t.changes[task]
	before := changes.Snapshot
	changes.Apply(p)
	t.changes[task] = changes
	switch p := p.(type) {
	case journal.ModelReplied:
		for _, c := range p.Message.Calls {
			t.announce(callID(task, c.ID), heading(c.Name, c.Args), c.Name, c.Args)
			t.calls[callID(task, c.ID)] = true
		}
	case journal.ToolYielded:
		t.announce(callID(task, p.Inner.ID), heading(p.Inner.Name, p.Inner.Args), p.Inner.Name, p.Inner.Args)
	case journal.ToolStarted:
		t.announce(callID(task, p.Call), p.Tool, p.Tool, nil)
		t.send(sdk.UpdateToolCall(callID(task, p.Call), sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	case journal.ToolFinished:
		t.announce(callID(task, p.Call), p.Tool, p.Tool, nil)
		t.finish(callID(task, p.Call), p.Outcome == journal.OK, append(t.diffs(before, changes.Snapshot), note(p.Output))...)
	case journal.ApprovalAnswered:
		if p.Role == "" {
			t.finish(callID(task, p.Request), p.Verdict == journal.Approve, note(string(p.Verdict)))
		}
	}
}

func callID(task, call string) sdk.ToolCallId { return sdk.ToolCallId(task + "/" + call) }

func note(text string) sdk.ToolCallContent { return sdk.ToolContent(sdk.TextBlock(text)) }

var kinds = map[string]sdk.ToolKind{
	"read_file": sdk.ToolKindRead, "read_output": sdk.ToolKindRead, "list_files": sdk.ToolKindSearch, "search_files": sdk.ToolKindSearch, "recall": sdk.ToolKindSearch,
	"write_file": sdk.ToolKindEdit, "edit_file": sdk.ToolKindEdit, "fetch_url": sdk.ToolKindFetch,
	"shell": sdk.ToolKindExecute, "run_code": sdk.ToolKindExecute, journal.CheckTool: sdk.ToolKindExecute,
}

// heading names a call by its tool and what it acts on.
func heading(tool string, args jsontext.Value) string {
	var on struct{ Command, Pattern, Path, URL, Title string }
	_ = json.Unmarshal(args, &on, json.MatchCaseInsensitiveNames(true)) // the tool's name will do
	return view.Line(tool+" "+cmp.Or(on.Command, on.Pattern, on.Path, on.URL, on.Title), 200)
}

// announce opens a call, unless it is open.
func (t *telling) announce(id sdk.ToolCallId, title, tool string, args jsontext.Value) {
	if _, open := t.calls[id]; !open {
		u := sdk.StartToolCall(id, title, sdk.WithStartKind(cmp.Or(kinds[tool], sdk.ToolKindOther)), sdk.WithStartStatus(sdk.ToolCallStatusPending))
		t.calls[id], u.ToolCall.RawInput = false, []byte(args)
		t.send(u)
	}
}

// finish closes a call, if it is open.
func (t *telling) finish(id sdk.ToolCallId, ok bool, content ...sdk.ToolCallContent) {
	status := sdk.ToolCallStatusFailed
	if ok {
		status = sdk.ToolCallStatusCompleted
	}
	if _, open := t.calls[id]; open {
		delete(t.calls, id)
		t.send(sdk.UpdateToolCall(id, sdk.WithUpdateStatus(status), sdk.WithUpdateContent(content)))
	}
}
