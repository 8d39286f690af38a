// Package guest holds what the back ends share that give a job a system of its own.
package guest

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/agentos/agentos/sandbox"
)

// Access is what a job may do with a path of the host.
type Access int

// The kinds of access.
const (
	None Access = iota
	Read
	Write
)

// A Rule gives the access to a path and all below it.
type Rule struct {
	// Path is absolute, as the job names it. Real is the same with no links in it.
	Path, Real string
	Access     Access
}

// A View is a job's rules, outermost first.
type View []Rule

// ViewOf returns the rules of a job. Only its Dir has to exist.
func ViewOf(job sandbox.Job) (View, error) {
	var v View
	add := func(access Access, path string) error {
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		resolved, err := filepath.EvalSymlinks(path)
		if err == nil {
			v = append(v, Rule{path, resolved, access})
		}
		return err
	}
	for _, path := range job.Hidden {
		_ = add(None, path) // what we cannot reach, the job cannot
	}
	for _, path := range job.Readable {
		_ = add(Read, path)
	}
	if job.Dir != "" {
		if err := add(Write, job.Dir); err != nil {
			return nil, fmt.Errorf("open the job's folder: %w", err)
		}
	}
	slices.SortStableFunc(v, func(a, b Rule) int { return cmp.Compare(len(a.Real), len(b.Real)) })
	return v, nil
}

// Rule returns the innermost rule for a path that has no links in it, and the
// path relative to that rule's. With none, the access is [None].
func (v View) Rule(path string) (_ Rule, rel string) {
	for _, r := range slices.Backward(v) {
		if rel, err := filepath.Rel(r.Real, path); err == nil && filepath.IsLocal(rel) {
			return r, rel
		}
	}
	return Rule{}, ""
}

// Dir returns the rule for the job's own folder, if it has one.
func (v View) Dir() (Rule, bool) {
	for _, r := range v {
		if r.Access == Write {
			return r, true
		}
	}
	return Rule{}, false
}
