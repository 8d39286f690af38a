package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
)

func FuzzGitAppliesADiff(f *testing.F) {
	f.Add("a b", "one\r\ntwo", "one\r\n2\n")
	f.Add("\"明天\"\t", "--- a\n", "")
	f.Add("a ", "", "\\ No newline at end of file")
	f.Fuzz(func(t *testing.T, name, before, after string) {
		name = "f" + name
		all, path := name+before+after, filepath.Join(t.TempDir(), name)
		if before == after || !utf8.ValidString(name) || !utf8.ValidString(before) || !utf8.ValidString(after) || strings.ContainsRune(all, 0) ||
			strings.Contains(name, "/") || strings.Contains(strings.ToLower(name), "git") || os.WriteFile(path, []byte(before), 0o600) != nil {
			t.Skip("no edit to a text file")
		}
		texts := map[string]string{"old": before, "new": after}
		edit := journal.Edit{Path: name, Old: journal.Version{Blob: "old", Mode: journal.Regular}, New: journal.Version{Blob: "new", Mode: journal.Regular}}
		diff, err := Diff([]journal.Edit{edit}, func(hash string) ([]byte, error) { return []byte(texts[hash]), nil })
		if err != nil {
			t.Fatal(err)
		}
		git := exec.CommandContext(t.Context(), testenv.Program(t, "git"), "apply", "--whitespace=nowarn")
		git.Dir, git.Stdin = filepath.Dir(path), strings.NewReader(diff)
		said, _ := git.CombinedOutput()
		if got, _ := os.ReadFile(path); string(got) != after {
			t.Errorf("git made %q of\n%s%s", got, diff, said)
		}
	})
}
