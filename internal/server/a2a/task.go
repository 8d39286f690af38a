package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/journal"
)

func stateOf(run agentos.Status) a2a.TaskState {
	switch {
	case run.State == journal.Completed:
		return a2a.TaskStateCompleted
	case run.State == journal.Failed:
		return a2a.TaskStateFailed
	case run.State == journal.Cancelled:
		return a2a.TaskStateCanceled
	case run.NeedsPerson():
		return a2a.TaskStateInputRequired
	case run.Epoch == 0:
		return a2a.TaskStateSubmitted
	}
	return a2a.TaskStateWorking
}

// taskOf returns a run as a task, without its history.
func taskOf(run agentos.Status) *a2a.Task {
	t := &a2a.Task{ID: a2a.TaskID(run.ID), ContextID: cmp.Or(run.Topic, run.ID), Status: a2a.TaskStatus{State: stateOf(run), Timestamp: &run.Updated}}
	if run.State == journal.Completed {
		answer := a2a.NewDataPart(run.Output)
		if run.Output.Kind() == '"' || run.Output.Kind() == 'n' || len(run.Output) == 0 {
			answer = a2a.NewTextPart(run.Text())
		}
		t.Artifacts = []*a2a.Artifact{{ID: "answer", Name: "answer", Parts: a2a.ContentParts{answer}}}
		return t
	}
	t.Status.Message = remark(t, run.Pos, run.Reason)
	if t.Status.State == a2a.TaskStateInputRequired && len(run.Requests) > 0 {
		if len(run.Requests) == 1 && run.Requests[0].Kind == journal.Question {
			t.Status.Message = remark(t, run.Pos, run.Requests[0].Reason)
		}
		open, _ := json.Marshal(map[string]journal.Requests{"approvals": run.Requests}, journal.JSON) // they were read from JSON
		t.Status.Message.Parts = append(t.Status.Message.Parts, a2a.NewDataPart(jsontext.Value(open)))
	}
	return t
}

func remark(t *a2a.Task, pos int64, text string) *a2a.Message {
	return &a2a.Message{ID: fmt.Sprint(t.ID, "@", pos), TaskID: t.ID, ContextID: t.ContextID, Role: a2a.MessageRoleAgent, Parts: a2a.ContentParts{a2a.NewTextPart(text)}}
}

// key keeps the ids of one agent's messages apart from another's, and from the keys of other callers.
func (a agent) key(message string) string { return "a2a/" + a.name + "/" + message }

var errHistory = a2a.NewError(a2a.ErrInvalidParams, "historyLength cannot be negative")

// task is taskOf with a history, which is the message that began it, unless none is wanted.
func (a agent) task(ctx context.Context, run agentos.Status, history *int) (*a2a.Task, error) {
	t := taskOf(run)
	if history != nil && *history < 0 {
		return nil, errHistory
	} else if history != nil && *history == 0 {
		return t, nil
	}
	first, err := api.Op[api.Tail, journal.Event]{Stream: api.Events}.Call(ctx, a.Client, api.Tail{Watch: api.Watch{ID: run.ID, Until: api.Now}})
	if created, ok := first.Data.(journal.TaskCreated); ok {
		m := remark(t, first.Pos, created.Input)
		m.ID, m.Role = cmp.Or(strings.TrimPrefix(run.Key, a.key("")), m.ID), a2a.MessageRoleUser
		t.History = []*a2a.Message{m}
	}
	return t, translate(err)
}

// find returns one of this agent's runs by its whole id, to an actor with some access.
func (a agent) find(ctx context.Context, id a2a.TaskID, needs api.Access) (agentos.Status, error) {
	if err := needs.Check(ctx, "do this to a task"); err != nil {
		return agentos.Status{}, translate(err)
	} else if id == "" {
		return agentos.Status{}, invalid("the task's id is missing")
	}
	run, err := api.Run.Call(ctx, a.Client, api.Watch{ID: string(id)})
	if errors.Is(err, agentos.ErrInvalid) || err == nil && (run.ID != string(id) || run.Name != a.name) {
		return agentos.Status{}, a2a.NewError(a2a.ErrTaskNotFound, fmt.Sprintf("%.100s has no task %.100q", a.name, id))
	}
	return run, translate(err)
}

func (a agent) GetTask(ctx context.Context, in *a2a.GetTaskRequest) (*a2a.Task, error) {
	run, err := a.find(ctx, in.ID, api.View)
	if err != nil {
		return nil, err
	}
	return a.task(ctx, run, in.HistoryLength)
}

// windDown is how long a cancellation waits to see its task end.
const windDown = 10 * time.Second

func (a agent) CancelTask(ctx context.Context, in *a2a.CancelTaskRequest) (*a2a.Task, error) {
	run, err := a.find(ctx, in.ID, api.Operate)
	if err != nil {
		return nil, err
	}
	if run, err = api.Cancel.Call(ctx, a.Client, api.ID{ID: run.ID}); errors.Is(err, journal.ErrEnded) {
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, err.Error())
	} else if err != nil {
		return nil, translate(err)
	}
	ctx, cancel := context.WithTimeout(ctx, windDown)
	defer cancel()
	if ended, err := api.Run.Call(ctx, a.Client, api.Watch{ID: run.ID, Until: api.Ended}); err == nil {
		run = ended
	}
	return taskOf(run), nil
}

// The protocol sets these sizes of a page.
const usualPage, maxPage = 50, 100

// candidates holds the states of the runs that may be in a state of the protocol.
var candidates = map[a2a.TaskState][]journal.State{
	a2a.TaskStateCompleted:     {journal.Completed},
	a2a.TaskStateFailed:        {journal.Failed},
	a2a.TaskStateCanceled:      {journal.Cancelled},
	a2a.TaskStateInputRequired: {journal.Blocked, journal.Escalated},
	a2a.TaskStateSubmitted:     {journal.Ready},
	a2a.TaskStateWorking:       journal.Unfinished,
}

func (a agent) ListTasks(ctx context.Context, in *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	out := &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: cmp.Or(in.PageSize, usualPage)}
	if in.PageSize < 0 || in.PageSize > maxPage {
		return nil, invalid("pageSize is from 1 to %d", maxPage)
	}
	sifted := in.Status != "" || in.StatusTimestampAfter != nil // here, so the journal cannot count them
	search := func(cursor string, limit int, brief bool) (api.Page, error) {
		page, err := api.Runs.Call(ctx, a.Client, api.Search{
			Name: a.name, Topic: in.ContextID, States: candidates[in.Status], Cursor: cursor, Limit: limit, Brief: brief, Count: !sifted,
		})
		page.Runs = slices.DeleteFunc(page.Runs, func(run agentos.Status) bool {
			return in.Status != "" && stateOf(run) != in.Status || in.StatusTimestampAfter != nil && run.Updated.Before(*in.StatusTimestampAfter)
		})
		return page, translate(err)
	}
	page, err := search(in.PageToken, out.PageSize, !in.IncludeArtifacts)
	all := page
	if err == nil && sifted && (in.PageToken != "" || page.Next != "") {
		all, err = search("", api.MaxPage, true)
	}
	if err != nil {
		return nil, err
	}
	out.TotalSize, out.NextPageToken = max(page.Total, len(all.Runs)), page.Next
	for _, run := range page.Runs {
		t, err := a.task(ctx, run, cmp.Or(in.HistoryLength, new(0)))
		if err != nil {
			return nil, err
		}
		if out.Tasks = append(out.Tasks, t); !in.IncludeArtifacts {
			t.Artifacts = nil
		}
	}
	return out, nil
}
