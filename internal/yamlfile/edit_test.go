package yamlfile

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func TestSetKeepsAllElse(t *testing.T) {
	for _, c := range []struct{ text, path, value, want string }{
		{"# top\na:   old  # why\nb: 1\n", "a", `"new"`, "# top\na: new  # why\nb: 1\n"},
		{"a: {b: 1, c: 'x, y'} # why\n", "a.c", `"z"`, "a: {b: 1, c: z} # why\n"},
		{"a: {b: {b: 1}}\n", "a.b.b", `2`, "a: {b: {b: 2}}\n"},
		{"a: {b: 1}\n", "a.c.d", `[1]`, "a: {b: 1, c: {d: [1]}}\n"},
		{"a:\n  b: |\n    one\n    # two\n\n  # c\n  c: 1\n", "a.b", `"x\n\ny\n"`, "a:\n  b: |\n    x\n\n    y\n\n  # c\n  c: 1\n"},
		{"a: x # why\n", "a", `"x\ny"`, "a: \"x\\ny\" # why\n"},
		{"a:\n  b:\n    - 1 # one\n\nz: 1", "a.c", `"true"`, "a:\n  b:\n    - 1 # one\n  c: \"true\"\n\nz: 1"},
		{"a: 1", "b", `"é: #"`, "a: 1\nb: \"é: #\""},
		{"a:\n  - b: 1 # one\n    c: 2\n", "a.0.c", `3`, "a:\n  - b: 1 # one\n    c: 3\n"},
		{"a: [x]\nb:\n", "a.1", `"z"`, "a: [x, z]\nb:\n"},
		{"a: {}\n", "a.b", `1`, "a: {b: 1}\n"},
		{"\ufeffa: 1\r\n\"b\": 2\r\n", "b", `3`, "\ufeffa: 1\r\n\"b\": 3\r\n"},
		{"a: &x {b: 1}\nc: *x\n", "a.b", `2`, ""},
		{"a:\n  - 1 # one\n  - 2\n", "a", `[]`, ""},
		{"a: [x]\n", "a.5", `1`, ""},
		{"a: [x]\n", "a.-1", `1`, ""},
	} {
		got, err := Set([]byte(c.text), strings.Split(c.path, "."), []byte(c.value))
		if string(got) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%q with %s = %s: got %q (%v), want %q", c.text, c.path, c.value, got, err, c.want)
		}
	}
}

func TestAnEditKeepsTheFileAsItWasSaved(t *testing.T) {
	for _, e := range []encoding.Encoding{encoding.Nop, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM)} {
		for old, want := range map[string]string{
			"a: é\r\nb: 1\r\nc: 2":             "a: é\r\nb: |-\r\n  x\r\n  y\r\nc: 2",
			"a: é\rb: 1\r":                     "a: é\rb: |-\r  x\r  y\r",
			"a: é\r\nb: 1\nc: 2\r\nd: 3\n":     "a: é\r\nb: |-\n  x\n  y\nc: 2\r\nd: 3\n",
			"b: [\n 1,\n 2,\n 3\n ]\nc: 2\r\n": "b: |-\n  x\n  y\nc: 2\r\n",
		} {
			data, _ := e.NewEncoder().Bytes([]byte(old))
			want, _ := e.NewEncoder().String(want)
			if got, err := Set(data, []string{"b"}, []byte(`"x\ny"`)); string(got) != want || err != nil {
				t.Errorf("got %q (%v), want %q", got, err, want)
			}
		}
	}
}
