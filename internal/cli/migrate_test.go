//go:build unix

package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
)

// A move is a workspace on SQLite, and the same one, there, with a database.
type move struct {
	workspace
	there workspace
	url   string
	db    *pgx.Conn
}

const movePassword = "not-to-be-shown"

func newMove(t *testing.T) move {
	m := move{workspace: newWorkspace(t)}
	m.url = strings.Replace(testenv.Postgres(t), "postgres@", "postgres:"+movePassword+"@", 1)
	m.there = m.workspace
	m.there.env = []string{"AGENTOS_DATABASE=" + m.url}
	var err error
	m.db, err = pgx.Connect(t.Context(), m.url)
	m.must(err)
	return m
}

func (m move) sql(statement string) {
	m.Helper()
	_, err := m.db.Exec(m.Context(), statement)
	m.must(err)
}

func (m move) number(query string) (n int) {
	m.Helper()
	m.must(m.db.QueryRow(m.Context(), query).Scan(&n))
	return n
}

// prints returns the output of a command, which must exit with a status.
func (w workspace) prints(status int, words ...string) string {
	w.Helper()
	cmd, stderr := w.command("agentos", words...), new(strings.Builder)
	cmd.Stderr = stderr
	out, _ := cmd.Output()
	if cmd.ProcessState.ExitCode() != status || strings.Contains(string(out)+stderr.String(), movePassword) {
		w.Fatalf("%v: %v\n%s%s", words, cmd.ProcessState, out, stderr)
	}
	return string(out)
}

// latest returns the id of the newest run.
func (w workspace) latest() string { return w.runs()[0].ID }

func (w workspace) remember(path, text string) {
	w.Helper()
	edit := w.command("agentos", "memory", "edit", path)
	edit.Stdin = strings.NewReader(text)
	w.expect(edit, 0, "")
}

// embeddings serves vectors in which cats and kittens are alike.
func embeddings(t *testing.T) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct {
			Input []string `json:"input"`
		}
		_ = json.UnmarshalRead(r.Body, &in) // the client refuses an answer with too few
		var data []string
		for i, text := range in.Input {
			vector := "[0, 1, 0.5]"
			if strings.Contains(text, "cat") || strings.Contains(text, "kitten") {
				vector = "[1, 0, -0.25]"
			}
			data = append(data, fmt.Sprintf(`{"index": %d, "embedding": %s}`, i, vector))
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"data": [`+strings.Join(data, ",")+`], "usage": {"prompt_tokens": 3}}`)
	}))
	t.Cleanup(s.Close)
	return s.URL
}

const migrating = `
models: {near: {provider: openai, model: embed, base_url: "%s"}}
memory: {embeddings: near}
budgets: {day: {tokens: 1000000}}
notify: [{command: [sh, -c, "cat >> notices"]}]
tools:
  deploy: {command: ["true"]}
  note: {command: [sh, effect.sh], effect: idempotent}
agents:
  say: {model: script/say.yaml}
  far: {model: script/say.yaml, label: gpu}
  ops: {model: script/say.yaml, tools: [note]}
  editor: {model: script/edit.yaml, tools: [remember, write_file, deploy]}
workflows:
  ship: {steps: {first: {agent: say}, ok: {sign_off: Ship it, needs: [first]}, last: {agent: say, needs: [ok]}}}
  timed: {steps: {ci: {callback: the build, timeout: 2s}}}
`

func TestMigrateMovesAllAndWaitingTasksGoOn(t *testing.T) {
	m := newMove(t)
	m.write("agentos.yaml", fmt.Sprintf(migrating, embeddings(t)))
	m.write("say.yaml", "- text: \"Said\\0.\"\n- text: Again.\n")
	m.write("edit.yaml", "- calls: [{tool: remember, args: {path: tenant/pet, text: Unread.}}]\n"+ // which shows it the version to replace
		"- calls: [{tool: remember, args: {path: tenant/pet, text: The cat is grey.}}, {tool: write_file, args: {path: new.txt, content: one}}]\n"+
		"- calls: [{tool: deploy}]\n- text: Edited.\n")
	m.remember("tenant/day", "Ship on Tuesdays.")
	m.remember("tenant/pet", "The cat is black.")
	start := func(status int, words ...string) string {
		m.prints(status, append([]string{"run"}, words...)...)
		return m.latest()
	}
	thread := start(0, "say", "hello", "--key=first")
	m.prints(0, "send", thread, "more")
	asking, flow := start(3, "editor", "go"), start(3, "ship")
	m.write("before", "")
	killed := m.command("agentos", "run", "ops", "go", m.script("note", 1))
	killed.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	m.must(killed.Start())
	m.must(eventually(func() bool { return read(filepath.Join(m.dir, "held")) != "" }))
	m.expect(m.there.command("agentos", "migrate"), 1, "another process is using it")
	m.must(syscall.Kill(-killed.Process.Pid, syscall.SIGKILL))
	_ = killed.Wait()
	orphan, timed := m.latest(), start(3, "timed")
	ready, labelled := start(0, "say", "later", "--detach"), start(0, "far", "later", "--detach")
	token := m.prints(0, "token", "create", "ci", "--role=admin")
	m.prints(0, "stop", "--tenant=rogue")
	found := m.prints(0, "memory", "search", "kitten", "--json")
	forgotten := start(0, "say", "private") // it has the last events, whose positions must not be given out again
	m.prints(0, "forget", forgotten)
	m.write("audit", m.prints(0, "audit", "--export"))
	views := [][]string{{"usage"}, {"usage", "--by=agent"}, {"stop"}, {"identity"}, {"memory", "list"}, {"logs", asking}, {"logs", flow}, {"logs", thread}, {"show", flow}, {"token", "list"}}
	look := func(w workspace) (all []string) {
		for _, words := range views {
			all = append(all, w.prints(0, append(words, "--json")...))
		}
		return all
	}
	before, notices := look(m.workspace), m.notices()

	// A node that has only started is in the way while it runs, and leaves a key and cursors.
	early := m.there
	early.env = append(slices.Clip(early.env), "AGENTOS_HOME="+t.TempDir())
	node := early.serve()
	m.expect(node.client("identity"), 0, "")
	m.expect(m.there.command("agentos", "migrate"), 1, "stop every node")
	m.must(node.process.Process.Signal(syscall.SIGTERM))
	m.must(node.process.Wait())
	m.sql("DELETE FROM agentos.records WHERE kind = 'token'; INSERT INTO agentos.records VALUES ('otlp', 'new', '{\"pos\":0}')")

	var done config.Migrated
	m.must(json.Unmarshal([]byte(m.there.prints(0, "migrate", "--json")), &done))
	host, _ := os.Hostname()
	if needs := fmt.Sprint(done.Waiting); done.Memory != 2 || done.Rows["forgotten"] != 1 || !strings.Contains(needs, host) || !strings.Contains(needs, "gpu") {
		t.Errorf("it says %+v", done)
	}
	if m.number("SELECT count(*) FROM agentos.records WHERE kind = 'otlp'") > 0 || m.number("SELECT pos - (SELECT max(pos) FROM agentos.events) FROM agentos.head") <= 0 {
		t.Error("a cursor would read all history again, or a position be given out twice")
	}
	for i, after := range look(m.there) {
		if after != before[i] {
			t.Errorf("%v was\n%s\nand is\n%s", views[i], before[i], after)
		}
	}
	if now := m.there.prints(0, "memory", "search", "kitten", "--json"); now != found || !strings.Contains(now, "black") {
		t.Errorf("a search by vector found\n%s\nand finds\n%s", found, now)
	}
	m.there.prints(0, "audit", "--against=audit")
	m.expect(m.there.command("agentos", "migrate"), 0, "has already moved")
	m.expect(m.command("agentos", "resume"), 1, "its runs have moved to the PostgreSQL at 127.0.0.1:")
	m.prints(1, "ps")
	m.expect(m.there.command("agentos", "run", "say", "hello", "--key=first", "--json"), 0, thread)

	m.must(os.Remove(filepath.Join(m.dir, "before")))
	m.there.env = append(m.there.env, "AGENTOS_LABELS=gpu")
	node = m.there.serve()
	node.Token = token
	for _, id := range []string{asking, flow} {
		m.expect(node.client("approve", id), 0, "")
	}
	for id, state := range map[string]journal.State{asking: journal.Completed, flow: journal.Completed, orphan: journal.Completed,
		ready: journal.Completed, labelled: journal.Completed, timed: journal.Failed} {
		if eventually(func() bool {
			return m.number(fmt.Sprintf("SELECT count(*) FROM agentos.tasks WHERE id = '%s' AND state = '%s'", id, state)) == 1
		}) != nil {
			t.Fatal(m.there.prints(0, "show", id))
		}
	}
	m.expect(node.client("memory", "show", "tenant/pet"), 0, "The cat is grey.")
	m.expect(node.client("show", forgotten), 2, "")
	m.must(eventually(func() bool { return strings.Contains(strings.TrimPrefix(m.notices(), notices), ready) }))
	if since := strings.TrimPrefix(m.notices(), notices); read(filepath.Join(m.dir, "new.txt")) != "one" || strings.Contains(since, thread) {
		t.Errorf("its file has not landed, or old notices came again:\n%s", since)
	}
	m.there.prints(0, "audit", "--against=audit")
}

func TestAKilledMigrationNeverLeavesTwoCopies(t *testing.T) {
	m := newMove(t)
	m.prints(3, "run", "ops", "go", m.script("deploy", 1))
	m.remember("tenant/day", "Ship on Tuesdays.")
	id := m.latest()
	m.there.prints(0, "ps")
	m.sql("CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END'")
	const held = "FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
	// kill ends a migration that waits in a trigger, and either stops its transaction or lets that go on.
	kill := func(when string, stop bool) {
		m.sql("CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON agentos.events INITIALLY " + when + " FOR EACH ROW EXECUTE FUNCTION hold()")
		m.sql("SELECT pg_advisory_lock(1)")
		cmd := m.there.command("agentos", "migrate")
		m.must(cmd.Start())
		m.must(eventually(func() bool { return m.number("SELECT count(*) "+held) > 0 }))
		m.must(cmd.Process.Kill())
		if _ = cmd.Wait(); stop {
			m.sql("SELECT pg_terminate_backend(pid, 60000) " + held)
		}
		m.sql("SELECT pg_advisory_unlock(1); DROP TRIGGER hold ON agentos.events")
		if got := m.number("SELECT count(*) FROM agentos.tasks"); got == 0 != stop {
			t.Fatalf("the database has %d tasks", got)
		}
	}
	kill("IMMEDIATE", true)
	m.expect(m.command("agentos", "ps"), 0, id)
	kill("DEFERRED", true)
	m.expect(m.command("agentos", "approve", id), 1, "has not finished: run `agentos migrate` again")
	kill("DEFERRED", false)
	m.expect(m.command("agentos", "approve", id), 1, "has not finished")
	m.sql("CREATE DATABASE other")
	other := "--database=" + strings.Replace(m.url, "/postgres?", "/other?", 1)
	m.expect(m.command("agentos", "migrate", other), 1, "again with that database")
	m.expect(m.there.command("agentos", "migrate"), 0, "has already moved")
	m.expect(m.command("agentos", "migrate", other), 1, "its runs have moved")
	m.expect(m.there.command("agentos", "approve", id), 0, "Done.")
	m.expect(m.there.command("agentos", "memory", "show", "tenant/day"), 0, "Tuesdays")
	m.wantDistinctEffects(1)

	m.must(os.Remove(filepath.Join(m.dir, "state", "migrated.json")))
	m.expect(m.there.command("agentos", "migrate"), 1, "already has runs")
	m.expect(m.command("agentos", "ps"), 0, "waits for approval")
}

func TestMigrateRefusesAndChangesNothing(t *testing.T) {
	m := newMove(t)
	m.expect(m.command("agentos", "migrate"), 2, "AGENTOS_DATABASE or --database")
	m.expect(m.there.command("agentos", "migrate"), 1, "no state to migrate")
	m.expect(m.there.command("agentos", "migrate", "--server="+m.mock.URL), 2, "run this on its machine")
	m.prints(0, "run", "ops", "go", m.script("none", 0))
	m.remember("tenant/day", "Tuesday")

	idle, err := agentos.Open(t.Context(), agentos.Config{Home: filepath.Join(m.dir, "state")})
	m.must(err)
	m.expect(m.there.command("agentos", "migrate"), 1, "another process is using it")
	m.must(idle.Store().Replace(t.Context(), journal.Record{Kind: "odd", Name: "a\x00", Value: "1"}, ""))
	m.must(idle.Close())
	m.expect(m.there.command("agentos", "migrate"), 1, `"a\x00" has a NUL`)
	idle, err = agentos.Open(t.Context(), agentos.Config{Home: filepath.Join(m.dir, "state")})
	m.must(err)
	m.must(idle.Store().Replace(t.Context(), journal.Record{Kind: "odd", Name: "a\x00"}, "1"))
	m.must(idle.Close())

	m.there.remember("tenant/day", "Friday")
	m.expect(m.there.command("agentos", "migrate"), 1, "already has entries")
	if m.number("SELECT count(*) FROM agentos.events") > 0 || len(m.runs()) != 1 {
		t.Error("a migration that failed has moved something")
	}
	m.there.prints(0, "memory", "delete", "tenant/day")
	token := m.there.prints(0, "token", "create", "early")
	m.expect(m.there.command("agentos", "migrate"), 0, "1 task and")
	node := m.there.serve()
	node.Token = token
	m.expect(node.client("memory", "show", "tenant/day"), 0, "Tuesday")
	if m.number("SELECT count(*) FROM pg_extension WHERE extname = 'vector'") > 0 {
		t.Error("memory with no vectors needs pgvector")
	}
}

func TestNodesShareMemoryAndAKeyButNoBackup(t *testing.T) {
	m := newMove(t)
	machine := func() workspace {
		w := m.there
		w.env = append(slices.Clip(w.env), "AGENTOS_HOME="+t.TempDir())
		return w
	}
	var racers sync.WaitGroup
	keys := make([]string, 6)
	for i := range keys {
		cmd := machine().command("agentos", "identity")
		racers.Go(func() { out, _ := cmd.Output(); keys[i] = string(out) })
	}
	if racers.Wait(); len(slices.Compact(keys)) != 1 || !strings.Contains(keys[0], "Ed25519") {
		t.Errorf("the keys are %q", keys)
	}

	machine().remember("tenant/day", "Tuesday")
	m.expect(machine().command("agentos", "memory", "show", "tenant/day"), 0, "Tuesday")
	elsewhere := m.there
	elsewhere.dir = t.TempDir()
	m.must(furnish(elsewhere.dir))
	m.expect(elsewhere.command("agentos", "memory", "show", "tenant/day"), 2, "no such entry")
	elsewhere.write("agentos.yaml", "memory: {store: sqlite, at: own.db}\n"+string(sharedConfig))
	if elsewhere.remember("tenant/day", "Friday"); read(filepath.Join(elsewhere.dir, "own.db")) == "" {
		t.Error("a store that the config names was not used")
	}

	joined := config.Loader{Home: t.TempDir(), Database: m.url}.Empty()
	for want, cfg := range map[string]agentos.Config{"<nil>": joined, "set Memory.Open": {Home: joined.Home, Cluster: joined.Cluster}} {
		rt, err := agentos.Open(t.Context(), cfg)
		m.must(err)
		if _, err := rt.Knowledge(t.Context(), "", ""); !strings.Contains(fmt.Sprint(err), want) || read(filepath.Join(cfg.Home, "memory.db")) != "" {
			t.Errorf("a program's memory: got %v, want %s and no file", err, want)
		}
		m.must(rt.Close())
	}

	archive := filepath.Join(m.dir, "archive")
	for _, cmd := range []*exec.Cmd{m.there.command("agentos", "backup", archive), m.there.serve().client("backup", archive), m.there.command("agentos", "restore", "effect.sh")} {
		m.expect(cmd, 2, "pg_dump")
	}
	if left, _ := filepath.Glob(filepath.Join(m.dir, "*archive*")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestDoctorTestsTheDatabaseAndRedis(t *testing.T) {
	m := newMove(t)
	m.write("say.yaml", "- text: Said.\n")
	m.write("agentos.yaml", "agents: {say: {model: script/say.yaml}}")
	redis := testenv.Valkey(t)
	m.there.env = append(m.there.env, "AGENTOS_REDIS="+redis)
	if out := m.there.prints(0, "doctor"); !strings.Contains(out, "✓ database: 127.0.0.1:") || !strings.Contains(out, "✓ memory") || !strings.Contains(out, "✓ Redis") {
		t.Error(out)
	}
	m.there.env = append(m.there.env, "AGENTOS_REDIS="+redis+"/9999", "AGENTOS_DATABASE="+strings.Replace(m.url, "/postgres?", "/absent?", 1))
	if out := m.there.prints(1, "doctor"); !strings.Contains(out, "✗ database: cannot connect") || !strings.Contains(out, "✗ Redis: cannot use") {
		t.Error(out)
	}
}
