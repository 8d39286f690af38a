package ignore

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// In b**/a the stars are ordinary by git's manual, but git 2.39 lets them span folders.
var starsAfterText = regexp.MustCompile(`[^/\n]\*\*`)

func FuzzRulesAgreeWithGit(f *testing.F) {
	if testing.Short() {
		f.Skip("it starts git")
	}
	names := []string{"a/a/a", "a/a/b", "a/b", "ab", "b/a", "b/b/a.b", "ba/b", "{a}", "#a", "!a", "a b"}
	dir := f.TempDir()
	git := func(args ...string) string {
		out, err := exec.Command("git", append([]string{"-C", dir, "-c", "core.ignoreCase=false"}, args...)...).Output()
		if err != nil {
			panic(err)
		}
		return string(out)
	}
	git("init")
	root, err := os.OpenRoot(dir)
	for _, name := range names {
		if err != nil || root.MkdirAll(path.Dir(name), 0o700) != nil || root.WriteFile(name, nil, 0o600) != nil {
			f.Fatal("cannot write", name, err)
		}
	}
	f.Cleanup(func() { root.Close() })
	for _, text := range []string{"*\n!*/\n!*.b", "a/**\r\n!a/b", "/b/\n**/a/a", "{a}\n\\#a\n\\!a\n[!b]?", "a\\ b  "} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Trim(text, "ab.*?/![]{}#\\- \r\n") != "" || starsAfterText.MatchString(text) {
			return
		} else if err := os.WriteFile(filepath.Join(dir, File), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		rules, kept := Rules{}.With(root, File, "."), strings.Split(git("ls-files", "-zo", "--exclude-per-directory", File), "\x00")
		for _, name := range names {
			ignored := false
			for at := name; at != "."; at = path.Dir(at) {
				ignored = ignored || rules.Ignore(at, at != name)
			}
			if ignored == slices.Contains(kept, name) {
				t.Fatalf("by %q, %s is ignored: %t, and git disagrees", text, name, ignored)
			}
		}
	})
}
