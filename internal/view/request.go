package view

import (
	"github.com/go-json-experiment/json"
	"slices"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// SignOff returns the text that a request asks a person to sign off, if that is all it asks.
func SignOff(r journal.Request) (string, bool) {
	var args struct {
		Text string `json:"text"`
	}
	ok := r.Kind == journal.Permission && r.Tool == tool.SignOff().Name && json.Unmarshal(r.Args, &args, json.RejectUnknownMembers(true)) == nil
	return args.Text, ok
}

// ForPerson reports whether a request waits for one, and not for another system.
func ForPerson(r journal.Request) bool { return r.Kind != journal.Callback && r.Kind != journal.Result }

// TaskOf returns the part of an id that names a task. The id may be a request's, and as a person typed it.
func TaskOf(id string) string {
	task, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(id)), "-")
	return task
}

// Child returns the child that an id names, whole or in part, or else the run itself and false.
func Child(run agentos.Status, id string) (agentos.Status, bool) {
	id = TaskOf(id)
	if i := slices.IndexFunc(run.Children, func(c agentos.Status) bool { return strings.Contains(c.ID, id) }); i >= 0 {
		return run.Children[i], true
	}
	return run, false
}
