package workspace

import (
	"bytes"
	"strings"
	"testing"

	"github.com/agentos/agentos/journal"
)

func TestUTF16IsNeverMergedByItsBytes(t *testing.T) {
	saved := func(text string) file {
		return newFile([]byte("\xff\xfe"+strings.Join(strings.Split(text, ""), "\x00")+"\x00"), journal.Regular)
	}
	theirs := saved("a\nb\nc\nY\n")
	if merged, clean := merge(saved("a\nb\nc\nd\n"), saved("X\nb\nc\nd\n"), theirs); clean || merged.Version != theirs.Version {
		t.Errorf("%q, %t", merged.data, clean)
	}
}

func FuzzMerge(f *testing.F) {
	f.Add("abcde", "aXcde", "abcdY")
	f.Add("aaa", "aaaa", "aaaab")
	f.Add("abc", "aXc", "aYc")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		// Each byte is a line, so that short inputs hold many edits.
		lines := func(text string) file {
			var data []byte
			for _, c := range []byte(text) {
				data = append(data, c|1, '\n')
			}
			return newFile(data, journal.Regular)
		}
		old, ours, theirs := lines(a), lines(b), lines(c)
		merged, clean := merge(old, ours, theirs)
		if mirrored, also := merge(old, theirs, ours); clean != also || clean && merged.Version != mirrored.Version {
			t.Fatalf("the order of the sides matters: %q (%t) or %q (%t)", merged.data, clean, mirrored.data, also)
		}
		for line := range bytes.Lines(merged.data) {
			if !bytes.Contains(ours.data, line) && !bytes.Contains(theirs.data, line) {
				t.Fatalf("%q is on neither side", line)
			}
		}
		for _, side := range []file{ours, theirs} {
			for line := range bytes.Lines(side.data) {
				if clean && !bytes.Contains(old.data, line) && !bytes.Contains(merged.data, line) {
					t.Fatalf("the new line %q is not in %q", line, merged.data)
				}
			}
		}
	})
}
