// Package workspace keeps a task's file changes private, and lands them all or none.
package workspace

import (
	"context"
	"errors"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

type Blobs func(hash string) ([]byte, error)
type Workspace struct {
	Dir, Home string
	Share     []string
}
type Stage struct{ tool.Stage }
type Snapshot struct {
	Edits   []journal.Edit
	Blobs   []journal.Blob
	Refused []string
}
type Conflict struct{ Paths []string }

var todo = errors.ErrUnsupported

func (c *Conflict) Error() string { return "conflict" }
func (w Workspace) Open(ctx context.Context, task, tenant string, edits []journal.Edit, blobs Blobs) (*Stage, error) {
	return nil, todo
}
func (w Workspace) Release(task string) error { return todo }
func (s *Stage) Snapshot(ctx context.Context, allowed func(path string) bool) (Snapshot, error) {
	return Snapshot{}, todo
}
func (s *Stage) Restore(ctx context.Context, edits []journal.Edit) error   { return todo }
func (s *Stage) Refresh(ctx context.Context, yield bool) (Snapshot, error) { return Snapshot{}, todo }
func (w Workspace) Land(ctx context.Context, edits []journal.Edit, blobs Blobs, record func([]journal.Edit, []journal.Blob) error) error {
	return todo
}
func (w Workspace) Finish(ctx context.Context, edits []journal.Edit, blobs Blobs) error { return todo }
func (w Workspace) Branch(ctx context.Context, branch, id, message string, edits []journal.Edit, blobs Blobs) (string, error) {
	return "", todo
}
func (w Workspace) CheckBranch(ctx context.Context, branch string) error { return todo }
func Diff(edits []journal.Edit, blobs Blobs) (string, error)             { return "", todo }
