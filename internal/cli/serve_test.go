//go:build unix

package cli_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/journal"
)

// A service is `agentos serve` in a workspace.
type service struct {
	workspace
	api.Client
	process *exec.Cmd
}

var signInLink = regexp.MustCompile(`Sign in: (\S+)/#token=(\S+)\n`)

func (w workspace) serve(args ...string) service {
	log, err := os.Create(filepath.Join(w.dir, "log"))
	w.must(err)
	defer log.Close()
	s := service{workspace: w, process: w.command("agentos", append([]string{"serve", "--listen=127.0.0.1:0"}, args...)...)}
	s.process.Stderr = log
	w.must(s.process.Start())
	w.Cleanup(func() { _ = s.process.Wait() }) // the test's context has killed it
	s.logs("#token=")
	link := signInLink.FindStringSubmatch(read(log.Name()))
	s.URL, s.Token = link[1], link[2]
	return s
}

func (s service) logs(text string) {
	if s.Helper(); eventually(func() bool { return strings.Contains(read(filepath.Join(s.dir, "log")), text) }) != nil {
		s.Fatalf("no %q in:\n%s", text, read(filepath.Join(s.dir, "log")))
	}
}

// client returns a command that has no config and no state of its own.
func (s service) client(args ...string) *exec.Cmd {
	cmd := s.command("agentos", args...)
	cmd.Dir, cmd.Env = s.TempDir(), append(cmd.Env, "AGENTOS_HOME=/dev/null/none", "AGENTOS_SERVER="+s.URL, "AGENTOS_TOKEN="+s.Token, "SSL_CERT_FILE="+filepath.Join(s.dir, "cert"))
	return cmd
}

func (w workspace) write(name, text string) {
	w.must(os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
}

func TestEveryCommandIsAClientOverTLS(t *testing.T) {
	deploy := mock.Reply{Calls: []mock.Call{{ID: "1", Name: "deploy", Args: `{"version":"1"}`}}}
	w := newWorkspace(t, deploy, deploy, mock.Reply{Text: "Shipped\x1b[2J."}, mock.Reply{Text: "Again."}, deploy, mock.Reply{Text: "New."})
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	w.must(err)
	w.write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	w.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s := w.serve("--tls-cert=cert", "--tls-key=key")
	if !strings.HasPrefix(s.URL, "https://") {
		t.Fatalf("it serves at %s", s.URL)
	}

	w.expect(s.client("run", "ops", "go"), 3, "deploy needs approval")
	id := w.runs()[0].ID
	secret, err := s.client("token", "create", "ci", "--role=operator").Output()
	w.must(err)
	operator := s
	operator.Token = string(secret)
	w.expect(operator.client("approve", id), 2, "needs an approver's role")
	edit := s.client("memory", "edit", "tenant/note")
	edit.Stdin = strings.NewReader("Ship on Tuesdays.")
	w.expect(edit, 0, "")
	for _, c := range []struct {
		status     int
		args, text string
	}{
		{0, "ps", "waits for approval"},
		{0, "policy explain " + id, "ask: critical"},
		{0, "policy try ops deploy --tenant=banned", "deny: policy rule 2"},
		{3, "revise " + id + " -m Later.", "needs approval"},
		{0, "pause " + id, "starts nothing"},
		{0, "approve " + id, "✓ deploy"},
		{0, "show " + id, `Shipped\u001b[2J.`},
		{0, "logs --follow " + id, "task.ended"},
		{0, "diff " + id, "changed no files"},
		{2, "undo " + id, "nothing to take back"},
		{0, "send " + id + " More.", "Again."},
		{3, "run ops go --key=k --json", `"state":"blocked"`},
		{3, "resume", "needs approval"},
		{0, "stop --agent=ops", "Cancelled 1 run."},
		{1, "run ops go", "has been stopped"},
		{0, "stop --lift --agent=ops", ""},
		{0, "usage --by=agent", "ops"},
		{0, "memory search tuesdays", "Ship on Tuesdays."},
		{0, "memory delete tenant/note", "Deleted: 1."},
		{2, "memory show tenant/note", "no such entry"},
		{0, "identity", "Ed25519"},
		{0, "audit --csv", "approved by admin"},
		{0, "forget " + id, "Forgot 2 runs."},
		{2, "show " + id, "not found"},
		{0, "token revoke ci", "operator"},
	} {
		w.expect(s.client(strings.Fields(c.args)...), c.status, c.text)
	}
	w.expect(operator.client("ps"), 2, "has been revoked")
	if state := read(filepath.Join(w.dir, "state", "journal.db")) + read(filepath.Join(w.dir, "state", "journal.db-wal")); strings.Contains(state, strings.TrimSpace(string(secret))) {
		t.Error("a token is stored as it is")
	}

	w.write("agentos.yaml", "agnets: {}")
	s.logs("keeps the old config")
	w.expect(s.client("run", "fresh"), 2, "no agent or workflow named")
	w.write("agentos.yaml", "agents: {fresh: {model: openai/small}}")
	s.logs("reloaded the config")
	w.expect(s.client("run", "fresh"), 0, "New.")
}

func TestSIGTERMLetsACriticalCallEnd(t *testing.T) {
	w := newWorkspace(t)
	w.write("after", "")
	s := w.serve()
	follower := s.client("run", "ops", "go", "--var=trusted=yes", w.script("deploy", 2))
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	w.must(err)
	defer out.Close()
	follower.Stdout, follower.Stderr = out, out
	w.must(follower.Start())
	// A client shows progress from the point at which it names the run.
	w.must(eventually(func() bool {
		return read(filepath.Join(w.dir, "held")) != "" && strings.Contains(read(out.Name()), ": ops")
	}))
	w.must(s.process.Process.Signal(syscall.SIGTERM))
	s.logs("draining")
	w.must(os.Remove(filepath.Join(w.dir, "after")))
	w.must(s.process.Wait())
	if run := w.runs()[0]; run.State != journal.Ready || len(w.effects()) != 1 {
		t.Errorf("it left the run %s (%s), after %v", run.State, run.Reason, w.effects())
	}

	again := w.command("agentos", "serve", "--listen="+strings.TrimPrefix(s.URL, "http://"))
	again.Env = append(again.Env, "AGENTOS_TOKEN="+s.Token)
	w.must(again.Start())
	t.Cleanup(func() { _ = again.Wait() })
	if err := follower.Wait(); err != nil || strings.Count(read(out.Name()), "✓ deploy") != 2 {
		t.Errorf("the client did not follow it through the restart: %v\n%s", err, read(out.Name()))
	}
	w.wantDistinctEffects(2)
}

func TestSIGKILLUnderLoadLosesNoAcceptedRun(t *testing.T) {
	w := newWorkspace(t)
	model := strings.TrimPrefix(w.script("probed", 1), "--model=")
	var mu sync.Mutex
	var accepted []string
	for round := range 4 {
		s := w.serve()
		var clients sync.WaitGroup
		for range 8 {
			clients.Go(func() {
				for {
					run, err := api.Start.Call(t.Context(), s.Client, api.NewRun{Name: "ops", Model: model, Vars: map[string]string{"trusted": "yes"}})
					if err != nil {
						return
					}
					mu.Lock()
					if accepted = append(accepted, run.ID); len(accepted) >= 40*(round+1) {
						_ = s.process.Process.Kill() // another client may have
					}
					mu.Unlock()
				}
			})
		}
		clients.Wait()
		_ = s.process.Wait()
	}
	s := w.serve()
	for _, id := range accepted {
		run, err := api.Run.Call(t.Context(), s.Client, api.Watch{ID: id, Until: api.Rest})
		if w.must(err); run.State != journal.Completed {
			t.Errorf("run %s is %s: %s", id, run.State, run.Reason)
		}
	}
	unfinished := func(run agentos.Status) bool { return !run.State.Ended() } // such as one whose reply was lost
	w.must(eventually(func() bool { return !slices.ContainsFunc(w.runs(), unfinished) }))
	if w.wantDistinctEffects(len(w.runs())); len(accepted) < 160 {
		t.Errorf("only %d runs were accepted", len(accepted))
	}
}

func TestARevokedTokenInTheServersShellIsNoAdmins(t *testing.T) {
	w := newWorkspace(t)
	secret, err := w.command("agentos", "token", "create", "shop", "--role=operator").Output()
	w.must(err)
	w.expect(w.command("agentos", "token", "revoke", "shop"), 0, "")
	w.env = []string{"AGENTOS_TOKEN=" + strings.TrimSpace(string(secret))}
	s := w.serve()
	s.Token = string(secret)
	w.expect(s.client("ps"), 2, "has been revoked")
}
