package skills

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

var hasLine = regexp.MustCompile(`^\d+: `)

func FuzzFrontMatter(f *testing.F) {
	f.Add("---\nname: a # b\ndescription: >-\n  Use when: x\n  or y\n---\nBody\n", `It's "x": y`)
	f.Add("\n---\n  description: 'a'\n", "# x\n---")
	f.Fuzz(func(t *testing.T, text, description string) {
		var s Skill
		if _, err := s.parse(text); err != nil && !hasLine.MatchString(err.Error()) {
			t.Fatalf("%q gives an error with no line: %v", text, err)
		} else if err == nil && (s.Description == "" || strings.Contains(s.Name+s.Description, "\n") || !strings.HasSuffix(strings.TrimSpace(text), s.Body)) {
			t.Fatalf("%q gives %+v", text, s)
		}
		if want := strings.Join(strings.Fields(description), " "); want != "" && utf8.ValidString(want) {
			s = Skill{}
			if _, err := s.parse("---\ndescription: " + strconv.Quote(description) + "\n---\n" + text); s.Description != want || s.Body != strings.TrimSpace(text) {
				t.Fatalf("%q gives %+v, %v", description, s, err)
			}
		}
	})
}
