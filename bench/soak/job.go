//go:build linux

package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/agentos/agentos/journal"
)

// A kind is a sort of job.
type kind string

const (
	agent    kind = "agent"    // reads, and makes a critical call with a probe and one without
	approval kind = "approval" // makes a critical call that waits for a person
	tree     kind = "tree"     // edits files, which wait for a person and land in the working tree
	branch   kind = "branch"   // edits files, which land on a branch
	workflow kind = "workflow" // two agents edit, a person signs off, a critical step runs and the edits land
)

var mix = []kind{agent, agent, agent, approval, approval, approval, approval, tree, tree, workflow, workflow, branch}

// files are what a job that edits writes, in its folder. That of every job for a branch is onBranch.
var files = []string{"a.txt", "b.txt", "deep/c.txt"}

const onBranch = "branch"

// A job is one run, and all that its client has been told of it.
type job struct {
	name, folder string
	kind         kind
	// refused is set if its client rejects what it asks.
	refused bool

	id       string
	answered map[string]bool
	seen     map[int64]string // the text of events, by position
}

// A newRun is the request that starts a job.
type newRun struct {
	Name   string            `json:"name"`
	Key    string            `json:"key"`
	Input  string            `json:"input,omitzero"`
	Branch string            `json:"branch,omitzero"`
	Vars   map[string]string `json:"vars,omitempty"`
}

func (j *job) request() newRun {
	var calls []call
	for _, tool := range j.critical() {
		calls = append(calls, call{tool, fmt.Sprintf(`{"id":%q}`, j.effect(tool))})
	}
	var writes []call
	for _, name := range files {
		writes = append(writes, call{"write_file", fmt.Sprintf(`{"path":%q,"content":%q}`, path.Join(j.folder, name), j.text())})
	}
	switch j.kind {
	case tree:
		return newRun{Name: "coder", Key: j.name, Input: prompt(writes...)}
	case branch:
		return newRun{Name: "coder", Key: j.name, Input: prompt(writes...), Branch: j.name}
	case workflow:
		return newRun{Name: "release", Key: j.name, Vars: map[string]string{"left": prompt(writes[0]), "right": prompt(writes[1:]...), "id": j.effect("pay")}}
	default:
		return newRun{Name: "clerk", Key: j.name, Input: prompt(append([]call{{"read_file", `{"path":"notes.txt"}`}}, calls...)...)}
	}
}

// critical lists the critical tools that it calls.
func (j *job) critical() []string {
	return map[kind][]string{agent: {"pay", "mail"}, approval: {"refund", "pay"}, workflow: {"pay"}}[j.kind]
}

func (j *job) effect(tool string) string { return j.name + "." + tool }

// text is what it writes to each file: more than a block of the disk.
func (j *job) text() string { return strings.Repeat(j.name+"\n", 5000/len(j.name)) }

// lands reports whether it is to change the working tree.
func (j *job) lands() bool { return !j.refused && (j.kind == tree || j.kind == workflow) }

func (j *job) outcome() journal.State {
	if j.refused {
		return journal.Failed
	}
	return journal.Completed
}

func (j *job) String() string { return fmt.Sprintf("%s (run %s)", j.name, j.id) }

// made returns how often a tool has taken effect for a job.
func (s *site) made(j *job, tool string) int {
	return len(readOrEmpty(filepath.Join(s.effects, j.effect(tool))))
}

func readOrEmpty(name string) string {
	text, err := os.ReadFile(name)
	if !os.IsNotExist(err) {
		check(err)
	}
	return string(text)
}

// checkEffects holds an ended job to one of each of its critical calls and commits, or to none if it was refused.
func (s *site) checkEffects(j *job) {
	want := 1
	if j.refused {
		want = 0
	}
	for _, tool := range j.critical() {
		if n := s.made(j, tool); n != want {
			violated("%s of %s took effect %d times, not %d", tool, j, n, want)
		}
	}
	if j.kind != branch {
		return
	}
	s.mounted.RLock()
	defer s.mounted.RUnlock()
	show := []string{"show"}
	for _, name := range files {
		show = append(show, j.name+":"+path.Join(onBranch, name))
	}
	if n := s.git("rev-list", "--count", "HEAD.."+j.name); n != "1" || s.git(show...)+"\n" != strings.Repeat(j.text(), len(files)) {
		violated("the branch of %s has %s commits, and should have one with all its edits", j, n)
	}
}
