//go:build unix

package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/postgres"
)

// A cluster is a workspace whose runs are in PostgreSQL.
type cluster struct {
	workspace
	database *testenv.PostgresServer
	store    *postgres.Store
}

func newCluster(t *testing.T) cluster {
	if testing.Short() {
		t.Skip("it waits for leases to run out")
	}
	c := cluster{workspace: newWorkspace(t), database: testenv.StartPostgres(t)}
	c.env = []string{"AGENTOS_DATABASE=" + c.database.URL}
	var err error
	c.store, err = postgres.Open(t.Context(), c.database.URL, t.TempDir())
	c.must(err)
	t.Cleanup(func() { c.store.Close() })
	return c
}

// node starts one with a state folder of its own, as on another machine.
func (c cluster) node(env ...string) service {
	w := c.workspace
	w.env = slices.Concat(w.env, []string{"AGENTOS_HOME=" + c.TempDir()}, env)
	_ = os.Remove(filepath.Join(w.dir, "log")) // another node keeps its own
	s := w.serve()
	c.must(eventually(func() bool {
		nodes, _ := c.store.Nodes(c.Context())
		return slices.ContainsFunc(nodes, func(n journal.Node) bool { return s.is(n.Worker) })
	}))
	return s
}

func (s service) is(worker string) bool {
	return strings.HasPrefix(worker, fmt.Sprint(s.process.Process.Pid, "@"))
}

func (s service) signal(signal syscall.Signal) { s.must(s.process.Process.Signal(signal)) }

func (s service) submit(run api.NewRun) string {
	s.Helper()
	started, err := api.Start.Call(s.Context(), s.Client, run)
	s.must(err)
	return started.ID
}

func (s service) decide(id string, d agentos.Decision) {
	s.Helper()
	_, err := api.Decide.Call(s.Context(), s.Client, api.Verdict{ID: id, Decision: d})
	s.must(err)
}

// trusted returns a run that calls a tool in each of some steps, with no approval.
func (c cluster) trusted(tool string, steps int) api.NewRun {
	return api.NewRun{Name: "ops", Model: strings.TrimPrefix(c.script(tool, steps), "--model="), Vars: map[string]string{"trusted": "yes"}}
}

// await returns a task once it is in a state, with some text in its reason.
func (c cluster) await(id string, state journal.State, reason string) (t journal.Task) {
	c.Helper()
	if eventually(func() bool {
		t, _ = c.store.Task(c.Context(), id)
		return t.State == state && strings.Contains(t.Reason, reason)
	}) != nil {
		c.Fatalf("task %s is %s (%s), not %s (%s)", id, t.State, t.Reason, state, reason)
	}
	return t
}

func (c cluster) held() {
	c.Helper()
	c.must(eventually(func() bool { return read(filepath.Join(c.dir, "held")) != "" }))
}

func (c cluster) remove(name string) { c.must(os.Remove(filepath.Join(c.dir, name))) }

// payloads returns a run's of one type.
func payloads[P journal.Payload](c cluster, run string) (all []P) {
	var p P
	events, err := c.store.Events(c.Context(), journal.Query{Run: run, Type: p.Type().Name})
	c.must(err)
	for _, e := range events {
		all = append(all, e.Data.(P))
	}
	return all
}

// onlyOn checks that a node, and no other, has claimed a task.
func (c cluster) onlyOn(task string, s service) {
	c.Helper()
	events, err := c.store.Events(c.Context(), journal.Query{Task: task, Type: journal.TaskClaimed{}.Type().Name})
	c.must(err)
	if len(events) == 0 || slices.ContainsFunc(events, func(e journal.Event) bool { return !s.is(e.Data.(journal.TaskClaimed).Worker) }) {
		c.Errorf("task %s should run on %d: %v", task, s.process.Process.Pid, events)
	}
}

const placed = `
workflows:
  relay:
    steps:
      here: {agent: plain}
      there: {agent: special, needs: [here]}
      ship: {tool: deploy, needs: [there], args: {version: "1"}}
budgets: {day: {tokens: 1000000}}
`

func TestTasksGoWhereTheirLabelsAndFilesAre(t *testing.T) {
	c := newCluster(t)
	c.write("say.yaml", "- text: Said.\n")
	c.write("edit.yaml", "- calls: [{tool: write_file, args: {path: new.txt, content: one}}]\n- calls: [{tool: deploy}]\n"+
		"- calls: [{tool: read_file, args: {path: new.txt}}]\n- {expect: one, text: Edited.}\n")
	c.write("agentos.yaml", `
tools: {deploy: {command: ["true"]}}
agents:
  plain: {model: script/say.yaml}
  special: {model: script/say.yaml, label: gpu}
  editor: {model: script/edit.yaml, tools: [write_file, read_file, deploy]}`+placed)
	c.expect(c.command("sh", "-c", "git init -q . && git add *.yaml && git -c user.name=n -c user.email=n@localhost commit -qm first"), 0, "")
	approve := agentos.Decision{Verdict: journal.Approve}

	owner := c.node("AGENTOS_HOST=one")
	relay, lone := owner.submit(api.NewRun{Name: "relay"}), owner.submit(api.NewRun{Name: "special"})
	c.expect(owner.client("show", lone), 0, "it needs the label gpu")
	c.expect(owner.client("cancel", lone), 0, "")
	c.await(lone, journal.Cancelled, "")
	pinned, branched := owner.submit(api.NewRun{Name: "editor"}), owner.submit(api.NewRun{Name: "editor", Branch: "fix"})
	c.await(pinned, journal.Blocked, "deploy")
	c.await(branched, journal.Blocked, "deploy")
	owner.signal(syscall.SIGTERM)
	c.must(owner.process.Wait())

	other := c.node("AGENTOS_HOST=two", "AGENTOS_LABELS=Big, GPU")
	other.decide(pinned, approve)
	other.decide(branched, approve)
	c.await(branched, journal.Ready, "goes to commit") // its stage has moved, and the model has found its edit there
	c.expect(c.command("git", "rev-parse", "-q", "--verify", "fix"), 1, "")
	c.expect(other.client("show", pinned), 0, "its workspace is on one")

	owner = c.node("AGENTOS_HOST=One")
	c.await(branched, journal.Completed, "")
	c.expect(c.command("git", "show", "fix:new.txt"), 0, "one")
	c.await(pinned, journal.Completed, "")
	if got := read(filepath.Join(c.dir, "new.txt")); got != "one" || slices.ContainsFunc(payloads[journal.TaskClaimed](c, pinned), func(p journal.TaskClaimed) bool { return other.is(p.Worker) }) {
		t.Errorf("it landed %q, after %v", got, payloads[journal.TaskClaimed](c, pinned))
	}
	undone, err := api.Undo.Call(t.Context(), other.Client, api.ID{ID: pinned})
	c.must(err)
	c.await(undone.ID, journal.Completed, "")
	c.onlyOn(undone.ID, owner)

	c.await(relay, journal.Blocked, "deploy")
	c.expect(owner.client("approve", relay), 0, "")
	c.await(relay, journal.Completed, "")
	c.onlyOn(payloads[journal.StepStarted](c, relay)[1].Child, other)
}

func TestLimitsAndKeysHoldAcrossNodes(t *testing.T) {
	c := newCluster(t)
	c.write("alone.sh", "mkdir busy || echo overlap >>overlaps; sleep 0.05; rmdir busy\n")
	c.write("agentos.yaml", `
limits: {running: 2}
tools:
  alone: {command: [sh, alone.sh], effect: idempotent, concurrency: 1}
  rare: {command: ["true"], effect: idempotent, rate: 3/h}
agents: {ops: {model: openai/small, tools: [alone, rare]}}`)
	nodes := []service{c.node(), c.node(), c.node()}
	start := func(run api.NewRun, n int) (ids []string) {
		for i := range 2 * n {
			run.Key = fmt.Sprint(run.Input, i/2)
			ids = append(ids, nodes[i%3].submit(run))
		}
		if ids = slices.Compact(ids); len(ids) != n {
			t.Errorf("%d keys made %v", n, ids)
		}
		return ids
	}
	workers := map[string]bool{}
	for _, id := range start(c.trusted("alone", 2), 9) {
		c.await(id, journal.Completed, "")
		workers[payloads[journal.TaskClaimed](c, id)[0].Worker] = true
	}
	if overlaps := read(filepath.Join(c.dir, "overlaps")); overlaps != "" || len(workers) != 3 {
		t.Errorf("%v ran them, with %q", workers, overlaps)
	}

	rare := c.trusted("rare", 1)
	rare.Input = "rare"
	start(rare, 9)
	var counts map[journal.State]int64
	c.must(eventually(func() bool {
		counts, _ = c.store.Census(t.Context())
		return counts[journal.Ready]+counts[journal.Running] == 0
	}))
	if counts[journal.Blocked] != 6 {
		t.Errorf("with 3 calls an hour, 9 runs leave %v", counts)
	}
}

func TestAnyNodeStreamsAnyRun(t *testing.T) {
	for _, over := range []string{"PostgreSQL", "Redis"} {
		t.Run(over, func(t *testing.T) {
			c := newCluster(t)
			if over == "Redis" {
				c.env = append(c.env, "AGENTOS_REDIS="+testenv.Valkey(t))
			}
			c.write("slow.yaml", "- {delay: 30s, text: "+strings.Repeat("word ", 600)+"}\n")
			c.write("agentos.yaml", "agents: {far: {model: script/slow.yaml, label: far}}")
			near := c.node()
			c.node("AGENTOS_LABELS=far")
			id := near.submit(api.NewRun{Name: "far"})
			for e, err := range api.Events.All(t.Context(), near.Client, api.Tail{Watch: api.Watch{ID: id, Until: api.Rest}}) {
				if delta, ok := e.Data.(journal.ModelDelta); err != nil || ok && strings.HasPrefix(delta.Text, "word ") {
					c.must(err)
					return
				}
			}
			t.Error("no text came before the reply had ended")
		})
	}
}

func TestADatabaseThatCannotBeUsedIsNamed(t *testing.T) {
	c := newCluster(t)
	c.expect(c.command("agentos", "ps", "--database", strings.Replace(c.database.URL, "/postgres?", "/absent?", 1)), 1, `database "absent" does not exist`)
	c.expect(c.command("agentos", "serve", "--listen=127.0.0.1:0", "--database", testenv.NewCable(t, c.database.URL).URL), 1, "check the URL, and that the server is running")
	c.expect(c.command("agentos", "ps"), 0, "")
	c.expect(c.command(filepath.Join(testenv.Tools(), "servers", "bin", "psql"), "-Xc", "UPDATE agentos.head SET version = 99", c.database.URL), 0, "UPDATE 1")
	c.expect(c.command("agentos", "ps"), 1, "its schema is version 99")
}

func TestANodeThatCannotRunAStepLeavesItToOneThatCan(t *testing.T) {
	c := newCluster(t)
	c.write("say.yaml", "- text: Said.\n")
	c.write("agentos.yaml", "agents: {plain: {model: script/say.yaml}}")
	old := c.node()
	old.signal(syscall.SIGSTOP) // so that it keeps its config
	c.write("agentos.yaml", `
tools: {new: {command: ["true"], env: {K: "${NEW}"}}}
agents: {plain: {model: script/say.yaml, tools: [new]}}
workflows: {flow: {steps: {only: {agent: plain}}}}`)
	start := c.command("agentos", "run", "flow", "--detach")
	start.Env = append(start.Env, "NEW=value")
	out, err := start.Output()
	c.must(err)
	old.signal(syscall.SIGCONT)
	old.logs("stays on offer")
	c.node("NEW=value")
	id := strings.TrimSpace(string(out))
	c.await(id, journal.Completed, "")
	if claims := payloads[journal.TaskClaimed](c, id); len(claims) != 2 {
		t.Errorf("the workflow and its step were claimed by %v", claims)
	}
}

func TestAnUrgentRunPreemptsAndAStrayIsAdopted(t *testing.T) {
	c := newCluster(t)
	c.write("agentos.yaml", string(sharedConfig)+"limits: {running: 1}\n")
	c.write("say.yaml", "- text: Said.\n")
	node := c.node()
	long := c.trusted("note", 90)
	long.Priority = journal.Batch
	c.write("before", "")
	batch := node.submit(long)
	c.held()
	urgent := node.submit(api.NewRun{Name: "ops", Model: "script/say.yaml"})
	c.remove("before")
	if a, b := c.await(urgent, journal.Completed, ""), c.await(batch, journal.Completed, ""); a.Pos > b.Pos {
		t.Error("the urgent run waited for the whole of the other")
	}

	c.must(os.Mkdir(filepath.Join(c.dir, "other"), 0o700))
	c.write("other/agentos.yaml", "agents: {plain: {model: script/say.yaml}}")
	c.write("other/say.yaml", "- text: Said.\n")
	out, err := c.command("agentos", "-f", "other/agentos.yaml", "run", "plain", "--detach").Output()
	c.must(err)
	c.await(strings.TrimSpace(string(out)), journal.Completed, "")
}
