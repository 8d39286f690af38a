package yamlfile

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var hasLine = regexp.MustCompile(`^line \d+: `)

func FuzzYAMLGivesJSONOrALine(f *testing.F) {
	for _, text := range []string{
		"a: &x {b: 1.10, c: [007, ~, 'it''s']}\nd:\n  <<: *x\n  e: |\n    two\n    lines\n", "- 1e+30\n- >-\n  a\n  b\n---\n", "? a\n: b\n", "a: [", "a: !x b",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := JSON(text)
		if err != nil && !hasLine.MatchString(err.Error()) || err == nil && !got.IsValid() {
			t.Fatalf("%q gives %s, %v", text, got, err)
		}
	})
}

func FuzzJSONReadsAsItself(f *testing.F) {
	for _, text := range []string{`{"a":[1e+30,1E3,-2e-7,1.10,123456789012345678901234567890,"1e3"]}`, `{"<<":"\ud83d\ude00\/\u0000","":[{},null]}`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := jsontext.Value(text)
		if want.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false), jsontext.PreserveRawStrings(false)) != nil ||
			want.Kind() != '{' || strings.Count(text, "[")+strings.Count(text, "{") > maxDepth {
			return
		}
		if got, err := JSON(text); !bytes.Equal(got, want) {
			t.Fatalf("%q gives %s, %v", text, got, err)
		}
	})
}

func FuzzSetStoresAnyText(f *testing.F) {
	for _, value := range []string{"plain", "1e3", "a: b # c", " x\n\n\ty\n", "null"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if !utf8.ValidString(value) {
			return
		}
		saved, err := Set([]byte("# top\na:\n  b: old\n  c: kept # why\n"), At("a", "b"), quote(nil, value))
		text := string(saved)
		data, _ := JSON(text)
		var got map[string]map[string]string
		if json.Unmarshal(data, &got) != nil || got["a"]["b"] != value || got["a"]["c"] != "kept" || !strings.HasSuffix(text, " # why\n") {
			t.Fatalf("%q gives %q, %v", value, text, err)
		}
	})
}
