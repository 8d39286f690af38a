package journal

import (
	"maps"
	"slices"
)

// An Edit is what became of one file.
type Edit struct {
	// Path is relative to the workspace, with forward slashes.
	Path string  `json:"path"`
	Old  Version `json:"old,omitzero"`
	New  Version `json:"new,omitzero"`
}

// A Version is a file's content and kind. The zero Version is no file.
type Version struct {
	// Blob holds the content, or the target of a link.
	Blob string `json:"blob"`
	Mode Mode   `json:"mode,omitzero"`
}

// A Mode is what git, too, records of a file besides its content.
type Mode string

// The modes.
const (
	Regular    Mode = ""
	Executable Mode = "executable"
	Link       Mode = "link"
)

// Reversed returns the edits that take some back.
func Reversed(edits []Edit) []Edit {
	back := make([]Edit, len(edits))
	for i, e := range edits {
		back[i] = Edit{Path: e.Path, Old: e.New, New: e.Old}
	}
	return back
}

// Since returns the edits that lead from the files after some edits to those after others.
func Since(before, after []Edit) (edits []Edit) {
	byPath := map[string]Edit{}
	for _, e := range Reversed(before) {
		byPath[e.Path] = e
	}
	for _, e := range after {
		if back, ok := byPath[e.Path]; ok {
			e.Old = back.Old
		}
		byPath[e.Path] = e
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if e := byPath[path]; e.Old != e.New {
			edits = append(edits, e)
		}
	}
	return edits
}
