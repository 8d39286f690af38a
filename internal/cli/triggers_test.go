//go:build unix

package cli_test

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
)

const triggersConfig = `workflows:
  ship: {steps: {ci: {callback: the build}, ok: {sign_off: Ship it, needs: [ci]}}}
notify:
  - {command: [sh, -c, "test ! -e down && cat >> notices"]}
`

func (w workspace) put(name, text string) {
	w.must(os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o600))
}

func (w workspace) notices() string { return read(filepath.Join(w.dir, "notices")) }

func TestACommandNotifiesBeforeItExitsAndKeepsWhatFails(t *testing.T) {
	w := newWorkspace(t)
	w.put("agentos.yaml", triggersConfig)
	w.put("down", "")
	w.expect(w.command("agentos", "run", "ship"), 3, "agentos callback ")
	id := w.runs()[0].ID
	w.expect(w.command("agentos", "callback", id+".ci.1", "green"), 3, "notify[0] will be tried again")
	w.must(os.Remove(filepath.Join(w.dir, "down")))
	w.expect(w.command("agentos", "approve", id), 0, "green")
	w.expect(w.command("agentos", "audit"), 0, "")
	w.expect(w.command("agentos", "run", "ask", "hello", w.script("none", 0)), 0, "Done.") // a built-in runs no command of a config that it only found
	if got := w.notices(); !regexp.MustCompile(`^.*"event":"waiting".*\n.*"event":"ended".*\n$`).MatchString(got) {
		t.Errorf("the notices are:\n%s", got)
	}
}

func TestAServerIsTriggeredAndNotifiesAcrossAKill(t *testing.T) {
	const secret = "0123456789abcdef"
	w := newWorkspace(t)
	w.put("agentos.yaml", triggersConfig)
	w.put("down", "")
	serve := func() (address string, kill func()) {
		cmd := w.command("agentos", "serve", "--listen=127.0.0.1:0")
		stderr, err := cmd.StderrPipe()
		w.must(err)
		w.must(cmd.Start())
		var line string
		for said := bufio.NewReader(stderr); !strings.HasPrefix(line, "AgentOS serves"); { // a schedule's next time may come first
			line, err = said.ReadString('\n')
			w.must(err)
		}
		words := strings.Fields(line)
		return words[len(words)-1], func() { w.must(cmd.Process.Kill()); _ = cmd.Wait() }
	}
	address, kill := serve()
	post := func(hook, body string) bool {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address+"/hooks/"+hook, strings.NewReader(body))
		w.must(err)
		r.Header.Set("X-Gitlab-Token", secret)
		reply, err := http.DefaultClient.Do(r)
		w.must(err)
		defer reply.Body.Close()
		return reply.StatusCode == http.StatusOK
	}
	w.put("agentos.yaml", triggersConfig+`schedules:
  yearly: {cron: "@yearly", run: ship}
webhooks:
  push: {secret: `+secret+`, run: ship}
  ci: {secret: `+secret+`, callback: "{{ body.to }}", result: "{{ body.status }}"}
`)
	w.must(eventually(func() bool { return post("push", "{}") }))
	id := w.runs()[0].ID
	if !post("ci", `{"to":"`+id+`.ci.1","status":"green"}`) {
		t.Fatal("the callback was refused")
	}
	store, err := sqlite.Open(filepath.Join(w.dir, "state"))
	w.must(err)
	defer store.Close()
	var turns []journal.Record
	w.must(eventually(func() bool {
		turns, _ = store.Records(t.Context(), "schedule", "")
		return len(turns) == 1 && strings.Contains(w.runs()[0].Reason, "sign_off")
	}))
	kill()
	request := w.runs()[0].Requests[0].ID

	missed := journal.Record{Kind: "schedule", Name: turns[0].Name, Value: `{"due":"` + time.Now().UTC().AddDate(-3, 0, 0).Format(time.RFC3339) + `"}`}
	w.must(store.Replace(t.Context(), missed, turns[0].Value))
	w.must(os.Remove(filepath.Join(w.dir, "down")))
	address, kill = serve()
	defer kill()
	link := `"link":"` + address + "/runs/" + id + "#" + request
	w.must(eventually(func() bool { return strings.Contains(w.notices(), link) && len(w.runs()) > 1 }))
	if runs := w.runs(); len(runs) != 2 || runs[0].Caller != "schedule:yearly" {
		t.Errorf("the runs are %+v", runs)
	}
}
