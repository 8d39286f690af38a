package workspace

import (
	"bytes"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/agentos/agentos/journal"
)

// A file is a version with its content. The zero file is none.
type file struct {
	journal.Version
	data []byte
}

func newFile(data []byte, mode journal.Mode) file {
	return file{journal.Version{Blob: journal.NewBlob(data).Hash, Mode: mode}, data}
}

func (b Blobs) file(v journal.Version) (f file, err error) {
	if f.Version = v; v != absent {
		f.data, err = b(v.Blob)
	}
	return f, err
}

func (f file) isBinary() bool { return bytes.IndexByte(f.data, 0) >= 0 }

// A merger applies the change from old to ours to theirs, and reports whether the result is to be used.
type merger func(old, ours, theirs file) (file, bool)

// merge fails, as git does, if the two sides change the same or adjoining lines
// differently. The result then has only those of our changes that do not.
func merge(old, ours, theirs file) (merged file, clean bool) {
	switch {
	case theirs.Version == old.Version:
		return ours, true
	case theirs.Version == ours.Version:
		return theirs, true
	case slices.ContainsFunc([]file{old, ours, theirs}, func(f file) bool { return f.Version == absent || f.Mode == journal.Link }):
		return theirs, false
	}
	mode := theirs.Mode
	if ours.Mode != old.Mode {
		mode = ours.Mode
	}
	switch {
	case theirs.Blob == old.Blob:
		return newFile(ours.data, mode), true
	case ours.Blob == old.Blob || ours.Blob == theirs.Blob:
		return newFile(theirs.data, mode), true
	case old.isBinary() || ours.isBinary() || theirs.isBinary():
		return theirs, false
	}
	text := string(old.data)
	others := udiff.Lines(text, string(theirs.data))
	all := slices.Clone(others)
	clean = true
	for _, e := range udiff.Lines(text, string(ours.data)) {
		switch {
		case slices.Contains(others, e):
		case slices.ContainsFunc(others, func(o udiff.Edit) bool { return e.Start <= o.End && o.Start <= e.End }):
			clean = false
		default:
			all = append(all, e)
		}
	}
	data, err := udiff.ApplyBytes(old.data, all)
	if err != nil {
		return theirs, false
	}
	return newFile(data, mode), clean
}

// mergeOnce is merge for a change that theirs may have already. Among repeated
// lines, merge alone could take the two for different changes, and make both.
func mergeOnce(old, ours, theirs file) (file, bool) {
	if without, ok := merge(ours, old, theirs); ok {
		if with, ok := merge(old, ours, without); ok && with.Version == theirs.Version {
			return theirs, true
		}
	}
	return merge(old, ours, theirs)
}

// mergeAround makes as much of a change as does not overlap theirs.
func mergeAround(old, ours, theirs file) (file, bool) {
	merged, _ := mergeOnce(old, ours, theirs)
	return merged, true
}
