package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/mock"
)

// TestExamples runs each example in a copy of its folder. Its scripts check what each step was told.
func TestExamples(t *testing.T) {
	answers := map[string]string{
		"pipeline":  "Use cooler water, and steep briefly.",
		"parallel":  "Go ahead: cost, risk and effort are all low.",
		"debate":    "The motion carries, if someone owns the build cache.",
		"review":    "Steep. Sip. Slow down.",
		"hierarchy": `{"facts":"Search now works offline.","post":"The new release searches with no network."}`,
		"dag":       "The backup failed on a full disk. Severity is low.",
	}
	const root = "../../examples"
	examples, err := os.ReadDir(root)
	if err != nil || len(examples) != len(answers)+4 { // improve_test.go and jobs_test.go run the others
		t.Fatalf("%d examples for %d answers: %v", len(examples), len(answers), err)
	}
	for name, want := range answers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, s := t.TempDir(), mock.New()
			defer s.Close()
			if err := os.CopyFS(dir, os.DirFS(filepath.Join(root, name))); err != nil {
				t.Fatal(err)
			}
			var progress strings.Builder
			cmd := exec.CommandContext(t.Context(), "agentos", "run", name, "any prompt")
			cmd.Dir, cmd.Env, cmd.Stderr = dir, environment(t.TempDir(), s), &progress
			out, err := cmd.Output()
			if got := strings.TrimSpace(string(out)); err != nil || got != want {
				t.Errorf("got %q (%v), want %q\n%s", got, err, want, &progress)
			}
		})
	}
}
