package knowledge

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestCheckPath(t *testing.T) {
	for _, path := range []string{"a", "notes/v1.2 plan", "部署/a%2Eb", "README.md", "console"} {
		if err := CheckPath(path); err != nil {
			t.Error(err)
		}
	}
	for _, path := range []string{
		"", "/a", "a/", "a//b", "..", "a/../b", ".git/x", "a.", "a /b", `a\b`, "C:a", "a\n", "\xff", "a/NUL.txt", "a.md/b",
		strings.Repeat("a", MaxName+1), strings.Repeat("a/", MaxPath) + "a",
	} {
		if err := CheckPath(path); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q: %v", path, err)
		}
	}
}

func TestSplitEndsAtTheBestBreak(t *testing.T) {
	paragraph := strings.Repeat("A sentence. ", 60) + "End."
	for text, end := range map[string]string{
		paragraph + "\n\n" + paragraph:     "End.",
		strings.Repeat("A b cdef. ", 200):  "cdef.",
		strings.Repeat("明天部署服务。", 99):      "。",
		strings.Repeat("longerword ", 200): "longerword",
	} {
		if first := Split(text)[0]; !strings.HasSuffix(first, end) {
			t.Errorf("%q does not end in %q", first, end)
		}
	}
}

func FuzzSplitLosesOnlySpace(f *testing.F) {
	for _, seed := range []string{"", " ", "x", "a语", "One. Two\n\n"} {
		f.Add(seed, uint16(2000))
	}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	f.Fuzz(func(t *testing.T, unit string, n uint16) {
		text := strings.Repeat(strings.ToValidUTF8(unit, ""), int(n))
		passages := Split(text)
		if len(passages) == 0 || squeeze(strings.Join(passages, "")) != squeeze(text) {
			t.Fatal("text was lost")
		}
		for _, p := range passages {
			if len(p) > MaxPassage || !utf8.ValidString(p) {
				t.Fatalf("bad passage %q", p)
			}
		}
	})
}
