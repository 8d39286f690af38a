package agentos_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
)

const poem = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n"

// A desk is a workspace with one file, and an agent that changes it through a stage.
type desk struct {
	*agentostest.Harness
	t   *testing.T
	dir string
}

func newDesk(t *testing.T, replies ...script.Reply) *desk {
	d := &desk{t: t, dir: t.TempDir()}
	d.write(poem)
	put := tool.Func("put", "", tool.Idempotent, func(ctx context.Context, in struct{ Path, Text string }) (string, error) {
		return "ok", os.WriteFile(filepath.Join(tool.Current(ctx).Stage.Dir, in.Path), []byte(in.Text), 0o644)
	})
	look := func(ctx context.Context, _ struct{}) (string, error) {
		data, err := os.ReadFile(filepath.Join(tool.Current(ctx).Stage.Dir, "src/a"))
		return string(data), err
	}
	check := tool.Func("check", "no BAD", tool.Idempotent, func(ctx context.Context, in struct{}) (string, error) {
		text, err := look(ctx, in)
		if strings.Contains(text, "BAD") {
			err = errors.New("found BAD")
		}
		return "", errors.Join(err, os.WriteFile(filepath.Join(tool.Current(ctx).Stage.Dir, "src/litter"), nil, 0o644))
	})
	cfg := with(put, tool.Func("ship", "", tool.Critical, look), tool.AskUser())
	cfg.Policy, cfg.Agents[0].Retries = nil, 1
	cfg.Agents[0].Stage = &agentos.Stage{Dir: d.dir, Writes: []string{"src/"}, Protected: []string{"src/keep"}, Check: &check}
	d.Harness = agentostest.New(t, cfg, script.New(replies...))
	return d
}

func (d *desk) write(text string) {
	path := filepath.Join(d.dir, "src/a")
	must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
}

func (d *desk) holds(want string) {
	d.t.Helper()
	names := must(filepath.Glob(filepath.Join(d.dir, "*", "*")))
	if got := string(must(os.ReadFile(filepath.Join(d.dir, "src/a")))); got != want || len(names) != 1 {
		d.t.Fatalf("the workspace has %v, and src/a is %q, not %q", names, got, want)
	}
}

func put(path, text string) script.Reply {
	return script.Call("put", fmt.Sprintf(`{"Path":%q,"Text":%q}`, path, text))
}

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(poem) }

var (
	pause = script.Call("ask_user", `{"question":"?"}`)
	goOn  = agentos.Decision{Verdict: agentos.Approve, Message: "go on"}
	done  = script.Say("done")
)

func TestNothingLandsUntilTheCheckPassesAndAllCanBeTakenBack(t *testing.T) {
	d := newDesk(t, put("src/a", "BAD"), done, put("src/a", edited("one", "1")).After("found BAD"), pause, done)
	r := d.Run("a", "go").Expect(journal.Blocked)
	d.holds(poem)
	contains(t, must(must(d.Find(t.Context(), r.ID)).Diff(t.Context())), "-one\n+1\n")

	d.write(edited("seven", "7"))
	must(0, os.RemoveAll(filepath.Join(d.Home(), "stages"))) // only a cache
	d.Restart()
	d.Answer(r.ID, goOn).Expect(journal.Completed)
	d.holds(edited("one", "1", "seven", "7"))

	d.write(edited("one", "1", "four", "4", "seven", "7"))
	undo := d.Wait(d.Undo(t.Context(), r.ID)).Expect(journal.Completed)
	d.holds(edited("four", "4", "seven", "7"))
	d.Wait(d.Undo(t.Context(), undo.ID)).Expect(journal.Completed)
	d.holds(edited("one", "1", "four", "4", "seven", "7"))
}

func TestACheckThatKeepsFailingEscalates(t *testing.T) {
	d := newDesk(t, put("src/a", "BAD"), done, done)
	r := d.Run("a", "go").Expect(journal.Escalated)
	contains(t, r.Reason, "the check keeps failing", "found BAD", "2 attempts")
	d.Answer(r.ID, agentos.Decision{Verdict: agentos.Reject}).Expect(journal.Failed)
	d.holds(poem)
	if _, err := d.Undo(t.Context(), r.ID); !errors.Is(err, agentos.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestTheCheckSeesWhatPeopleHaveChangedMeanwhile(t *testing.T) {
	d := newDesk(t, put("src/a", edited("one", "1")), pause, done, pause.After("found BAD"))
	r := d.Run("a", "go")
	d.write(edited("seven", "BAD"))
	d.Answer(r.ID, goOn).Expect(journal.Blocked)
	d.holds(edited("seven", "BAD"))
}

func TestAnOverlappingEditIsNeverOverwritten(t *testing.T) {
	d := newDesk(t, put("src/a", edited("one", "mine")), pause, done, put("src/a", edited("one", "yours", "six", "6")).After("dropped"), done)
	r := d.Run("a", "go")
	d.write(edited("one", "yours"))
	contains(t, d.Answer(r.ID, goOn).Expect(journal.Escalated).Reason, "overlap", "src/a")
	d.Answer(r.ID, approve).Expect(journal.Escalated)
	d.holds(edited("one", "yours"))
	d.Answer(r.ID, agentos.Decision{Verdict: agentos.Revise, Message: "keep mine"}).Expect(journal.Completed)
	d.holds(edited("one", "yours", "six", "6"))
}

func TestChangesOutOfScopeAreRefused(t *testing.T) {
	refused := "refused and put back"
	d := newDesk(t, put("top", "x"), put("src/keep", "x").After(refused), put("src/.env", "x").After(refused), done.After(refused))
	if r := d.Run("a", "go").Expect(journal.Completed); r.Changes.Files != 0 {
		t.Errorf("changes: %+v", r.Changes)
	}
	d.holds(poem)
}

func TestAnApprovedCallRunsOnTheStageThatWasApproved(t *testing.T) {
	batch := put("src/a", "before").And("ship", "{}")
	batch.Calls = append(batch.Calls, put("src/a", "after").Calls...)
	d := newDesk(t, batch, done.After("ok\nbefore\nok"))
	r := d.Run("a", "go").Expect(journal.Blocked)
	d.Restart()
	d.Answer(r.ID, approve).Expect(journal.Completed)
	d.holds("after")
}

func TestInnerCallsPassTheGatesAndStayOutOfTheHistory(t *testing.T) {
	paid := 0
	wants := []string{"rows", "pay", "secret", "no_such"}
	batch := tool.Tool{Contract: tool.Contract{Name: "batch", Effect: tool.Read}, Run: func(_ context.Context, c tool.Call) (tool.Result, error) {
		if len(c.Trail) < len(wants) {
			return tool.Result{Inner: &tool.Inner{Tool: wants[len(c.Trail)]}}, nil
		}
		return tool.Result{Text: fmt.Sprint(len(must(c.Trail[0].Output())), c.Trail[1].Failed, c.Trail[2].Failed, c.Trail[3].Failed)}, nil
	}}
	named := func(name string, effect tool.Effect, text func() string) tool.Tool {
		return tool.Func(name, "", effect, func(context.Context, struct{}) (string, error) { return text(), nil })
	}
	rows := named("rows", tool.Read, func() string { return strings.Repeat("row\n", 100_000) })
	rows.Untrusted = true
	cfg := with(batch, rows, named("pay", tool.Critical, func() string { paid++; return "" }), named("secret", tool.Read, nil))
	cfg.Policy = append([]agentos.Rule{{When: `tool.name == "secret"`, Then: agentos.Deny}}, allowAll...)
	h := agentostest.New(t, cfg, modelFunc(func(history []model.Message) (model.Reply, error) {
		if len(history) == 1 {
			return model.Reply{Message: model.Message{Calls: []model.Call{{Name: "batch"}}}}, nil
		}
		return say(fmt.Sprint(len(history), " ", history[2].Text))
	}))
	r := h.Run("a", "go").Expect(journal.Blocked)
	contains(t, r.Requests[0].Reason, "has read untrusted text")
	h.Restart()
	r = h.Answer(r.ID, approve).Expect(journal.Completed)
	if ran := slices.DeleteFunc(r.Ran(), func(name string) bool { return name == "batch" }); !regexp.MustCompile(`^3 <untrusted-.*\n400000 false true true\n`).MatchString(r.Text()) || paid != 1 || len(ran) != 2 {
		t.Errorf("said %q, paid %d times, ran %v", r.Text(), paid, ran)
	}
}

// A watcher is a script that notes the tools of each prompt.
type watcher struct {
	script.Script
	prompts *[]model.Prompt
}

func (w watcher) Open(p model.Prompt) model.Conversation {
	*w.prompts = append(*w.prompts, p)
	return w.Script.Open(p)
}

func shown(p model.Prompt) string {
	var names []string
	for _, t := range p.Tools {
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

func TestFiveHundredToolsAreLoadedAsNeeded(t *testing.T) {
	type args struct {
		ID    string `json:"id,omitzero" jsonschema:"The id of the record."`
		Limit int    `json:"limit,omitzero" jsonschema:"The most results to return."`
	}
	cfg, all := with(tool.AskUser()), 0
	for i := range 500 {
		name := fmt.Sprintf("%s_%s_%d", []string{"get", "list", "update", "delete"}[i%4], []string{"invoice", "user", "ticket"}[i%3], i)
		tl := tool.Func(name, fmt.Sprintf("Works on the records of region r%d.", i), tool.Read, func(context.Context, args) (string, error) { return "ran " + name, nil })
		cfg.Agents[0].Tools, all = append(cfg.Agents[0].Tools, tl), all+len(tl.Name)+len(tl.Description)+len(tl.Input)
	}
	var prompts []model.Prompt
	agentostest.New(t, cfg, watcher{script.New(
		script.Call("load_tools", `{"query":"ticket r497"}`), script.Call("list_ticket_497", "{}").After("call: list_ticket_497,"), done.After("ran list_ticket_497"),
	), &prompts}).Run("a", "go").Expect(journal.Completed)

	first := len(must(json.Marshal(prompts[0])))
	t.Logf("the prompt is %.1f%% of the schemas' bytes", 100*float64(first)/float64(all))
	if first*20 >= all || shown(prompts[0]) != "ask_user load_tools" {
		t.Errorf("the prompt has %d bytes for %d, and shows %s", first, all, shown(prompts[0]))
	}
	contains(t, shown(prompts[1]), "ask_user load_tools list_ticket_497")
}

func TestAToolCanBeLimitedToAPhase(t *testing.T) {
	cfg := with(act(tool.Idempotent, ok), tool.AskUser())
	cfg.Agents[0].Phases = []journal.Phase{{Name: "plan"}, {Name: "do", Instructions: "Carry it out.", Tools: []string{"ac*"}}}
	var prompts []model.Prompt
	r := agentostest.New(t, cfg, watcher{script.New(
		script.Call("act", "{}"), script.Say("A plan.").After("cannot be used in the phase plan"), script.Call("act", "{}").After("Carry it out."), done,
	), &prompts}).Run("a", "go").Expect(journal.Completed)
	if len(r.Ran()) != 1 || shown(prompts[0]) != "ask_user" || shown(prompts[1]) != "act ask_user" {
		t.Errorf("ran %v with prompts %v", r.Ran(), prompts)
	}
}

func TestTheRestOfALongResultCanBeRead(t *testing.T) {
	long := strings.Repeat("a", 100_000) + "NEEDLE" + strings.Repeat("z", 100_000)
	read := func(blob string) script.Reply {
		return script.Call("read_output", `{"blob":"`+blob+`","offset":100000}`)
	}
	h := agentostest.New(t, with(act(tool.Read, func(context.Context) (string, error) { return long, nil })), script.New(
		script.Call("act", "{}"), read(journal.NewBlob([]byte(long)).Hash), read("another").After("NEEDLE"), done.After("no result of this task"),
	))
	h.Run("a", "go").Expect(journal.Completed)
}

func TestAnEmptyFileLandsAndAnUndoHappensOnce(t *testing.T) {
	d := newDesk(t, put("src/a", "").And("put", `{"Path":"src/b","Text":""}`), done)
	r := d.Run("a", "go").Expect(journal.Completed)
	d.write("mine")
	undo := d.Wait(d.Undo(t.Context(), r.ID)).Expect(journal.Escalated)
	d.Answer(undo.ID, agentos.Decision{Verdict: agentos.Revise, Message: "keep mine"}).Expect(journal.Completed)
	d.holds("mine")
	_, err := d.Undo(t.Context(), r.ID)
	contains(t, fmt.Sprint(err), "already been taken back, by "+undo.ID)
}

func TestAFollowUpHearsThatStagedWorkWasDiscarded(t *testing.T) {
	d := newDesk(t, put("src/a", "x"), pause, done.After("were discarded"))
	r := d.Wait(d.Cancel(t.Context(), d.Run("a", "go").ID))
	d.Run("a", "go on", agentos.After(r.ID)).Expect(journal.Completed)
	d.holds(poem)
}

func TestAProbeSeesTheStageAsTheCallLeftIt(t *testing.T) {
	dir := t.TempDir()
	log := func(c tool.Call) string { return filepath.Join(c.Stage.Dir, "log") }
	cfg := with(tool.Tool{
		Contract: tool.Contract{Name: "act"},
		Run: func(_ context.Context, c tool.Call) (tool.Result, error) {
			return tool.Result{}, errors.Join(os.WriteFile(log(c), []byte("shipped"), 0o644), tool.ErrInDoubt)
		},
		Probe: func(_ context.Context, c tool.Call) (bool, error) {
			_, err := os.Stat(log(c))
			return err == nil, nil
		},
	})
	cfg.Agents[0].Stage = &agentos.Stage{Dir: dir}
	agentostest.New(t, cfg, script.New(script.Call("act", "{}"), done.After("took effect"))).Run("a", "go").Expect(journal.Completed)
	contains(t, string(must(os.ReadFile(filepath.Join(dir, "log")))), "shipped")
}
