package agentos_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// holding lists the files under a folder that have some text in their name or bytes.
func holding(dir, text string) (files []string) {
	must(0, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if strings.Contains(path, text) || err == nil && d.Type().IsRegular() && bytes.Contains(must(os.ReadFile(path)), []byte(text)) {
			files = append(files, filepath.ToSlash(path[len(dir):]))
		}
		return err
	}))
	return files
}

// hoarder returns an agent that puts its input wherever a task can, and then asks to ship.
func hoarder(t *testing.T) *agentostest.Harness {
	spread := tool.Func("spread", "", tool.Idempotent, func(ctx context.Context, in struct{ Text string }) (string, error) {
		stage, data := tool.Current(ctx).Stage, []byte(in.Text)
		return strings.Repeat(in.Text+" ", 9000), errors.Join(os.WriteFile(filepath.Join(stage.Cache, in.Text), data, 0o600),
			os.WriteFile(filepath.Join(stage.Dir, in.Text), data, 0o600), os.WriteFile(filepath.Join(stage.Dir, in.Text+".same"), []byte("same"), 0o600))
	})
	cfg := with(spread, tool.Remember(), act(tool.Critical, ok))
	cfg.Policy, cfg.Agents[0].Stage, cfg.Agents[0].Episodes = nil, &agentos.Stage{Dir: t.TempDir()}, true
	return agentostest.New(t, cfg, modelFunc(func(history []model.Message) (model.Reply, error) {
		if history[len(history)-1].Role != model.User {
			return say("done")
		}
		word := strings.Fields(history[len(history)-1].Text)[0]
		call := func(name, args string) model.Call {
			return model.Call{Name: name, Args: []byte(strings.ReplaceAll(args, "WORD", word))}
		}
		return model.Reply{Message: model.Message{Calls: []model.Call{
			call("spread", `{"Text":"WORD"}`), call("remember", `{"path":"tenant/WORD","text":"WORD"}`),
			call("remember", `{"path":"run/note","text":"WORD"}`), call("act", "{}"),
		}}}, nil
	}))
}

func TestForgetLeavesNoByte(t *testing.T) {
	h, ctx := hoarder(t), t.Context()
	finish := func(input string, options ...agentos.Option) agentostest.Result {
		return h.Answer(h.Run("a", input, options...).ID, approve).Expect(journal.Completed)
	}
	user := journal.Var{Name: "user", Value: "zqxuser"}
	vars := agentos.WithVars(map[string]string{user.Name: user.Value})
	done, waiting := finish("kept"), h.Run("a", "waiting").Expect(journal.Blocked)
	first := finish("zqxfirst", vars, agentos.WithKey("zqxkey"), agentos.WithFile("zqx.pdf", []byte("%PDF-zqx")))
	second := finish("zqxsecond", agentos.After(first.ID))
	unfinished := h.Run("a", "zqxthird", vars)
	if _, err := h.Forget(ctx, agentos.ForgetQuery{Var: user}); !errors.Is(err, journal.ErrUnfinished) || !strings.Contains(err.Error(), unfinished.ID) {
		t.Fatal(err)
	}
	h.Wait(h.Cancel(ctx, unfinished.ID)).Expect(journal.Cancelled)
	usage := must(h.Usage(ctx, journal.UsageQuery{By: journal.ByAgent}))
	for _, dry := range []bool{true, false} {
		contains(t, strings.Join(holding(h.Home(), "zqx"), " "), "journal.db", "memory.db", "/slots/", "/cache/", "/objects/")
		if got := must(h.Forget(ctx, agentos.ForgetQuery{Var: user, DryRun: dry})); !slices.Equal(got.Runs, []string{first.ID, second.ID, unfinished.ID}) {
			t.Fatalf("%+v", got)
		}
	}
	if left := holding(h.Home(), "zqx"); left != nil {
		t.Errorf("it is still in %v", left)
	}
	if after := must(h.Usage(ctx, journal.UsageQuery{By: journal.ByAgent})); !reflect.DeepEqual(after, usage) {
		t.Errorf("the usage was %+v, and is %+v", usage, after)
	}

	h.Restart()
	audited(ctx, t, h, agentos.AuditQuery{})
	must(h.Forget(ctx, agentos.ForgetQuery{Runs: []string{first.ID}}))
	must(must(h.Knowledge(ctx, "", "a")).Read(ctx, "tenant/kept"))
	h.Answer(waiting.ID, approve).Expect(journal.Completed)
	h.Wait(h.Undo(ctx, done.ID)).Expect(journal.Completed)
	audited(ctx, t, h, agentos.AuditQuery{})
}

func TestARunStaysIfItsMemoryIsOutOfReach(t *testing.T) {
	h := hoarder(t)
	wrote := h.Answer(h.Run("a", "one").ID, approve).Expect(journal.Completed)
	silent := h.Wait(h.Cancel(t.Context(), h.Run("a", "two").ID)).Expect(journal.Cancelled)
	other := must(agentos.Open(t.Context(), agentos.Config{Home: h.Home()}))
	defer other.Close()
	got, err := other.Forget(t.Context(), agentos.ForgetQuery{Runs: []string{wrote.ID, silent.ID}})
	if !errors.Is(err, agentos.ErrElsewhere) || !slices.Equal(got.Runs, []string{silent.ID}) || len(got.Kept) != 1 {
		t.Fatalf("%+v, %v", got, err)
	}
	contains(t, got.Kept[0].Reason, wrote.ID, "memory")
	audited(t.Context(), t, h, agentos.AuditQuery{Run: wrote.ID})
}

func TestAThreadIsOldOnlyOnceAllOfItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const age = 10 * time.Second
		h := agentostest.New(t, with(), modelFunc(func([]model.Message) (model.Reply, error) { return say("done") }))
		alone, first := h.Run("a", "1"), h.Run("a", "2")
		time.Sleep(2 * age)
		second := h.Run("a", "3", agentos.After(first.ID))
		for _, want := range [][]string{{alone.ID}, nil, {first.ID, second.ID}} {
			if got := must(h.Forget(t.Context(), agentos.ForgetQuery{OlderThan: age})); !slices.Equal(got.Runs, want) {
				t.Errorf("got %v, want %v", got.Runs, want)
			}
			time.Sleep(age)
		}
	})
}

func TestAShortRetentionHoldsInAProcessThatLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := with()
		cfg.Home, cfg.Retention = t.TempDir(), time.Minute
		cfg.Agents[0].Model = modelFunc(func([]model.Message) (model.Reply, error) { return say("done") })
		rt := must(agentos.Open(t.Context(), cfg))
		defer rt.Close()
		for range 3 {
			must(must(rt.Start(t.Context(), "a", "go")).Wait(t.Context()))
			time.Sleep(2 * cfg.Retention)
			if left := must(rt.Runs(t.Context(), journal.Filter{})); len(left) != 1 {
				t.Errorf("%d runs are left, want the latest", len(left))
			}
		}
	})
}

func TestRetentionTakesOnlyItsOwnConfigsRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := with()
		cfg.Home, cfg.Detached, cfg.Retention = t.TempDir(), true, 10*time.Second
		cfg.Agents[0].Model = modelFunc(func([]model.Message) (model.Reply, error) { return say("done") })
		// run adds a run, and returns the keys of those that are then left.
		run := func(origin, key string) (left []string) {
			cfg.Origin.File = origin
			rt := must(agentos.Open(t.Context(), cfg))
			must(must(rt.Start(t.Context(), "a", "go", agentos.WithKey(key))).Wait(t.Context()))
			must(0, rt.Close())
			rt = must(agentos.Open(t.Context(), agentos.Config{Home: cfg.Home}))
			defer rt.Close()
			for _, r := range must(rt.Runs(t.Context(), journal.Filter{})) {
				left = append(left, r.Key)
			}
			return left
		}
		run("", "a")
		run("one", "b")
		run("two", "c")
		time.Sleep(12 * time.Second)
		if first, second := run("", "d"), run("one", "e"); fmt.Sprint(first, second) != "[d c b] [e d c]" {
			t.Error(first, second)
		}
	})
}

func TestForgettingSparesRunsThatStartMeanwhile(t *testing.T) {
	h := agentostest.New(t, with(act(tool.Read, ok)), callOnce)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 10 {
				r := h.Run("a", fmt.Sprint(i), agentos.WithFile("same.pdf", []byte("%PDF-same")))
				report, err := h.Audit(t.Context(), agentos.AuditQuery{}, nil)
				_, forgetErr := h.Forget(t.Context(), agentos.ForgetQuery{Runs: []string{r.ID}})
				if err = errors.Join(err, forgetErr); err != nil || report.Flawed > 0 || r.State != journal.Completed {
					t.Errorf("%s, %+v, %v", r.State, report, err)
				}
			}
		})
	}
	wg.Wait()
	if left := holding(h.Home(), "%PDF-same"); left != nil {
		t.Errorf("it is still in %v", left)
	}
}
