package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/tool"
)

// workspace makes the files. A text that starts with "-> " makes a link.
func workspace(t *testing.T, files map[string]string) Workspace {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "work")
	for name, text := range files {
		name = filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if to, ok := strings.CutPrefix(text, "-> "); ok {
			err = errors.Join(err, os.Symlink(to, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(text), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return Workspace{Dir: dir}
}

func run(ctx context.Context, w Workspace, name, args string) (tool.Result, error) {
	tools := New(w)
	i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name })
	return tools[i].Run(ctx, tool.Call{Args: []byte(args)})
}

// ask returns a result, or an error after "error: ".
func ask(t *testing.T, w Workspace, name, args string) string {
	t.Helper()
	result, err := run(t.Context(), w, name, args)
	if err != nil {
		return "error: " + err.Error()
	}
	if len(result.Text) >= 32<<10 || !utf8.ValidString(result.Text) {
		t.Errorf("%s %s: the result has %d bytes, or is not UTF-8", name, args, len(result.Text))
	}
	return result.Text
}

func expect(t *testing.T, w Workspace, name string, want map[string]string) {
	t.Helper()
	for args, want := range want {
		if got := ask(t, w, name, args); got != want {
			t.Errorf("%s %s\n got %.2000q\nwant %q", name, args, got, want)
		}
	}
}

func pathArg(name string) string { return fmt.Sprintf(`{"path":%q}`, name) }

const noMatches = "No matches. Binary files and files that git ignores are left out."

func TestToolsOnlyRead(t *testing.T) {
	for _, each := range New(Workspace{}) {
		if each.Effect != tool.Read {
			t.Errorf("%s is %s", each.Name, each.Effect)
		}
	}
}

func TestRead(t *testing.T) {
	w := workspace(t, map[string]string{
		"a.txt": "one\r\ntwo\n\nfour", "ended": "one\n", "empty": "", "image": "\x89PNG\x00\x00", "zip": "PK\x03\x04\xff\x00",
		"latin1": "caf\xe9", "sub/link": "-> ../a.txt",
	})
	expect(t, w, "read_file", map[string]string{
		`{"path":"a.txt"}`:                       "one\r\ntwo\n\nfour",
		pathArg(filepath.Join(w.Dir, "ended")):   "one\n",
		`{"path":"sub/../sub/link","offset":4}`:  "four",
		`{"path":"empty"}`:                       "",
		`{"path":"latin1"}`:                      "caf?",
		`{"path":"a.txt","offset":2,"limit":2}`:  "two\n\n[The file goes on: read again with offset=4.]",
		`{"path":"ended","limit":1}`:             "one\n",
		`{"path":"a.txt","offset":5}`:            "error: a.txt: offset 5 is past the end; the last line is 4",
		`{"path":"ended","offset":2}`:            "error: ended: offset 2 is past the end; the last line is 1",
		`{"path":"ended","column":9}`:            "error: ended: column 9 is past the end of line 1",
		`{"path":"a.txt","offset":-1}`:           "error: offset, limit and column cannot be negative",
		`{"path":"image"}`:                       "error: image: a binary file, not text",
		`{"path":"zip"}`:                         "error: zip: a binary file, not text",
		`{"path":"sub"}`:                         "error: sub: a folder; use list_files",
		pathArg(filepath.Join(w.Dir, "no/file")): "error: no/file: no such file or folder; list_files shows what exists",
	})
}

func TestEncodings(t *testing.T) {
	text := strings.Repeat("😀 filler\n", 1000) + "明天 needle\n"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{"\uFEFF" + text, little, big} {
		w := workspace(t, map[string]string{"f": saved})
		expect(t, w, "read_file", map[string]string{`{"path":"f"}`: text})
		expect(t, w, "search_files", map[string]string{`{"pattern":"^明天"}`: "f:1001:明天 needle\n"})
	}
}

func TestFollowingTheHintsReadsAWholeFile(t *testing.T) {
	text := strings.Repeat("a short line\n", 6000) + strings.Repeat("明", 40_000) + "\n" + strings.Repeat("some words ", 9000) + "\nend"
	w := workspace(t, map[string]string{"f": text})
	hint := regexp.MustCompile(`\[The file goes on.*=(\d+)\.\]$|\n\[The line goes on.*offset=(\d+) and column=(\d+).*$`)
	var got strings.Builder
	for args := `{"path":"f"}`; got.Len() <= len(text); {
		part := ask(t, w, "read_file", args)
		got.WriteString(hint.ReplaceAllString(part, ""))
		next := hint.FindStringSubmatch(part)
		if next == nil {
			break
		}
		args = fmt.Sprintf(`{"path":"f","offset":%s,"column":%s}`, next[1]+next[2], cmp.Or(next[3], "0"))
	}
	if got.String() != text {
		t.Errorf("the parts make %d bytes that are not the file's %d", got.Len(), len(text))
	}
}

func TestOutOfReach(t *testing.T) {
	const private = "private\n"
	w := workspace(t, map[string]string{
		"../outside/file": private, "../work2/file": private, "out": "-> ../outside", "out.txt": "-> ../outside/file",
		".env": private, "sub/.env.local": private, "sub/.ENV": private, ".git/config": private, "sub/.Git/config": private,
		"to-env": "-> sub/.env.local", "to-git": "-> .git", "sub/.env.sample": "-> ../.env",
		".env.production": "-> keys.txt", "keys.txt": private,
		"var/state/db": private, "to-state": "-> var/state", "loop": "-> loop",
		".env.example": "public\n", ".github/ci.yml": "public\n", "var/statement": "public\n",
	})
	w.Hidden = []string{filepath.Join(w.Dir, "to-state"), filepath.Join(w.Dir, "not-yet")}
	if err := os.Link(filepath.Join(w.Dir, ".env"), filepath.Join(w.Dir, "hard")); err != nil {
		t.Fatal(err)
	}

	for why, paths := range map[error][]string{
		errOutside: {"..", "../outside/file", "sub/../../outside/file", "out/file", "out/missing", "out.txt", w.Dir + "2/file"},
		errSecret: {
			".env", ".Env", "sub/.env.local", "sub/.ENV", ".git", ".git/config", "sub/.Git/config", filepath.Join(w.Dir, ".env"),
			"to-env", "to-git/config", "sub/.env.sample", "keys.txt", "hard", "var/state", "var/state/db", "var/state/missing", "to-state/db",
		},
	} {
		for _, name := range paths {
			for _, each := range New(w) {
				result, err := each.Run(t.Context(), tool.Call{Args: fmt.Appendf(nil, `{"path":%q,"pattern":""}`, name)})
				if !errors.Is(err, why) || result.Text != "" {
					t.Errorf("%s %s: got %q, %v; want %v", each.Name, name, result.Text, err, why)
				}
			}
		}
	}
	expect(t, w, "list_files", map[string]string{`{}`: ".env.example\n.github/ci.yml\nvar/statement\n"})
	expect(t, w, "search_files", map[string]string{`{"pattern":"private"}`: noMatches})
	expect(t, w, "read_file", map[string]string{`{"path":".env.example"}`: "public\n"})
}

func TestWorkspaceBehindALink(t *testing.T) {
	w := workspace(t, map[string]string{"f": "text", "../link": "-> work"})
	linked := Workspace{Dir: filepath.Join(w.Dir, "../link")}
	expect(t, linked, "read_file", map[string]string{
		pathArg(filepath.Join(linked.Dir, "f")): "text",
		`{"path":"f"}`:                          "text",
	})
}

func TestFIFONeverBlocks(t *testing.T) {
	w := workspace(t, map[string]string{"sub/f": "text"})
	mkfifo := exec.Command(testenv.Program(t, "mkfifo"), "pipe", ".gitignore")
	mkfifo.Dir = w.Dir
	if err := mkfifo.Run(); err != nil {
		t.Fatal(err)
	}
	expect(t, w, "read_file", map[string]string{`{"path":"pipe"}`: "error: pipe: not a regular file"})
	expect(t, w, "list_files", map[string]string{`{"path":"sub"}`: "sub/f\n"})
	expect(t, w, "search_files", map[string]string{
		`{"pattern":"text"}`:               "sub/f:1:text\n",
		`{"pattern":"text","path":"pipe"}`: "error: pipe: not a regular file",
	})
}

func TestList(t *testing.T) {
	w := workspace(t, map[string]string{
		".gitignore": "*.log\nbuild/\n", "a.go": "", "src/b.go": "", "src/b.log": "", "src/deep/c.ts": "", "build/out": "", "src/up": "-> ..",
	})
	expect(t, w, "list_files", map[string]string{
		`{}`:                                ".gitignore\na.go\nsrc/b.go\nsrc/deep/c.ts\n",
		`{"path":"src/"}`:                   "src/b.go\nsrc/deep/c.ts\n",
		`{"path":"build"}`:                  "build/out\n",
		`{"path":"a.go"}`:                   "a.go\n",
		`{"pattern":"*.go"}`:                "a.go\nsrc/b.go\n",
		`{"pattern":"src/**/*.{ts,js}"}`:    "src/deep/c.ts\n",
		`{"path":"src","pattern":"deep/*"}`: "src/deep/c.ts\n",
		`{"pattern":"*.rs"}`:                "No files found. Files that git ignores are left out.",
		`{"pattern":"["}`:                   `error: "[" is not a valid glob: try one like *.go or src/**/*.ts`,
	})
}

func TestIgnoreAgreesWithGit(t *testing.T) {
	git := testenv.Program(t, "git")
	files := map[string]string{"keep/deep/.gitignore": "!*.log\n/y.go\n"}
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "keep/", "keep/deep/", "keep/deep/er/"} {
		for _, name := range []string{"x.log", "y.go", "k", "#n", "!n", "{k,y}", "sp ace "} {
			files[dir+name] = ""
		}
	}
	w := workspace(t, files)
	inGit := func(args ...string) string {
		cmd := exec.Command(git, args...)
		cmd.Dir, cmd.Env = w.Dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	inGit("init")
	for _, rules := range []string{
		"*\n!*/\n!*.go", "*.log\n!keep", "a/**\n!a/k", "a/\n!a/k", "/a/*\n!/a/b", "k/", "/k", "a/k", "**/a/k", "a/**/k", "a/**/",
		"[!x].*", "?.go  ", "#n\n\\!n", "\\#n", "{k,y}", "sp ace\\ ", "\uFEFF*.log\r\nk\r\n", "[\n!\n/\n\nk", "**", "/*\n!keep",
	} {
		if err := os.WriteFile(filepath.Join(w.Dir, ".gitignore"), []byte(rules), 0o644); err != nil {
			t.Fatal(err)
		}
		want := slices.Sorted(strings.Lines(inGit("ls-files", "--others", "--exclude-standard")))
		got := slices.Sorted(strings.Lines(ask(t, w, "list_files", `{}`)))
		got = slices.DeleteFunc(got, func(line string) bool { return strings.HasPrefix(line, "No files") })
		if !slices.Equal(got, want) {
			t.Errorf("%q\n got %q\nwant %q", rules, got, want)
		}
	}
}

func TestBigResultsSayHowToGoOn(t *testing.T) {
	files := map[string]string{"z.txt": ""}
	for i := range 400 {
		files[fmt.Sprintf("many/%0100d", i)] = "needle\n"
	}
	w := workspace(t, files)
	for _, test := range []struct{ name, args, start, end string }{
		{"list_files", `{}`, "many/\nz.txt\n", "give a path or a pattern for the rest.]"},
		{"list_files", `{"path":"many"}`, "many/000", "give a pattern.]"},
		{"list_files", `{"pattern":"0*"}`, "many/000", "give a narrower path or pattern.]"},
		{"search_files", `{"pattern":"needle"}`, fmt.Sprintf("many/%0100d:1:", 0), "give a narrower pattern, path or glob.]"},
	} {
		if got := ask(t, w, test.name, test.args); !strings.HasPrefix(got, test.start) || !strings.HasSuffix(got, test.end) {
			t.Errorf("%s %s: got %.200q…%q", test.name, test.args, got, got[max(len(got)-80, 0):])
		}
	}
}

func TestSearch(t *testing.T) {
	w := workspace(t, map[string]string{
		".gitignore": "*.log", "x.log": "Needle", "binary": "\x00Needle",
		"a.go": "hay\r\nNeedle\r\n", "src/b.txt": "a needle",
		"tall": strings.Repeat("hay\n", 100_000) + "pin\n",
		"wide": strings.Repeat("hay ", 1<<20) + "tack" + strings.Repeat(" hay", 1000) + "\nnail\n",
	})
	expect(t, w, "search_files", map[string]string{
		`{"pattern":"^Needle$"}`:              "a.go:2:Needle\n",
		`{"pattern":"(?i)NEEDLE"}`:            "a.go:2:Needle\nsrc/b.txt:1:a needle\n",
		`{"pattern":"eedle","path":"src"}`:    "src/b.txt:1:a needle\n",
		`{"pattern":"eedle","glob":"*.go"}`:   "a.go:2:Needle\n",
		`{"pattern":"eedle","path":"x.log"}`:  "x.log:1:Needle\n",
		`{"pattern":"pin|nail"}`:              "tall:100001:pin\nwide:2:nail\n",
		`{"pattern":"absent"}`:                noMatches,
		`{"pattern":"eedle","path":"binary"}`: "error: binary: a binary file, not text",
		`{"pattern":"f("}`:                    `error: the pattern is not an RE2 regular expression: missing closing ) in "f("; put \ before a literal ( [ { * + or ?`,
	})
	if got := ask(t, w, "search_files", `{"pattern":"tack"}`); !regexp.MustCompile(`^wide:1:…?(hay )*tack( hay)+…\n$`).MatchString(got) || len(got) > 500 {
		t.Errorf("a long line is shown as %.600q", got)
	}
}

func TestEndOfContext(t *testing.T) {
	w := workspace(t, map[string]string{"f": "a\nb\n"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, args := range map[string]string{"read_file": `{"path":"f","offset":2}`, "list_files": `{}`, "search_files": `{"pattern":"a"}`} {
		if _, err := run(ctx, w, name, args); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzCluesMissNothing(f *testing.F) {
	for _, pattern := range []string{"ab|cd", "a(bcd)?", "x*|abc", "(?i)sk", "(?i)σ", "[Aa]b+", "\uFFFD", `(ab|\d)cd`, "(abc){0,2}d"} {
		for _, line := range []string{"a", "1cd", "ſ\u212a", "ς", "Abb", "\xff", "d"} {
			f.Add(pattern, line)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, line string) {
		if m, err := newMatcher(pattern); err == nil && m.MatchString(line) && !m.possible([]byte(line)) {
			t.Errorf("%q matches %q, which holds none of its clues", pattern, line)
		}
	})
}

// BenchmarkSearch searches the source of Go's standard library and commands.
func BenchmarkSearch(b *testing.B) {
	root, err := exec.Command(testenv.Program(b, "go"), "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	w := Workspace{Dir: filepath.Join(strings.TrimSpace(string(root)), "src")}
	for name, pattern := range map[string]string{
		"literal": "ErrWaitDelay", "regexp": `func \w+WaitDelay`, "any case": "(?i)errwaitdelay|zebra", "no clue": `^\d{60}$`,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := run(b.Context(), w, "search_files", fmt.Sprintf(`{"pattern":%q}`, pattern)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestAnImageIsReadWhole(t *testing.T) {
	png := "\x89PNG\r\n\x1a\n" + strings.Repeat("\x00", 100_000)
	result, err := run(t.Context(), workspace(t, map[string]string{"a": png}), "read_file", pathArg("a"))
	if err != nil || len(result.Files) != 1 || result.Files[0].Type != "image/png" || string(result.Files[0].Data) != png {
		t.Errorf("got %d files, %v", len(result.Files), err)
	}
}
