//go:build linux

package main

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
)

// A shape is one way for an input to be large. It is timed at its size, and at ten times that.
type shape struct {
	name   string
	size   int
	config func(n int) string
	// reply is the model's at a step: a call, or else an answer.
	reply func(n, step int) (tool, args, answer string)
	// files comes before the first run, and fill after it.
	files, fill func(*site)
	ops         [][]op
}

var shapes = []shape{
	{name: "thread", size: 50, config: agent("tools: [read_file]"), reply: says, ops: [][]op{reads, threads}, fill: func(s *site) {
		for range s.n - 1 {
			check(turn(s))
		}
	}},
	{name: "steps", size: 200, config: agent("tools: [read_file], budget: {steps: 5000}"), ops: [][]op{reads, starts},
		files: func(s *site) { s.write("notes.txt", prose(200_000)) },
		reply: func(n, step int) (string, string, string) {
			return callsUntil(step < n, "read_file", fmt.Sprintf(`{"path": "notes.txt", "offset": %d, "limit": 2}`, step+1))
		}},
	{name: "output", size: 500_000, ops: [][]op{reads, starts},
		config: func(n int) string {
			return "tools:\n  dump: {description: Prints., command: [cat, notes.txt], effect: read}\n" + agent("tools: [dump]")(n)
		},
		files: func(s *site) { s.write("notes.txt", prose(s.n)) },
		reply: func(_, step int) (string, string, string) { return callsUntil(step == 0, "dump", "{}") }},
	{name: "answer", size: 100_000, config: agent("tools: []"), ops: [][]op{reads, starts, lists},
		reply: func(n, _ int) (string, string, string) { return "", "", prose(n) }},
	{name: "plan", size: 100, config: plan(func(int) string { return "s0" }), reply: says, ops: [][]op{reads, starts, lists}},
	{name: "chain", size: 100, config: plan(func(i int) string { return fmt.Sprint("s", i-1) }), reply: says, ops: [][]op{reads, starts}},
	{name: "tools", size: 100, ops: [][]op{reads, starts},
		config: func(n int) string {
			const tool = "  t%d: {description: Looks up record %[1]d., command: [cat], effect: read, input: {type: object, properties: {key%[1]d: {type: string}}}}\n"
			return "tools:\n" + repeat(n, tool) + agent("tools: ["+repeat(n, "t%d, ")+"]")(n)
		},
		reply: says},
	{name: "repository", size: 2000, config: agent("tools: [search_files, list_files, write_file]"), files: repository, ops: [][]op{reads, starts},
		reply: func(_, step int) (string, string, string) {
			calls := [][2]string{{"list_files", `{}`}, {"search_files", `{"pattern": "needle"}`}, {"write_file", fmt.Sprintf(`{"path": "%s.txt", "content": "new"}`, rand.Text())}, {}}
			return callsUntil(step < 3, calls[step][0], calls[step][1])
		}},
	{name: "runs", size: 10_000, config: agent("tools: []"), reply: says, fill: copies, ops: [][]op{reads, starts, lists}},
	{name: "memory", size: 1000, config: agent("tools: [recall]"), reply: says, ops: [][]op{memories, starts[:3]}, files: func(s *site) {
		for i := range s.n {
			s.write(fmt.Sprintf("notes/%d/%d.md", i/100, i), fmt.Sprintf("Order %d. %s", i, prose(500)))
		}
	}, fill: func(s *site) { check(s.command("memory", "add", "notes").Run()) }},
	{name: "cases", size: 50, config: agent("tools: []"), reply: says, ops: [][]op{evals}, files: func(s *site) {
		for i := range s.n {
			s.write(fmt.Sprintf("evals/%d.yaml", i), fmt.Sprintf("agent: a\ninput: Case %d.\nexpect:\n  - that: size(calls) < %d\n", i, i+1))
		}
	}},
}

func agent(keys string) func(int) string {
	return func(int) string { return "agents:\n  a: {model: m, instructions: Be brief., " + keys + "}\n" }
}

// plan makes a workflow in which each step but the first needs one other.
func plan(needs func(i int) string) func(int) string {
	return func(n int) string {
		var b strings.Builder
		b.WriteString("agents:\n  b: {model: m, instructions: Be brief.}\nworkflows:\n  a:\n    steps:\n      s0: {agent: b}\n")
		for i := 1; i < n; i++ {
			fmt.Fprintf(&b, "      s%d: {agent: b, needs: [%s], prompt: 'Part %[1]d of {{ steps.%[2]s.output }}'}\n", i, needs(i))
		}
		return b.String()
	}
}

func says(_, _ int) (tool, args, answer string) { return "", "", prose(400) }

func callsUntil(more bool, tool, args string) (_, _, answer string) {
	if more {
		return tool, args, ""
	}
	return says(0, 0)
}

func repeat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func prose(size int) string {
	return repeat(size/50+1, "Line %d of the notes says what was agreed, and when.\n")[:size]
}

func turn(s *site) error { return s.finish(s.rt.Start(ctx, "a", "Go on.", agentos.InThread("t"))) }

func repository(s *site) {
	for i := range s.n {
		s.write(fmt.Sprintf("src/%d/%d.txt", i/50, i), fmt.Sprint(i, prose(2000)))
	}
	git := exec.CommandContext(ctx, "sh", "-c", "git init -q && git add . && git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit -qm files")
	git.Dir = s.path("")
	check(git.Run())
}

// copies stores the first run again and again, for 100 tenants, over the last 100 days. One in 100 has failed.
func copies(s *site) {
	events := must(s.rt.Store().Events(ctx, journal.Query{Task: s.latest}))
	var batch []journal.Append
	for i := range s.n {
		a := journal.Append{Task: strings.ToLower(rand.Text()[:12])}
		for _, e := range events {
			switch data := e.Data.(type) {
			case journal.TaskCreated:
				data.Tenant, data.Topic = fmt.Sprint("t", i%100), ""
				e.Data = data
			case journal.TaskEnded:
				if i%100 == 0 {
					e.Data = journal.TaskEnded{State: journal.Failed, Reason: "it was refused"}
				}
			}
			a.Events = append(a.Events, journal.Event{Time: e.Time.Add(-2400 * time.Hour / time.Duration(s.n) * time.Duration(s.n-i)).Truncate(time.Microsecond), Data: e.Data})
		}
		if batch = append(batch, a); len(batch) == 1000 {
			check(s.rt.Store().Append(ctx, batch...))
			batch = nil
		}
	}
}
