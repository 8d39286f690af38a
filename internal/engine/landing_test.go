package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
)

// The tool appends to two files, so an attempt that is not put back after a crash shows twice.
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
			dir := t.TempDir()
			w := &world{t: t, store: store, home: home, key: fmt.Sprint(n, how), meddle: func(i int, _ journal.Append) fate {
				if i == n {
					return how
				}
				return survive
			}, bind: appender}
			grow := tool.Contract{Name: "grow", Effect: tool.Idempotent, Timeout: tool.DefaultTimeout, Input: []byte("{}")}
			check := grow
			check.Name = journal.CheckTool
			w.def = journal.Definition{Steps: 9, Tools: []tool.Contract{grow}, Stage: &journal.Stage{Dir: dir, Check: &check}}
			task, err := w.live(t.Context())
			for errors.Is(err, errCrashed) {
				crashed = true
				task, err = w.live(t.Context())
			}
			a, _ := os.ReadFile(filepath.Join(dir, "a"))
			b, _ := os.ReadFile(filepath.Join(dir, "b"))
			if err != nil || task.State != journal.Completed || string(a)+string(b) != "xxxx" {
				row, _ := json.Marshal(task)
				t.Fatalf("crash %d at append %d: %v, files %q and %q, task %s", how, n, err, a, b, row)
			}
		}
	}
}

func appender(*journal.Definition) (*Binding, error) {
	grow := tool.Tool{Run: func(_ context.Context, c tool.Call) (_ tool.Result, err error) {
		for _, name := range []string{"a", "b"} {
			path := filepath.Join(c.Stage.Dir, name)
			data, _ := os.ReadFile(path)
			err = errors.Join(err, os.WriteFile(path, append(data, 'x'), 0o644))
		}
		return tool.Result{}, err
	}}
	same := func(text string) string { return text }
	return &Binding{Tools: map[string]tool.Tool{"grow": grow, journal.CheckTool: grow}, Mask: same, Expand: same, Models: func(string) ([]model.Model, error) {
		return []model.Model{script.New(script.Call("grow", "{}"), script.Call("grow", "{}"), script.Say("done"))}, nil
	}}, nil
}
