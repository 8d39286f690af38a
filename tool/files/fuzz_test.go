package files

import (
	"strings"
	"testing"
)

func FuzzEditsIgnoreLineEnds(f *testing.F) {
	f.Add("a\r\nb\nc\r\na\nb", "a\nb", "x\ny\n")
	f.Fuzz(func(t *testing.T, text, from, to string) {
		if from == "" || strings.Contains(withLF(text)+from+to, "\r") {
			return
		}
		got := replace(text, from, to)
		if want := strings.ReplaceAll(withLF(text), from, to); withLF(got) != want || !strings.Contains(text, "\r") && got != want {
			t.Fatalf("%q, want %q", got, want)
		}
	})
}
