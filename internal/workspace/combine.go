package workspace

import (
	"errors"
	"maps"
	"slices"

	"github.com/agentos/agentos/journal"
)

// Combine merges what a child did into its run's edits, three-way. It returns the
// run's new edits and the contents that merging made, or a [*Conflict].
func Combine(run, child []journal.Edit, blobs Blobs) (edits []journal.Edit, made []journal.Blob, _ error) {
	byPath := map[string]journal.Edit{}
	for _, e := range run {
		byPath[e.Path] = e
	}
	var conflicts []string
	for _, e := range child {
		if theirs, ok := byPath[e.Path]; ok {
			old, err1 := blobs.file(e.Old)
			ours, err2 := blobs.file(e.New)
			now, err3 := blobs.file(theirs.New)
			if err := errors.Join(err1, err2, err3); err != nil {
				return nil, nil, err
			}
			merged, clean := merge(old, ours, now)
			if e.Old, e.New = theirs.Old, merged.Version; !clean {
				conflicts = append(conflicts, e.Path)
			} else if e.New != absent {
				made = append(made, journal.Blob{Hash: merged.Blob, Data: merged.data})
			}
		}
		byPath[e.Path] = e
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		e := byPath[path]
		for dir := range parents(path) {
			if e.New != absent && byPath[dir].New != absent { // one made a file where the other made a folder
				conflicts = append(conflicts, dir)
			}
		}
		if e.Old != e.New {
			edits = append(edits, e)
		}
	}
	if conflicts != nil {
		return nil, nil, &Conflict{conflicts}
	}
	return edits, made, nil
}
