package workspace

import (
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/agentos/agentos/journal"
)

var gitModes = map[journal.Mode]string{journal.Regular: "100644", journal.Executable: "100755", journal.Link: "120000"}

// Diff returns a unified diff that `git apply` accepts. Binary files are only named, ahead of the rest.
func Diff(edits []journal.Edit, blobs Blobs) (string, error) {
	var binaries, patch strings.Builder
	for _, e := range edits {
		before, oldErr := blobs.file(e.Old)
		after, err := blobs.file(e.New)
		if err = errors.Join(oldErr, err); err != nil {
			return "", fmt.Errorf("read the edit to %s: %w", e.Path, err)
		}
		switch {
		case before.isBinary() || after.isBinary():
			fmt.Fprintf(&binaries, "Binary file %s has changed\n", quote(e.Path))
		case e.Old != absent && e.New != absent && (e.Old.Mode == journal.Link) != (e.New.Mode == journal.Link):
			diffFile(&patch, e.Path, before, file{})
			diffFile(&patch, e.Path, file{}, after)
		default:
			diffFile(&patch, e.Path, before, after)
		}
	}
	return binaries.String() + patch.String(), nil
}

func diffFile(out *strings.Builder, name string, before, after file) {
	a, b := quote("a/"+name), quote("b/"+name)
	fmt.Fprintf(out, "diff --git %s %s\n", a, b)
	switch {
	case before.Version == absent:
		a = "/dev/null"
		fmt.Fprintf(out, "new file mode %s\n", gitModes[after.Mode])
	case after.Version == absent:
		b = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %s\n", gitModes[before.Mode])
	case before.Mode != after.Mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", gitModes[before.Mode], gitModes[after.Mode])
	}
	out.WriteString(udiff.Unified(a, b, string(before.data), string(after.data)))
}

// quote writes a path as git reads it.
func quote(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c == '"' || c == '\\' || c == 0x7f {
			fmt.Fprintf(&escaped, `\%03o`, c)
		} else {
			escaped.WriteByte(c)
		}
	}
	if escaped.Len() == len(name) {
		return name
	}
	return `"` + escaped.String() + `"`
}
