package config

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/container"
	"github.com/agentos/agentos/sandbox/microvm"
	"github.com/agentos/agentos/sandbox/process"
	"github.com/agentos/agentos/sandbox/wasm"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/tool/command"
	"github.com/agentos/agentos/tool/shell"
)

// usuallyShared are the ignored folders without which ordinary projects do not build.
var usuallyShared = []string{"**/node_modules", "**/.venv", "**/venv"}

// stage returns an agent's stage, if it can change files or has a check.
func (b *builder) stage(name string, a agentSpec) *agentos.Stage {
	runsOnFiles := b.hasBuiltin(a, "run_code") && cmp.Or(a.RunCode.Sandbox, "wasm") != "wasm"
	if a.ACP == nil && a.Writes == nil && a.Check == "" && !b.hasBuiltin(a, "write_file", "edit_file", "shell") && !runsOnFiles {
		return nil
	}
	s := &agentos.Stage{Dir: b.dir(), Writes: a.Writes, Protected: b.protected(a), Share: b.Stage.Share, Omit: b.holdingSecrets()}
	if a.Writes != nil && len(a.Writes) == 0 {
		s.Protected = []string{"**"} // to a stage, no globs mean all files
	}
	if s.Share == nil {
		s.Share = usuallyShared
	}
	if a.Check != "" {
		c := b.shell(a)
		check := shell.Check(c, b.text(a.Check, "agents", name, "check"))
		check.Description = a.Check
		if c.Confined || b.Stage.Sandbox == "none" {
			check.Effect = tool.Idempotent // the operator wrote it, to be run again and again
		}
		s.Check = &check
	}
	return s
}

var globSpecial = regexp.MustCompile(`[][*?{}\\]`)

// protected returns the files through which a change could come to run outside
// the sandbox, or pass its own check: configs, the scripts that they name, and eval cases.
func (b *builder) protected(a agentSpec) []string {
	quiet := b.builder(b.file) // another agent's unset variables are no error here
	paths := []string{filepath.Base(b.path)}
	for name, t := range sorted(b.Tools) {
		c := quiet.command(name)
		if t.MCP != nil {
			c.Command = slices.Concat(quiet.server(name).Command, []string{t.MCP.From})
		}
		paths = slices.Concat(paths, command.Scripts(c), command.Scripts(command.Config{Command: t.Undo, Dir: b.dir()}))
		for _, words := range [][]string{c.Command, c.Probe} {
			if i := slices.Index(words, "-c"); i > 0 && i+1 < len(words) {
				paths = append(paths, b.scriptsIn(words[i+1], interpreter)...)
			}
		}
	}
	for _, other := range sorted(b.Agents) {
		if other.ACP != nil {
			paths = append(paths, command.Scripts(command.Config{Command: quiet.words(other.ACP.Command), Dir: b.dir()})...)
		}
	}
	paths = append(paths, b.scriptsIn(a.Check, shellName)...) // another interpreter may be given the very file to be fixed
	for _, store := range b.storeFiles() {
		if path, err := filepath.Rel(b.dir(), store); err == nil {
			paths = append(paths, path)
		}
	}
	globs := []string{"**/agentos.{yaml,yml}", Evals, Evals + "/**"}
	for _, path := range paths {
		globs = append(globs, globSpecial.ReplaceAllString(filepath.ToSlash(path), `\$0`))
	}
	slices.Sort(globs)
	return slices.Compact(globs)
}

var (
	shellName   = regexp.MustCompile(`^(ba|da|z)?sh$`)
	interpreter = regexp.MustCompile(`^((ba|da|z)?sh|\.|source|python[\d.]*|node|ruby|perl|php)$`)
)

// scriptsIn returns the files of the workspace that a shell command runs, directly or through some interpreters.
func (b *builder) scriptsIn(text string, through *regexp.Regexp) (paths []string) {
	for _, words := range control.Commands(text) {
		runs := words[:1]
		if i := slices.IndexFunc(words[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }); i >= 0 && through.MatchString(filepath.Base(words[0])) {
			runs = []string{words[0], words[1+i]}
		}
		paths = append(paths, command.Scripts(command.Config{Command: runs, Dir: b.dir()})...)
	}
	return paths
}

// holdingSecrets returns the config if a secret is written in it, and each mcpServers file that it names.
func (b *builder) holdingSecrets() (paths []string) {
	quiet := b.builder(b.file) // another agent's unset variables are no error here
	for _, t := range sorted(b.Tools) {
		if t.MCP != nil && t.MCP.From != "" {
			path := b.inWorkspace(quiet.text(t.MCP.From))
			if inside, err := filepath.Rel(b.dir(), path); err == nil && filepath.IsLocal(inside) {
				path = inside
			}
			paths = append(paths, filepath.ToSlash(path))
		}
	}
	for _, value := range b.vars.lifted {
		if !onlyReference.MatchString(value) {
			return append(paths, filepath.Base(b.path))
		}
	}
	return paths
}

// shell says how an agent's commands run. Where this machine has no process
// sandbox they run without one, and each asks, unless the config has opted out.
func (b *builder) shell(a agentSpec) shell.Config {
	c := shell.Config{
		Sandbox: b.sandbox(b.Stage.sandboxSpec, "process"), Confined: b.Stage.Sandbox != "none", Allow: a.Shell.Allow,
		Hidden: b.hidden(), Env: b.stageEnv(), Network: b.Stage.Network, Timeout: time.Duration(a.Shell.Timeout),
	}
	if b.Stage.Sandbox == "" && !b.confined() {
		c.Sandbox, c.Confined, c.Allow = process.Unconfined(), false, nil
	}
	return c
}

// confined reports whether commands have the process sandbox. A task that began
// with it keeps it, or fails where it is missing: its contracts say that nothing asks.
func (b *builder) confined() bool {
	if b.sandboxed == nil {
		b.sandboxed = new(process.New().Check() == nil)
	}
	return *b.sandboxed
}

func (b *builder) hidden() []string { return []string{b.Home, b.dir()} }

func (b *builder) stageEnv() map[string]string { return b.environment(b.Stage.Env, "stage", "env") }

func (l Loader) sandbox(spec sandboxSpec, usual string) sandbox.Sandbox {
	switch cmp.Or(spec.Sandbox, usual) {
	case "wasm":
		return wasm.New(filepath.Join(cmp.Or(l.Home, agentos.DefaultHome()), "wasm"))
	case "container":
		return container.New(container.Config{Image: spec.Image})
	case "microvm":
		return microvm.New(microvm.Config{})
	case "none":
		return process.Unconfined()
	}
	return process.New()
}
