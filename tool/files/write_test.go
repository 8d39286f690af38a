package files

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/agentos/agentos/tool"
)

type staged struct {
	*testing.T
	w     Workspace
	stage *tool.Stage
}

func stage(t *testing.T, files map[string]string) staged {
	return staged{t, workspace(t, map[string]string{"a": "real"}), &tool.Stage{Dir: workspace(t, files).Dir}}
}

func (s staged) expect(name, args, want string) {
	s.Helper()
	tools := append(New(s.w), Writers(s.w)...)
	i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })
	result, err := tools[i].Run(s.Context(), tool.Call{Args: []byte(args), Stage: s.stage})
	if err != nil {
		result.Text = "error: " + err.Error()
	}
	if !strings.Contains(result.Text, want) || s.stage != nil && strings.Contains(result.Text, s.stage.Dir) {
		s.Errorf("%s %s\n got %q\nwant %q", name, args, result.Text, want)
	}
}

func (s staged) write(name, want string) {
	s.Helper()
	s.expect("write_file", fmt.Sprintf(`{"path":%q,"content":"new"}`, name), want)
}

func (s staged) holds(dir, name, want string) {
	s.Helper()
	if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
		s.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func TestAStageStandsForTheWorkspace(t *testing.T) {
	s := stage(t, map[string]string{"a": "staged", "link": "-> sub/b", "sub/b": "b"})
	for _, dir := range []string{"", s.w.Dir, s.stage.Dir} {
		s.expect("read_file", pathArg(filepath.Join(dir, "a")), "staged")
		s.expect("read_file", pathArg(filepath.Join(dir, "none")), "error: none: no such file")
	}
	s.expect("read_file", pathArg(s.stage.Dir+"/../x"), "error: ../x: outside")
	s.expect("search_files", `{"pattern":"staged"}`, "a:1:staged")
	s.write(filepath.Join(s.w.Dir, "a"), "Replaced a (3 bytes).")
	s.write("x/y/z", "Created x/y/z")
	s.write("link", "Replaced link")
	for _, name := range []string{"a", "x/y/z", "sub/b"} {
		s.holds(s.stage.Dir, name, "new")
	}
	s.stage = nil
	s.write("a", "only in a stage")
	s.holds(s.w.Dir, "a", "real")
}

func TestWritingKeepsTheModeAndBreaksHardLinks(t *testing.T) {
	s := stage(t, map[string]string{"b": ""})
	name := filepath.Join(s.stage.Dir, "a")
	if err := os.Link(filepath.Join(s.w.Dir, "a"), name); err != nil {
		t.Fatal(err)
	}
	_ = os.Chmod(name, 0o751) // Windows keeps less of it
	before, _ := os.Stat(name)
	s.write("a", "Replaced")
	if after, _ := os.Stat(name); after.Mode() != before.Mode() {
		t.Errorf("%v became %v", before.Mode(), after.Mode())
	}
	s.holds(s.w.Dir, "a", "real")
}

func TestWritesThatAreRefused(t *testing.T) {
	shared := workspace(t, map[string]string{"p/i.js": "dep", "p/.env": "key", "out": "-> .."}).Dir
	s := stage(t, map[string]string{
		".gitignore": "build/\n*.log\n!keep.log\n", "sub/.gitignore": "/gen", "file": "f", "out": "-> ..", "dangling": "-> ../none",
		"to-sub": "-> sub", ".git/config": "c", "to-git": "-> .git", "deps": "-> " + shared,
	})
	s.stage.Readable, s.w.Hidden = []string{shared}, []string{filepath.Join(s.w.Dir, "state")}
	for want, names := range map[string][]string{
		"outside":        {"../x", "out/x", "out/y/z", "deps/out/x"},
		"leads nowhere":  {"dangling", "dangling/x"},
		"off limits":     {".env", "new/.ENV.local", ".git/hooks/x", "to-git/config", "to-git/new", "state/x"},
		"ignored by git": {"build/x/y", "sub/a.log", "sub/gen/x", "to-sub/gen"},
		"a folder":       {"sub", "", "new/"},
		"shared folder":  {"deps/p/i.js", "deps/new"},
		"error: file/x":  {"file/x"},
		"Created":        {"keep.log", "gen", "sub/build", ".env.example"},
	} {
		for _, name := range names {
			s.write(name, want)
		}
	}
	s.expect("read_file", pathArg("deps/p/i.js"), "dep")
	s.expect("list_files", pathArg("deps"), "deps/p/i.js\n")
	s.expect("search_files", `{"pattern":"dep|key","path":"deps/p"}`, "deps/p/i.js:1:dep")
	s.expect("read_file", pathArg("deps/p/.env"), "off limits")
}

func TestEdit(t *testing.T) {
	utf16 := func(order unicode.Endianness, text string) string {
		text, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return text
	}
	const lines = `"old":"a\nb","new":"x\ny\nz"`
	for _, test := range []struct{ before, args, said, after string }{
		{"a\nb\n", lines, "Edited f.", "x\ny\nz\n"},
		{"\uFEFFa\r\nb\r\nc", lines, "Edited", "\uFEFFx\r\ny\r\nz\r\nc"},
		{"a\nb\n", `"old":"a\r\nb","new":"x\r\ny"`, "Edited", "x\ny\n"},
		{"a\na\r\na", `"old":"a","new":"x\ny","replace_all":true`, "in 3 places", "x\ny\nx\r\ny\r\nx\r\ny"},
		{"a\r\nb\r\n", `"old":"\nb","new":""`, "Edited", "a\r\n"},
		{utf16(unicode.LittleEndian, "é a\r\nb"), lines, "Edited", utf16(unicode.LittleEndian, "é x\r\ny\r\nz")},
		{utf16(unicode.BigEndian, "a\nb"), lines, "Edited", utf16(unicode.BigEndian, "x\ny\nz")},
		{"\xe9 a", `"old_string":"a","new_string":"b"`, "Edited", "\xe9 b"},
		{"a", `"old":"a","new":"b","old_string":"","new_string":""`, "Edited", "b"},
		{"\xe9 a", `"old":"a","new":"é"`, "only ASCII", ""},
		{"a\x00", `"old":"a","new":"b"`, "binary", ""},
		{"a\nb\na", `"old":"a","new":"b"`, "2 places, from line 1 to line 3", ""},
		{"aaa", `"old":"aa","new":"b"`, "2 places", ""},
		{"a\n\tb", lines, "only in spaces", ""},
		{"\nx\ny\nz", lines, "new is at line 2", ""},
		{"\na\nc", lines, "first line is at line 2", ""},
		{"a", `"old":"a"`, "new is missing", ""},
		{"a", `"new":"b"`, "old is missing", ""},
		{"a", `"old":"a","new":"a"`, "the same", ""},
		{"a", `"old":"a","new":"b","new_string":"c"`, "only one of each", ""},
	} {
		s := stage(t, map[string]string{"f": test.before})
		s.expect("edit_file", `{"path":"f",`+test.args+`}`, test.said)
		if test.after == "" {
			test.after = test.before
		}
		s.holds(s.stage.Dir, "f", test.after)
	}
	stage(t, map[string]string{"f": ""}).expect("edit_file", `{"path":"g",`+lines+`}`, "g: no such file")
}
