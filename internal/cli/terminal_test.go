//go:build unix

package cli_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/agentos/agentos/internal/mock"
)

type terminal struct {
	workspace
	cmd    *exec.Cmd
	keys   *os.File
	screen string // the file that holds all that it has shown
}

func (w workspace) terminal(kind string, args ...string) terminal {
	t := terminal{workspace: w, cmd: w.command("agentos", args...), screen: filepath.Join(w.dir, "screen")}
	t.cmd.Env = append(t.cmd.Env, "TERM="+kind, "NO_COLOR=1")
	screen, err := os.Create(t.screen)
	w.must(err)
	t.keys, err = pty.StartWithSize(t.cmd, &pty.Winsize{Rows: 24, Cols: 80})
	w.must(err)
	go func() { _, _ = io.Copy(screen, t.keys) }() // it ends in an error when the command does
	w.Cleanup(func() { t.keys.Close(); screen.Close() })
	return t
}

// on waits for text to be shown, and then types keys.
func (t terminal) on(text, keys string) {
	if t.Helper(); eventually(func() bool { return strings.Contains(read(t.screen), text) }) != nil {
		t.Fatalf("never saw %q in:\n%s", text, read(t.screen))
	}
	if keys != "" {
		_, err := t.keys.WriteString(keys)
		t.must(err)
	}
}

func TestTextStreamsAndApprovalsAreAskedInPlace(t *testing.T) {
	w := newWorkspace(t,
		mock.Reply{Text: "Shipping now", Hang: true, Calls: []mock.Call{{ID: "a", Name: "deploy", Args: `{"version":"1"}`}}},
		mock.Reply{Calls: []mock.Call{{ID: "b", Name: "deploy", Args: `{"version":"2"}`}}},
		mock.Reply{Text: "Shipped."})
	term := w.terminal("xterm", "run", "ops", "ship")
	term.on("Shipping now", "yes\n") // typed before the question, so it answers nothing
	term.on("yes", "")
	w.mock.Release()
	term.on("later >", "v\n")
	term.on("instead?", "Use 2.\n")
	term.on(`{"version":"2"}`, "a\n")
	term.on("completed", "")
	w.must(term.cmd.Wait())
	w.wantDistinctEffects(1)
	if screen := read(term.screen); strings.Count(screen, "Shipped.") != 1 {
		t.Errorf("want the answer once:\n%s", screen)
	}
}

func TestPsSaysWhyInANarrowWindow(t *testing.T) {
	w := newWorkspace(t, mock.Reply{Calls: []mock.Call{{ID: "a", Name: "deploy"}}})
	w.expect(w.command("agentos", "run", "ops", "ship"), 3, "blocked")
	term := w.terminal("xterm", "ps")
	term.on("└ waits for approval of deploy", "")
	w.must(term.cmd.Wait())
}

func TestNoTerminalObeysTheModel(t *testing.T) {
	for _, kind := range []string{"xterm", "dumb"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorkspace(t, mock.Reply{Text: "\x1b]0;title\a"})
			term := w.terminal(kind, "run", "ops", "hello")
			term.on("completed", "")
			w.must(term.cmd.Wait())
			if screen := read(term.screen); !strings.Contains(screen, `\u001b]0;title\u0007`) {
				t.Errorf("got %q", screen)
			}
		})
	}
}
