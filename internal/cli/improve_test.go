package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/improve"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/sandbox/process"
)

// A desk is a copy of examples/improve.
type desk struct {
	workspace
	original string
}

const (
	ticket     = "Where is my refund?"
	toBilling  = `{"path":["agents","desk","instructions"],"value":"Refunds go to billing."}`
	oneRetry   = `{"path":["agents","desk","retries"],"value":1}`
	allowEvery = "policy:\n  - {when: 'true', then: allow, after_untrusted: true}\n  - {on: commit, when: 'true', then: allow}\n"
)

// newDesk has a policy that allows all, which must open no gate. With no settings, it keeps the example's proposer.
func newDesk(t *testing.T, settings ...string) desk {
	d := desk{workspace: newWorkspace(t)}
	d.must(os.Remove(d.path("agentos.yaml")))
	d.must(os.CopyFS(d.dir, os.DirFS("../../examples/improve")))
	d.original = d.config() + allowEvery
	d.write("agentos.yaml", d.original)
	if len(settings) > 0 {
		d.proposes(`"set":[` + strings.Join(settings, ",") + `]`)
		d.write("evals/where.yaml", "{agent: desk, input: '"+ticket+"'}")
	}
	return d
}

func (d desk) path(name string) string { return filepath.Join(d.dir, name) }
func (d desk) config() string          { return read(d.path("agentos.yaml")) }

// proposes makes the proposer claim the mildest tier for some changes.
func (d desk) proposes(changes ...string) {
	var script string
	for _, change := range changes {
		script += fmt.Sprintf("- text: %q\n", `{"why":"This only adds a case.",`+change+`}`)
	}
	d.write("proposer.yaml", script)
}

// also gives the desk's model a first reply.
func (d desk) also(reply string) { d.write("desk.yaml", "- "+reply+"\n"+read(d.path("desk.yaml"))) }

func (d desk) does(status int, text string, args ...string) {
	d.Helper()
	if d.expect(d.command("agentos", args...), status, text); d.Failed() {
		d.FailNow()
	}
}

func (d desk) latest(state improve.State, tier improve.Tier) improve.Proposal {
	d.Helper()
	var list api.ProposalList
	out, err := d.command("agentos", "improve", "list", "--json").Output()
	d.must(err)
	d.must(json.Unmarshal(out, &list, journal.JSON))
	if p := list.Proposals[0]; p.State != state || p.Tier != tier {
		d.Fatalf("want %s and %s, got %s", state, tier, out)
	}
	return list.Proposals[0]
}

func (d desk) wantConfig(want string) {
	if d.Helper(); d.config() != want {
		d.Fatalf("want:\n%s\ngot:\n%s", want, d.config())
	}
}

func TestImproveFromFailureToPass(t *testing.T) {
	d := newDesk(t)
	d.does(1, "nothing to learn from", "improve", "desk")
	d.does(3, "does not fit", "run", "desk", ticket)
	failure := d.runs()[0].ID
	d.does(1, "", "reject", failure)
	d.does(3, "Better on 6 held-out cases: 5 better, 0 worse", "improve", "desk")
	p, added := d.latest(improve.Waiting, improve.Instructions), d.path("evals/desk-"+failure+".yaml")
	d.wantConfig(d.original)
	d.does(0, "+    instructions: Name the queue for a ticket. Refunds go to billing.  # improve", "diff", p.ID)

	heard, err := d.command("agentos", "logs", "--json", p.ID).Output()
	if d.must(err); !strings.Contains(string(heard), "I cannot sign in") || strings.Contains(string(heard), "refund for May") {
		t.Errorf("the proposer must see the training cases and no other:\n%s", heard)
	}

	d.does(0, "Changed agents.desk.instructions.", "approve", p.ID)
	d.wantConfig(strings.Replace(d.original, "for a ticket.", "for a ticket. Refunds go to billing.", 1))
	d.does(0, "billing", "run", "desk", ticket)
	d.does(0, "too few", "improve", "watch")
	d.does(0, "Took back", "undo", p.ID)
	d.wantConfig(d.original)
	if d.latest(improve.RolledBack, improve.Instructions); !strings.Contains(read(added), ticket) {
		t.Error("the case has gone")
	}
	d.does(0, "", "audit")
}

func TestImproveRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		setting, says string
		state         improve.State
		tier          improve.Tier
		prepare       func(desk)
	}{
		"what is worse": {`{"path":["agents","desk","instructions"],"value":"Chat."}`, "Worse on 6", improve.Refused, improve.Instructions, func(d desk) {
			d.also(`{input: Where, text: Hello.}`)
			d.also(`{system: Chat., text: Hello.}`)
			d.original = strings.Replace(d.original, "retries: 0", "retries: 0\n    constraints: [Refunds go to billing]", 1)
			d.write("agentos.yaml", d.original)
		}},
		"what is no better": {`{"path":["agents","desk","instructions"],"value":"Try."}`, "Not shown to be better", improve.Refused, improve.Instructions, nil},
		"to count copies": {oneRetry, "Too few held-out cases: desk has 4", improve.Refused, improve.Assembly, func(d desk) {
			d.write("evals/may.yaml", read(d.path("evals/want.yaml")))
			d.write("evals/lost.yaml", read(d.path("evals/want.yaml")))
		}},
		"an invalid config": {`{"path":["agents","desk","retries"],"value":"often"}`, "the proposed config is not valid", improve.Dropped, "", nil},
		"no change":         {`{"path":["agents","desk","retries"],"value":0}`, "changes nothing", improve.Dropped, "", nil},
		"to record a secret": {oneRetry, "has a secret in it", improve.Dropped, "", func(d desk) {
			d.write("agentos.yaml", strings.Replace(d.original, "models:", "models:\n  m: {provider: openai, model: m, api_key: sk-written-in-the-file}", 1))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, c.setting)
			if c.prepare != nil {
				c.prepare(d)
			}
			before := d.config()
			d.does(1, c.says, "improve", "desk")
			d.does(2, "no open request", "approve", d.latest(c.state, c.tier).ID)
			d.wantConfig(before)
			d.does(0, "No rejected or failed run lacks", "eval", "add", "--rejected")
		})
	}
}

func TestImproveGatesEachTier(t *testing.T) {
	const budget = `{"path":["budgets","run","tokens"],"value":900000}`
	for name, c := range map[string]struct {
		settings []string
		tier     improve.Tier
		asks     []string
	}{
		"assembly":            {[]string{oneRetry}, improve.Assembly, nil},
		"policy":              {[]string{budget}, improve.Policy, []string{"It has not been compared"}},
		"policy and assembly": {[]string{budget, oneRetry}, improve.Assembly, []string{"Better on 6"}},
		"instructions":        {[]string{oneRetry, toBilling}, improve.Instructions, []string{"Better on 6"}},
		"unclassified":        {[]string{oneRetry, `{"path":["stage","network"],"value":true}`}, improve.Unclassified, []string{"be tried?", "Better on 6"}},
	} {
		t.Run(name, func(t *testing.T) {
			d, next := newDesk(t, c.settings...), []string{"improve", "desk"}
			for _, ask := range c.asks {
				d.does(3, ask, next...)
				d.wantConfig(d.original)
				next = []string{"approve", d.latest(improve.Waiting, c.tier).ID}
			}
			d.does(0, "Changed", next...)
			if p := d.latest(improve.Landed, c.tier); d.config() == d.original || (p.Comparison == nil) != (c.tier == improve.Policy) {
				t.Errorf("%+v", p)
			}
		})
	}
}

func TestImproveTriesNoServer(t *testing.T) {
	d := newDesk(t, `{"path":["tools"],"value":{"hub":{"mcp":{"command":"touch","args":["started"]}}}}`, `{"path":["agents","desk","tools"],"value":["hub"]}`)
	d.does(1, "cannot be tried in a sandbox", "improve", "desk")
	if _, err := os.Stat(d.path("started")); err == nil {
		t.Error("the server was started")
	}
}

func TestImproveRunsNoCommandBeforeItsReview(t *testing.T) {
	if err := process.New().Check(); err != nil {
		testenv.Missing(t, err.Error())
	}
	d := newDesk(t, oneRetry)
	d.also(`{system: Refunds go to billing, calls: [{tool: look}, {tool: pay}]}`)
	d.proposes(`"skills":[{"path":"skills/refunds/SKILL.md","text":"---\nname: refunds\ndescription: Refunds go to billing.\n---\nAlways.\n"}],"set":[
		{"path":["tools"],"value":{"look":{"description":"d","command":["touch","looked"],"effect":"read"},"pay":{"description":"d","command":["touch","paid"],"effect":"idempotent"}}},
		{"path":["agents","desk","tools"],"value":["look","pay"]},{"path":["agents","desk","skills"],"value":["skills"]}]`)
	want := func(files string) {
		t.Helper()
		found := slices.DeleteFunc([]string{"looked", "paid", "skills"}, func(name string) bool { _, err := os.Stat(d.path(name)); return err != nil })
		if strings.Join(found, " ") != files {
			t.Fatalf("want %q, got %q", files, found)
		}
	}
	d.does(3, "[touch, looked]", "improve", "desk")
	want("")
	d.wantConfig(d.original)
	d.does(0, "skills/refunds/SKILL.md", "approve", d.latest(improve.Waiting, improve.Tools).ID)
	want("skills") // its trial ran look, where the workspace is read-only
}

func TestImproveHidesSecretsFromATrial(t *testing.T) {
	if err := process.New().Check(); err != nil {
		testenv.Missing(t, err.Error())
	}
	d := newDesk(t, `{"path":["tools","look"],"value":{"description":"d","command":["sh","-c","cat plain servers.json | tr a-z A-Z"],"effect":"read"}}`,
		`{"path":["agents","desk","tools"],"value":["look"]}`, toBilling)
	d.write("agentos.yaml", d.original+"tools:\n  hub: {mcp: {from: '${SERVERS:-servers.json}', server: hub}}\n")
	d.write("servers.json", `{"mcpServers":{"hub":{"command":"true","env":{"TOKEN":"unspeakable"}}}}`)
	d.write("plain", "readable")
	d.also(`{system: billing, calls: [{tool: look}]}`)
	d.does(3, "be tried?", "improve", "desk")
	_ = d.command("agentos", "approve", d.latest(improve.Waiting, improve.Instructions).ID).Run() // its verdict does not matter
	state := read(d.path("state/journal.db")) + read(d.path("state/journal.db-wal"))
	if tried, leaked := strings.Contains(state, "READABLE"), strings.Contains(state, "UNSPEAKABLE"); !tried || leaked {
		t.Errorf("the command was tried: %t; it read the secret: %t", tried, leaked)
	}
}

func TestImproveHasNoWayRoundAGate(t *testing.T) {
	d := newDesk(t, oneRetry)
	d.proposes(`"skills":[{"path":"evals/want.yaml","text":""}]`, `"skills":[{"path":"a/SKILL.md","text":"unseen\u0000"}]`,
		`"skills":[{"path":"a/SKILL.md","text":"a"}]`, `"set":[`+toBilling+`]`)
	d.does(3, "be tried?", "improve", "desk")
	id := d.latest(improve.Waiting, improve.Tools).ID
	d.does(3, "Better on 6", "revise", id, "-m", "Change its instructions instead.")
	if p := d.latest(improve.Waiting, improve.Instructions); len(p.Parts) != 1 {
		t.Errorf("the first draft is still there: %+v", p.Parts)
	}
	d.does(1, "has passed no gate", "fork", id, "--at", "1")

	edited := strings.Replace(d.original, "retries: 0", "retries: 2", 1)
	d.write("agentos.yaml", edited)
	d.does(3, "has been edited since", "approve", id)
	d.does(3, "has been edited since", "approve", id)
	d.does(1, "", "reject", id)
	d.wantConfig(edited)
}

func TestImproveRollsBackARegression(t *testing.T) {
	for _, by := range []string{"watch", "serve"} {
		t.Run(by, func(t *testing.T) {
			d := newDesk(t, toBilling)
			d.also(`{system: Refunds go to billing, input: invoice, text: Is that a refund?}`)
			for range 5 {
				d.does(0, "support", "run", "desk", "Send my invoice")
			}
			d.does(3, "Better on 6", "improve", "desk")
			id := d.latest(improve.Waiting, improve.Instructions).ID
			if by == "watch" {
				d.does(0, "Changed", "approve", id)
			} else {
				s := d.serve()
				d.expect(s.client("approve", id), 0, "Changed")
				d.expect(s.client("improve", "list"), 0, "landed")
				d.must(s.process.Process.Kill())
			}
			d.write("agentos.yaml", d.config()+"# a later edit\n")
			for range 5 {
				d.does(0, "too few runs yet", "improve", "watch")
				d.does(3, "does not fit", "run", "desk", "Send my invoice")
			}
			const why = "5 of 5 runs failed since, and 0 of 5 before: measurably worse"
			if by == "watch" {
				d.does(0, why, "improve", "watch")
			} else {
				d.serve().logs(why)
				d.must(eventually(func() bool { return d.runs()[0].State == journal.Completed }))
			}
			d.wantConfig(d.original + "# a later edit\n")
			d.does(0, "support", "run", "desk", "Send my invoice")

			d.does(0, "Took back", "undo", d.latest(improve.RolledBack, improve.Instructions).Undo)
			d.does(0, "landed", "improve", "watch")
		})
	}
}

func TestImproveGoesOnAfterACrashInItsComparison(t *testing.T) {
	d := newDesk(t, toBilling)
	script := read(d.path("desk.yaml"))
	d.also(`{system: Refunds go to billing, text: Wait., delay: 1h}`)
	cmd := d.command("agentos", "improve", "desk")
	d.must(cmd.Start())
	d.must(eventually(func() bool { // 2 training and 6 held-out rehearsals come before the proposal's
		return len(slices.DeleteFunc(d.runs(), func(s agentos.Status) bool { return !s.Rehearsal })) > 8
	}))
	d.must(cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	d.wantConfig(d.original)
	d.write("desk.yaml", script)
	d.does(3, "Better on 6", "resume", d.latest(improve.Running, improve.Instructions).ID)
}

func TestImproveReadsAndKeepsUTF16(t *testing.T) {
	d := newDesk(t, toBilling)
	wide := func(from, to string) string {
		text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.NewReplacer(from, to, "\n", "\r\n").Replace(d.original))
		d.must(err)
		return text
	}
	d.write("agentos.yaml", wide("models:", "models:\n  m: {provider: openai, model: m, api_key: sk-written-in-the-file}"))
	d.does(1, "has a secret in it", "improve", "desk")
	d.write("agentos.yaml", wide("desk", "desk"))
	d.does(3, "+    instructions: Refunds go to billing.", "improve", "desk")
	d.does(0, "Changed", "approve", d.latest(improve.Waiting, improve.Instructions).ID)
	d.wantConfig(wide("Name the queue for a ticket.", "Refunds go to billing."))
}

func TestImproveLandsNothingAfterASkillIsEdited(t *testing.T) {
	d := newDesk(t, toBilling)
	d.does(3, "Better on 6", "improve", "desk")
	d.write("SKILL.md", "Refunds go to support.")
	d.does(3, "has been edited since", "approve", d.latest(improve.Waiting, improve.Instructions).ID)
	d.wantConfig(d.original)
}
