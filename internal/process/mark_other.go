//go:build unix && !linux

package process

import "iter"

// Only Linux can mark a process, so here a tree is its process group.
type mark struct{}

const killMarked = ""

func newMark(int, string) *mark      { return nil }
func unmark(int)                     {}
func (*mark) String() string         { return "none" }
func (*mark) bearers() iter.Seq[int] { return func(func(int) bool) {} }
