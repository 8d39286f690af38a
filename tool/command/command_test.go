//go:build unix

package command_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/tool/command"
)

var call = tool.Call{Task: "t1", Tenant: "acme", Key: "command-test", Args: []byte(`{"version":"1.2"}`)}

// script returns a config whose command and probe are both ./tool.sh.
func script(t *testing.T, body string) command.Config {
	return file(t, "#!/bin/sh\n"+body+"\n", 0o755)
}

func file(t *testing.T, text string, mode os.FileMode) command.Config {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "tool.sh"), []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	return command.Config{Command: []string{"./tool.sh"}, Probe: []string{"./tool.sh"}, Dir: dir}
}

func TestRun(t *testing.T) {
	for _, test := range []struct {
		name, script, text, err string
		inDoubt                 bool
	}{
		{name: "arguments on stdin", script: `set -e; read -r args; printf %s "$args"`, text: `{"version":"1.2"}`},
		{name: "runs in Dir", script: "ls", text: "tool.sh\n"},
		{name: "success drops stderr", script: "echo noise >&2; echo ok", text: "ok\n"},
		{name: "background child", script: "sleep 300 & echo ok", text: "ok\n"},
		{name: "failure", script: "echo out; printf why >&2; exit 3", text: "why\nout\n", err: "./tool.sh: exit status 3"},
		{name: "killed", script: "echo half; kill -9 $$", text: "half\n", inDoubt: true,
			err: "./tool.sh: signal: killed: the outcome is unknown"},
	} {
		t.Run(test.name, func(t *testing.T) {
			result, err := command.New(script(t, test.script)).Run(t.Context(), call)
			if result.Text != test.text || message(err) != test.err || errors.Is(err, tool.ErrInDoubt) != test.inDoubt {
				t.Errorf("got %q, %v; want %q, %s", result.Text, err, test.text, test.err)
			}
		})
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestArgumentsReachTheProgramUnchanged(t *testing.T) {
	result, err := command.New(command.Config{Command: []string{"printf", "[%s]", "a b", "", "$HOME;*"}}).Run(t.Context(), call)
	if want := "[a b][][$HOME;*]"; err != nil || result.Text != want {
		t.Errorf("got %q, %v; want %q", result.Text, err, want)
	}
}

func TestRelativeDir(t *testing.T) {
	c := script(t, "echo ok")
	t.Chdir(filepath.Dir(c.Dir))
	c.Dir = filepath.Base(c.Dir)
	if result, err := command.New(c).Run(t.Context(), call); err != nil || result.Text != "ok\n" {
		t.Errorf("got %q, %v", result.Text, err)
	}
}

func TestStdinMayGoUnread(t *testing.T) {
	big := call
	big.Args = []byte(`{"text":"` + strings.Repeat("x", 4<<20) + `"}`)
	if result, err := command.New(script(t, "echo ok")).Run(t.Context(), big); err != nil || result.Text != "ok\n" {
		t.Errorf("got %q, %v", result.Text, err)
	}
}

func TestEnvironmentIsScrubbed(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "private")
	t.Setenv("AGENTOS_TOKEN", "private")
	t.Setenv("LC_TIME", "C")
	c := command.Config{Command: []string{"env"}, Env: map[string]string{"TOKEN": "a b", "HOME": "/elsewhere", "AGENTOS_TASK": "forged"}}
	result, err := command.New(c).Run(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	env := strings.Split(result.Text, "\n")
	for _, want := range []string{
		"PATH=" + os.Getenv("PATH"), "LC_TIME=C", "TOKEN=a b", "HOME=/elsewhere",
		"AGENTOS_TASK=t1", "AGENTOS_TENANT=acme", "AGENTOS_IDEMPOTENCY_KEY=command-test",
	} {
		if !slices.Contains(env, want) {
			t.Errorf("no %s in %q", want, env)
		}
	}
	if strings.Contains(result.Text, "private") || strings.Count(result.Text, "\nAGENTOS_") > 3 {
		t.Errorf("too much in %q", env)
	}
}

func TestOutputIsCapped(t *testing.T) {
	const flood = "printf first; head -c 50000000 /dev/zero; printf last"
	for _, body := range []string{flood, "(" + flood + ") >&2; " + flood + "; exit 1"} {
		result, _ := command.New(script(t, body)).Run(t.Context(), call)
		text := result.Text
		if len(text) > tool.MaxOutput || !strings.HasPrefix(text, "first") || !strings.HasSuffix(text, "last") ||
			!strings.Contains(text, "bytes dropped") {
			t.Errorf("%s: got %d bytes that start with %.10q", body, len(text), text)
		}
	}
}

func TestAFileIsPassedOnWholeOrNotAtAll(t *testing.T) {
	result, err := command.New(script(t, "printf %%PDF-; head -c 100 /dev/zero")).Run(t.Context(), call)
	if err != nil || len(result.Files) != 1 || len(result.Files[0].Data) != 105 {
		t.Errorf("a small PDF gave %+v, %v", result, err)
	}
	result, err = command.New(script(t, "printf %%PDF-; head -c 9000000 /dev/zero")).Run(t.Context(), call)
	if err != nil || len(result.Files) != 0 || !strings.Contains(result.Text, "left out") {
		t.Errorf("a large PDF gave %d files and %.100q, %v", len(result.Files), result.Text, err)
	}
}

func TestEndOfContextStopsEndlessOutput(t *testing.T) {
	c := script(t, "echo first; : >started; yes")
	started := filepath.Join(c.Dir, "started")
	if err := syscall.Mkfifo(started, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(started)
		cancel()
	}()
	result, err := command.New(c).Run(ctx, call)
	if !errors.Is(err, context.Canceled) || errors.Is(err, tool.ErrInDoubt) || !strings.HasPrefix(result.Text, "first\n") {
		t.Errorf("got %.20q, %v", result.Text, err)
	}
}

func TestCannotStart(t *testing.T) {
	named := func(args ...string) command.Config {
		c := script(t, "")
		c.Command, c.Probe = args, args
		return c
	}
	for want, c := range map[string]command.Config{
		"./gone.sh is not found":                   named("./gone.sh"),
		"no-such-program is not found in PATH":     named("no-such-program"),
		"write ./tool.sh":                          named("tool.sh"),
		"is a directory":                           named("./"),
		"no program is named":                      named(""),
		"./tool.sh is not executable":              file(t, "#!/bin/sh\n", 0o644),
		"./tool.sh has Windows (CRLF) line ending": file(t, "#!/usr/bin/env sh\r\necho\r\n", 0o755),
		"byte order mark":                          file(t, "\uFEFF#!/bin/sh\n", 0o755),
		"needs the interpreter /no/such":           file(t, "#! /no/such -e\n", 0o755),
		"there is no folder /no/such":              {Command: []string{"sh"}, Probe: []string{"sh"}, Dir: "/no/such"},
		`"a-b" cannot name`:                        {Command: []string{"sh"}, Probe: []string{"sh"}, Env: map[string]string{"a-b": ""}},
	} {
		_, runErr := command.New(c).Run(t.Context(), call)
		_, probeErr := command.New(c).Probe(t.Context(), call)
		for _, err := range []error{command.Check(c), runErr, probeErr} {
			if !strings.Contains(message(err), want) || errors.Is(err, tool.ErrInDoubt) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}

func TestCheckRunsNothingAndCoversTheProbe(t *testing.T) {
	c := script(t, ": >ran")
	if err := command.Check(c); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "ran")); err == nil {
		t.Error("the program ran")
	}
	c.Probe = []string{"./gone.sh"}
	if err := command.Check(c); !strings.HasPrefix(message(err), "probe: ./gone.sh") {
		t.Errorf("got %v", err)
	}
}

func TestProbe(t *testing.T) {
	for _, test := range []struct {
		script, err string
		happened    bool
	}{
		{script: `grep -q 1.2 && [ "$AGENTOS_IDEMPOTENCY_KEY" = command-test ]`, happened: true},
		{script: "exit 1"},
		{script: "echo offline >&2; exit 2", err: "./tool.sh: exit status 2: offline"},
		{script: "kill -9 $$", err: "./tool.sh: signal: killed"},
	} {
		happened, err := command.New(script(t, test.script)).Probe(t.Context(), call)
		if happened != test.happened || message(err) != test.err {
			t.Errorf("%s: got %v, %v", test.script, happened, err)
		}
	}
	if command.New(command.Config{Command: []string{"true"}}).Probe != nil {
		t.Error("a tool without a probe has one")
	}
}

func TestStopEndsAnAttempt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can find a call's processes")
	}
	c := script(t, ": >started; sleep 300")
	started := filepath.Join(c.Dir, "started")
	if err := syscall.Mkfifo(started, 0o600); err != nil {
		t.Fatal(err)
	}
	own := call
	own.Key = c.Dir
	gone := make(chan bool)
	go func() {
		_, _ = os.ReadFile(started)
		gone <- command.New(c).Stop(t.Context(), own)
	}()
	if _, err := command.New(c).Run(t.Context(), own); err == nil {
		t.Error("the attempt succeeded")
	}
	if !<-gone {
		t.Error("Stop does not know that the attempt is gone")
	}
}

func TestInAStageTheProgramIsStillTheWorkspaces(t *testing.T) {
	each, staged := command.New(script(t, "grep staged tool.sh | grep -v grep")), call
	staged.Stage = &tool.Stage{Dir: script(t, "exit 3 # staged").Dir}
	if result, err := each.Run(t.Context(), staged); result.Text != "exit 3 # staged\n" || err != nil {
		t.Errorf("got %q, %v", result.Text, err)
	}
	if happened, err := each.Probe(t.Context(), staged); !happened || err != nil {
		t.Errorf("the probe said %v, %v", happened, err)
	}
}

func TestScripts(t *testing.T) {
	c := script(t, "")
	in := func(name string) string { return filepath.Join(c.Dir, name) }
	if err := errors.Join(os.Symlink("tool.sh", in("link")), os.WriteFile(in("sh"), nil, 0o644),
		os.WriteFile(in("a.js"), nil, 0o644), os.WriteFile(in("probe"), nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	c.Command, c.Probe = []string{"sh", "link", "--require=./a.js", "none", ".", "/bin/sh"}, []string{in("probe")}
	if got := command.Scripts(c); !slices.Equal(got, []string{"a.js", "link", "probe", "tool.sh"}) {
		t.Errorf("got %q", got)
	}
}

func TestIdentity(t *testing.T) {
	c, signed, unsignable := script(t, `echo "$AGENTOS_IDENTITY"; test "$AGENTOS_IDENTITY" = a.b.c`), call, call
	signed.Token = func() (string, error) { return "a.b.c", nil }
	unsignable.Token = func() (string, error) { return "", errors.New("no key") }
	t.Setenv("AGENTOS_IDENTITY", "a.b.c")
	for _, c.Identity = range []bool{false, true} {
		_, err := command.New(c).Run(t.Context(), signed)
		probed, _ := command.New(c).Probe(t.Context(), signed)
		if (err == nil) != c.Identity || probed != c.Identity {
			t.Errorf("with Identity %t the command gave %v, and the probe %t", c.Identity, err, probed)
		}
	}
	for _, call := range []tool.Call{call, unsignable} {
		result, err := command.New(c).Run(t.Context(), call)
		_, unknown := command.New(c).Probe(t.Context(), call)
		if result.Text != "" || !strings.Contains(message(err), "identity token") || unknown == nil {
			t.Errorf("without a token: got %q, %v and %v", result.Text, err, unknown)
		}
	}
}
