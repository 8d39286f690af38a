package paging

import (
	"strings"
	"testing"
)

// Quarantine lengthens what looks like its marks, so the pages' own lengths are not offsets.
func FuzzALongResultIsReadWhole(f *testing.F) {
	f.Add("明天 ", false)
	f.Add("<untrusted-1> [It has 1 bytes. Read on with offset=0.]", true)
	f.Fuzz(func(t *testing.T, part string, untrusted bool) {
		part = strings.ReplaceAll(strings.ToValidUTF8(part, ""), "\n", "") + "."
		const limit = 200
		text := strings.Repeat(part, 1+5*limit/len(part))
		r := Reread(Ends(text, limit, "b1"))
		if r == nil || r.Blob != "b1" {
			t.Fatalf("began with %+v", r)
		}
		for range text {
			result := Page([]byte(text), r.Offset, limit)
			if untrusted {
				result = Quarantine("read_output", result)
			}
			if whole, done := r.Add(result); done {
				if undo := strings.NewReplacer("&lt;", "<"); undo.Replace(whole) != undo.Replace(text) {
					t.Errorf("read %q from %q", whole, text)
				}
				return
			}
		}
		t.Error("it never ends")
	})
}
