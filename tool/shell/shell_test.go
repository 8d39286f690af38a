package shell_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/sandbox/process"
	"github.com/agentos/agentos/sandbox/sandboxtest"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/tool/shell"
)

func TestContract(t *testing.T) {
	for want, configs := range map[tool.Effect][]shell.Config{
		tool.Idempotent: {{Confined: true}},
		tool.Critical:   {{}, {Network: true}, {Confined: true, Network: true}},
	} {
		for _, c := range configs {
			c.Allow = []string{"ls"}
			free, fixed := shell.New(c), shell.Check(c, "make")
			if free.Effect != want || fixed.Effect != want || free.Timeout != 10*time.Minute ||
				!slices.Equal(free.Shell.Allow, c.Allow) || fixed.Shell != nil || free.Stop == nil || fixed.Stop == nil {
				t.Errorf("%+v gives %+v and %+v", c, free, fixed)
			}
		}
	}
}

func TestRun(t *testing.T) {
	root := filepath.Join(t.TempDir(), "a b")
	sandboxtest.Files(t, root, map[string]string{"stage/f": "staged", "deps/lib": "lib", "deps/key": "secret"})
	c := shell.Config{Sandbox: process.New(), Confined: true, Hidden: []string{root + "/deps/key"}, Env: map[string]string{"A": "given"}}
	if err := c.Sandbox.Check(); err != nil {
		testenv.Missing(t, err.Error())
	}
	call := tool.Call{Key: root, Stage: &tool.Stage{Dir: root + "/stage", Readable: []string{root + "/deps"}, Cache: root + "/cache"}}
	run := func(command string) (tool.Result, error) {
		call.Args, _ = json.Marshal(map[string]string{"command": command})
		return shell.New(c).Run(t.Context(), call)
	}
	for _, c := range []struct{ command, text, fault string }{
		{`cat f ../deps/lib; echo " $A"; touch "$XDG_CACHE_HOME/kept"`, "stagedlib given\n", ""},
		{"echo why >&2; exit 3", "why\n", "exit status 3"},
		{"cat ../deps/key 2>&-", "", "exit status 1"},
		{"cat", "", ""},
		{"--version 2>&-", "", "exit status 127"},
		{`echo $'a\'; echo b #'`, "a'; echo b #\n", ""}, // one command to bash, and two to dash
		{"echo a\x00b", "", "NUL"},
	} {
		got, err := run(c.command)
		if got.Text != c.text || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: %q, %v", c.command, got.Text, err)
		}
	}
	if _, err := os.Stat(root + "/cache/kept"); err != nil {
		t.Error(err)
	}
	if got, err := run("yes | head -c 20000000; echo end"); err != nil || len(got.Text) > tool.MaxOutput || !strings.HasSuffix(got.Text, "end\n") {
		t.Errorf("a flood gave %d bytes, %v", len(got.Text), err)
	}

	check := shell.Check(c, "cat f")
	if got, err := check.Run(t.Context(), call); got.Text != "staged" || err != nil || !check.Stop(t.Context(), call) {
		t.Errorf("the check gave %q, %v", got.Text, err)
	}
	if _, err := check.Run(t.Context(), tool.Call{}); err == nil {
		t.Error("it ran without a stage")
	}
}
