package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/memory"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
	"github.com/agentos/agentos/knowledge"
	inmemory "github.com/agentos/agentos/knowledge/memory"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
)

// The tool appends to two files, so an attempt that is not put back after a crash shows twice.
// A write to memory that was made twice would be a conflict, and the script would run out.
func TestAStagedRunLandsOnceWhereverItCrashes(t *testing.T) {
	home := t.TempDir()
	store, err := sqlite.Open(home)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for n, crashed := 1, true; crashed; n++ {
		crashed = false
		for _, how := range []fate{dieBefore, dieAfter} {
			dir, known := t.TempDir(), inmemory.New()
			w := &world{t: t, store: store, home: home, key: fmt.Sprint(n, how), meddle: func(i int, _ journal.Append) fate {
				if i == n {
					return how
				}
				return survive
			}, bind: func(*journal.Definition) (*Binding, error) { return appender(known), nil }}
			grow := tool.Contract{Name: "grow", Effect: tool.Idempotent, Timeout: tool.DefaultTimeout, Input: []byte("{}")}
			check := grow
			check.Name = journal.CheckTool
			w.def = journal.Definition{Steps: 9, Name: "a", Tools: []tool.Contract{grow, tool.Remember().Contract}, Stage: &journal.Stage{Dir: dir, Check: &check}}
			task, err := w.live(t.Context())
			for errors.Is(err, errCrashed) {
				crashed = true
				task, err = w.live(t.Context())
			}
			a, _ := os.ReadFile(filepath.Join(dir, "a"))
			b, _ := os.ReadFile(filepath.Join(dir, "b"))
			entries, _ := known.List(t.Context(), "", "", 9)
			if err != nil || task.State != journal.Completed || len(entries) != 1 || string(a)+string(b) != "xxxx" {
				row, _ := json.Marshal(task, journal.JSON)
				t.Fatalf("crash %d at append %d: %v, files %q and %q, task %s", how, n, err, a, b, row)
			}
		}
	}
}

func appender(known knowledge.Store) *Binding {
	grow := tool.Tool{Run: func(_ context.Context, c tool.Call) (_ tool.Result, err error) {
		for _, name := range []string{"a", "b"} {
			path := filepath.Join(c.Stage.Dir, name)
			data, _ := os.ReadFile(path)
			err = errors.Join(err, os.WriteFile(path, append(data, 'x'), 0o644))
		}
		return tool.Result{}, err
	}}
	bank := func(context.Context) (memory.Bank, error) { return memory.Bank{Store: known, Kinds: memory.Kinds}, nil }
	same := func(text string) string { return text }
	return &Binding{Tools: map[string]tool.Tool{"grow": grow, journal.CheckTool: grow}, Mask: same, Expand: same, Memory: bank, Models: func(string) ([]model.Model, error) {
		return []model.Model{script.New(script.Call("grow", "{}"), script.Call("grow", "{}").And("remember", `{"path":"x","text":"y"}`), script.Say("done"))}, nil
	}}
}
