//go:build unix

package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
	"github.com/agentos/agentos/sandbox/process"
)

// newJob returns a copy of an example that has a README.
func newJob(t *testing.T, example string, replies ...mock.Reply) workspace {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	w := newWorkspace(t, replies...)
	home := w.dir
	w.dir = filepath.Join(home, example)
	w.env = []string{"HOME=" + home, "AGENTOS_HOME=" + filepath.Join(home, "state")}
	w.must(os.CopyFS(w.dir, os.DirFS(filepath.Join("../../examples", example))))
	return w
}

var consoleBlock = regexp.MustCompile("(?s)```console(\n.*?)\n```")

// followReadme types the README's commands into one shell. Each must succeed, and print the lines under it
// in that order, in which … stands for any text. Together they must use up the mock's replies.
func (w workspace) followReadme() {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.must(free.Close())
	readme := strings.ReplaceAll(read(filepath.Join(w.dir, "README.md")), "127.0.0.1:7600", free.Addr().String())
	var steps []string
	for _, block := range consoleBlock.FindAllStringSubmatch(readme, -1) {
		steps = append(steps, strings.Split(block[1], "\n$ ")[1:]...)
	}
	script := "exec 2>&1\n"
	for _, step := range steps {
		command, _, _ := strings.Cut(step, "\n")
		script += command + "\nprintf '\\0%d\\n' $?\n"
	}
	shell := w.command("bash", "-c", script)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := shell.StdoutPipe()
	w.must(err)
	w.must(shell.Start())
	kill := func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) } // its servers too
	patience := time.AfterFunc(time.Minute, kill)
	defer func() { patience.Stop(); kill(); _ = shell.Wait() }()

	output := bufio.NewReader(pipe)
	for _, step := range steps {
		command, shown, _ := strings.Cut(step, "\n")
		got, _ := output.ReadString(0)
		status, _ := output.ReadString('\n')
		w.Logf("$ %s\n%s", command, strings.TrimSuffix(got, "\x00"))
		want := strings.NewReplacer("…", ".*", "\n", `(?s:.*)`).Replace(regexp.QuoteMeta(shown))
		if status != "0\n" || !regexp.MustCompile(want).MatchString(got) {
			w.Fatalf("got status %q, want 0 and:\n%s\nThe server logged:\n%s", status, shown, read(filepath.Join(w.dir, "log")))
		}
	}
	if left := w.mock.Unplayed(); left > 0 {
		w.Errorf("%d replies were not asked for", left)
	}
}

// wantTold checks that a request to the model, counted from 0, has some text.
func (w workspace) wantTold(request int, text string) {
	w.Helper()
	if history := fmt.Sprint(w.mock.Requests()[request].Messages); !strings.Contains(history, text) {
		w.Errorf("no %q in request %d: %s", text, request, history)
	}
}

// calling returns a reply that calls tools, given as pairs of a name and its arguments.
func calling(pairs ...string) (r mock.Reply) {
	for i := 0; i < len(pairs); i += 2 {
		r.Calls = append(r.Calls, mock.Call{ID: fmt.Sprint("call", i), Name: pairs[i], Args: pairs[i+1]})
	}
	r.Usage = &mock.Usage{Input: 500, Output: 50}
	return r
}

func saying(text string) mock.Reply {
	return mock.Reply{Text: text, Usage: &mock.Usage{Input: 500, Output: 50}}
}

func TestIssueExample(t *testing.T) {
	testenv.Program(t, "python3")
	if err := process.New().Check(); err != nil {
		testenv.Missing(t, err.Error())
	}
	w := newJob(t, "issue",
		calling("edit_file", `{"path":"slug.py","old":"title.lower().replace(\" \", \"-\")","new":"\"-\".join(title.lower().split())"}`),
		saying("Split on white space."),
		calling("shell", `{"command":"git diff HEAD"}`, "shell", `{"command":"git diff HEAD --output=review.txt"}`),
		saying(`{"ok":false,"why":"It has no test."}`),
		calling("edit_file", `{"path":"test_slug.py","old":"Green Tea","new":"Green  Tea"}`),
		saying("Split on white space, and test it."),
		saying(`{"ok":true,"why":"It fixes the issue, with a test."}`),

		calling("write_file", `{"path":".github/workflows/leak.yml","content":"on: push\n"}`),
		saying("Tidied."),
		saying(`{"ok":true,"why":"Tidy."}`))
	w.env = append(w.env, "ANTHROPIC_BASE_URL="+w.mock.URL, "ANTHROPIC_API_KEY="+mock.Key)
	w.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	w.followReadme()
	w.wantTold(0, "$(touch pwned)")
	w.wantTold(3, `+    return "-".join`)
	w.wantTold(4, "It has no test.")
	w.wantTold(3, "refused and put back: review.txt")
	w.expect(w.command("git", "log", "-1", "--format=%b", "origin/issue-7"), 0, "and test it.\n\nReview:")
}

func TestRefundsExample(t *testing.T) {
	testenv.Program(t, "python3")
	testenv.Program(t, "curl")
	w := newJob(t, "refunds",
		calling("refund", `{"usd":20}`), saying("Paid 20 dollars."),
		calling("refund", `{"usd":40}`, "refund", `{"usd":40}`), saying("Paid 80 dollars."),
		calling("refund", `{"usd":30}`), saying("There is no more to pay."))
	w.followReadme()
	if paid := read(filepath.Join(w.dir, "paid.txt")); !regexp.MustCompile(`^north A1 20 \S+\n(north A2 40 \S+\n){2}$`).MatchString(paid) {
		t.Errorf("the books are:\n%s", paid)
	}
}

func TestNotesExample(t *testing.T) {
	w := newJob(t, "notes",
		saying(`"The tyres take 6 bar" [ref 1]`), saying(`"The tyres take 4 bar" [ref 1]`),
		calling("files__read_multiple_files", `{"paths":["bicycle.md","boiler.md"]}`),
		calling("files__write_file", `{"path":"boiler.md","content":""}`, "files__write_file", `{"path":"digest.md","content":"- Oil the chain.\n"}`),
		saying("Written."))
	node := w.nodeUsing("@modelcontextprotocol/server-filesystem").Path
	w.env = append(w.env, "LOCAL_URL="+w.mock.URL+"/v1", "LOCAL_KEY="+mock.Key,
		"PATH="+filepath.Dir(node)+":"+filepath.Join(testenv.Tools(), "npm/node_modules/.bin")+":"+os.Getenv("PATH"))
	store, err := sqlite.Open(filepath.Join(w.dir, "../state"))
	w.must(err)
	defer store.Close()
	night := make(chan error, 1)
	go func() { night <- bringScheduleForward(t.Context(), store) }()
	w.followReadme()
	w.must(<-night)
	w.wantTold(3, "oil the chain")
	if read(filepath.Join(w.dir, "memory/default/shared/boiler.md")) == "" {
		t.Error("the digester has emptied a note")
	}
}

// bringScheduleForward waits for a server to record a schedule's next time, and makes that overdue.
func bringScheduleForward(ctx context.Context, store *sqlite.Store) error {
	var turns []journal.Record
	if err := eventually(func() bool {
		turns, _ = store.Records(ctx, "schedule", "")
		return len(turns) == 1
	}); err != nil {
		return err
	}
	return store.Replace(ctx, journal.Record{Kind: "schedule", Name: turns[0].Name, Value: `{"due":"2020-01-01T02:00:00Z"}`}, turns[0].Value)
}
