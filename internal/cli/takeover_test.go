//go:build unix

package cli_test

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
)

// Each call outlasts its node's lease, and would go on for an hour.
func TestALongCallIsTakenOverFromAKilledOrFrozenNode(t *testing.T) {
	c := newCluster(t)
	c.write("agentos.yaml", `
tools:
  note: {command: [sh, effect.sh], effect: idempotent, timeout: 1h}
  deploy: {command: [sh, effect.sh], timeout: 1h}
  probed: {command: [sh, effect.sh], probe: ["false"], timeout: 1h}
agents:
  killed: {model: openai/small, tools: [note, deploy, probed], label: killed}
  frozen: {model: openai/small, tools: [note, deploy, probed], label: frozen}
policy: [{when: "true", then: allow}]`)
	c.write("after", "")
	killed, frozen := c.node("AGENTOS_LABELS=killed"), c.node("AGENTOS_LABELS=frozen")
	runs := map[string][]string{}
	for i, tool := range []string{"note", "deploy", "probed"} {
		run := c.trusted(tool, 1)
		for _, run.Name = range []string{"killed", "frozen"} {
			runs[tool] = append(runs[tool], killed.submit(run))
		}
		c.must(eventually(func() bool { return len(c.effects()) == 2*(i+1) }))
	}
	c.write("replies.yaml", "- text: unused\n- text: Done.\n")
	heir := c.node("AGENTOS_LABELS=killed,frozen")
	killed.signal(syscall.SIGKILL)
	frozen.signal(syscall.SIGSTOP)

	for i := range 2 {
		c.await(runs["deploy"][i], journal.Escalated, "in doubt")
		c.await(runs["probed"][i], journal.Blocked, "") // a "no" does not count while the call may still be running
	}
	c.must(eventually(func() bool { return len(c.effects()) == 8 }))
	frozen.signal(syscall.SIGCONT)
	c.remove("after")
	for i := range 2 {
		heir.decide(runs["deploy"][i], agentos.Decision{Verdict: journal.Approve, Happened: true})
		for _, id := range []string{runs["deploy"][i], runs["note"][i]} {
			c.await(id, journal.Completed, "")
			if results := payloads[journal.ToolFinished](c, id); len(results) != 1 {
				t.Errorf("one call has the results %v", results)
			}
		}
	}
	heir.signal(syscall.SIGTERM)
	c.await(frozen.submit(api.NewRun{Name: "frozen", Model: c.trusted("note", 0).Model}), journal.Completed, "") // it has come back
	if keys := c.effects(); len(keys) != 8 || len(slices.Compact(slices.Sorted(slices.Values(keys)))) != 6 {
		t.Errorf("only the two idempotent calls may run again: %v", keys)
	}
}

func TestANodeThatIsCutOffStartsNoEffect(t *testing.T) {
	c := newCluster(t)
	cable := testenv.NewCable(t, c.database.URL)
	cable.Plug(c.database.URL)
	c.write("after", "")
	lost := c.node("AGENTOS_DATABASE=" + cable.URL)
	id := lost.submit(c.trusted("probed", 3))
	c.held()
	cable.Plug("")
	c.remove("after")
	c.must(eventually(func() bool {
		nodes, _ := c.store.Nodes(t.Context())
		return nodes[0].Silent
	}))
	c.wantDistinctEffects(1)
	c.node()
	c.await(id, journal.Completed, "")
	cable.Plug(c.database.URL)
	lost.signal(syscall.SIGTERM)
	c.must(lost.process.Wait())
	c.wantDistinctEffects(3)
}

// A load keeps starting runs, at whichever nodes will take them.
type load struct {
	cluster
	nodes    [3]atomic.Pointer[service]
	stopped  atomic.Bool
	clients  sync.WaitGroup
	mu       sync.Mutex
	accepted []string
}

const loadSteps = 3

func startLoad(t *testing.T) *load {
	l := &load{cluster: newCluster(t)}
	l.write("agentos.yaml", `
limits: {running: 4}
tools:
  probed: {command: [sh, effect.sh], probe: [sh, -c, 'grep -qsx "$AGENTOS_IDEMPOTENCY_KEY" effects || exit 1'], timeout: 10s}
agents: {ops: {model: script/replies.yaml, tools: [probed]}}
workflows: {pair: {steps: {a: {agent: ops}, b: {agent: ops}}}}
policy: [{when: "true", then: allow}]`)
	l.script("probed", loadSteps)
	for i := range l.nodes {
		l.nodes[i].Store(new(l.node()))
	}
	t.Cleanup(func() { l.stopped.Store(true); l.clients.Wait() })
	for i := range 2 * len(l.nodes) {
		l.clients.Go(func() {
			for !l.stopped.Load() {
				var run agentos.Status
				client := l.nodes[i/2].Load().Client
				_ = eventually(func() bool { // a node may be gone
					var failure error
					run, failure = api.Start.Call(t.Context(), client, api.NewRun{Name: []string{"ops", "pair"}[i%2]})
					return failure == nil || l.stopped.Load() || l.nodes[i/2].Load().URL != client.URL
				})
				if run.ID != "" {
					l.mu.Lock()
					l.accepted = append(l.accepted, run.ID)
					l.mu.Unlock()
					_ = eventually(func() bool { task, _ := l.store.Task(t.Context(), run.ID); return task.Seq > 3 || l.stopped.Load() })
				}
			}
		})
	}
	l.goesOn()
	return l
}

// goesOn returns once there have been some more effects.
func (l *load) goesOn() {
	l.Helper()
	before := len(l.effects())
	l.must(eventually(func() bool { return len(l.effects()) > before+30 }))
}

// finish checks that every run completes, with each call made once, and returns how many were probed.
func (l *load) finish() (probes int) {
	l.stopped.Store(true)
	l.clients.Wait()
	for _, id := range l.accepted {
		l.await(id, journal.Completed, "")
	}
	roots, err := l.store.Tasks(l.Context(), journal.Filter{Roots: true}) // with those whose answer was lost
	l.must(err)
	calls := 0
	for _, root := range roots {
		l.await(root.ID, journal.Completed, "")
		results, want := payloads[journal.ToolFinished](l.cluster, root.ID), loadSteps*map[bool]int{false: 1, true: 2}[root.Workflow]
		if calls, probes = calls+want, probes+len(payloads[journal.ToolProbed](l.cluster, root.ID)); len(results) != want {
			l.Errorf("run %s has %d results, not %d", root.ID, len(results), want)
		}
	}
	l.wantDistinctEffects(calls)
	l.expect(l.command("agentos", "audit"), 0, "")
	l.Log(len(roots), "runs,", calls, "calls,", probes, "probes")
	return probes
}

func TestThreeNodesUnderLoadSurviveAKillAFreezeAndADatabaseCrash(t *testing.T) {
	l := startLoad(t)
	l.write("after", "") // so that each node is in the middle of calls
	l.held()
	frozen := l.nodes[1].Load()
	l.nodes[0].Load().signal(syscall.SIGKILL)
	frozen.signal(syscall.SIGSTOP)
	l.remove("after")
	l.must(eventually(func() bool {
		running, _ := l.store.Tasks(t.Context(), journal.Filter{States: []journal.State{journal.Running}})
		return !slices.ContainsFunc(running, func(task journal.Task) bool { return frozen.is(task.Owner) })
	}))
	frozen.signal(syscall.SIGCONT)
	l.goesOn()
	l.database.Stop()
	l.database.Start()
	l.goesOn()
	if l.finish() == 0 {
		t.Error("no call was cut short")
	}
}

func TestARollingRestartFailsNoRun(t *testing.T) {
	l := startLoad(t)
	for i := range l.nodes {
		old := l.nodes[i].Load()
		old.signal(syscall.SIGTERM)
		l.must(old.process.Wait())
		l.nodes[i].Store(new(l.node()))
		l.goesOn()
	}
	if probes := l.finish(); probes > 0 {
		t.Errorf("%d calls were cut short", probes)
	}
}

// The other node cannot see the call's process, so only the deadline says that it has gone.
func TestACallEndsAtItsDeadlineThoughItsNodeIsFrozen(t *testing.T) {
	c := newCluster(t)
	c.write("agentos.yaml", strings.Replace(string(sharedConfig), "    probe:", "    timeout: 2s\n    probe:", 1))
	c.write("before", "")
	frozen := c.node()
	id := frozen.submit(c.trusted("probed", 1))
	c.held()
	frozen.signal(syscall.SIGSTOP)
	pid := strings.TrimSpace(read(filepath.Join(c.dir, "held")))
	c.must(eventually(func() bool {
		state, _ := c.command("ps", "-o", "stat=", "-p", pid).Output()
		return len(state) == 0 || state[0] == 'Z'
	}))
	c.remove("before")
	c.node()
	c.await(id, journal.Completed, "")
	c.wantDistinctEffects(1)
}
