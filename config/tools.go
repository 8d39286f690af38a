package config

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/sandbox/process"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/tool/code"
	"github.com/agentos/agentos/tool/command"
	"github.com/agentos/agentos/tool/fetch"
	"github.com/agentos/agentos/tool/files"
	"github.com/agentos/agentos/tool/shell"
	"github.com/agentos/agentos/tool/skills"
)

// builtins makes each built-in tool for an agent.
var builtins = map[string]func(b *builder, name string, a agentSpec) tool.Tool{
	"read_file": fileTool, "list_files": fileTool, "search_files": fileTool, "write_file": fileTool, "edit_file": fileTool,
	"ask_user": func(*builder, string, agentSpec) tool.Tool { return tool.AskUser() },
	"publish":  func(*builder, string, agentSpec) tool.Tool { return tool.Publish() },
	"listen":   func(*builder, string, agentSpec) tool.Tool { return tool.Listen() },
	"remember": func(*builder, string, agentSpec) tool.Tool { return tool.Remember() },
	"recall":   func(*builder, string, agentSpec) tool.Tool { return tool.Recall() },
	"shell":    func(b *builder, _ string, a agentSpec) tool.Tool { return shell.New(b.shell(a)) },
	"fetch_url": func(_ *builder, _ string, a agentSpec) tool.Tool {
		return fetch.New(fetch.Config{Private: a.FetchURL.Private})
	},
	"run_code": func(b *builder, _ string, a agentSpec) tool.Tool {
		return code.New(code.Config{Sandbox: b.sandbox(a.RunCode, "wasm"), Hidden: b.hidden(), Env: b.stageEnv(), Network: b.Stage.Network})
	},
}

func fileTool(b *builder, name string, _ agentSpec) tool.Tool {
	w := files.Workspace{Dir: b.dir(), Hidden: append(b.storeFiles(), b.Home)}
	all := append(files.New(w), files.Writers(w)...)
	return all[slices.IndexFunc(all, func(t tool.Tool) bool { return t.Name == name })]
}

// hasBuiltin reports whether an agent has any of some built-ins, and not a replacement for it.
func (b *builder) hasBuiltin(a agentSpec, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, replaced := b.Tools[name]
		return !replaced && slices.Contains(a.Tools, name)
	})
}

func (b *builder) tool(name string, a agentSpec) tool.Tool {
	if b.hasBuiltin(a, name) {
		t := builtins[name](b, name, a)
		t.Pinned, t.Confined = true, t.Effect == tool.Idempotent && (name != "shell" || b.shell(a).Confined)
		return t
	}
	c := b.command(name)
	b.programs[name] = func() error { return command.Check(c) }
	if b.untried[name] {
		c.Sandbox, c.Hidden = process.New(), append(b.storeFiles(), b.Home)
		for _, path := range append(b.holdingSecrets(), ".env") {
			c.Hidden = append(c.Hidden, b.inWorkspace(path))
		}
		b.fail(at("tools", name), c.Sandbox.Check())
	}
	return command.New(c)
}

func (b *builder) command(name string) command.Config {
	spec := b.Tools[name]
	b.text(spec.Description, "tools", name, "description")
	return command.Config{
		Contract: tool.Contract{
			Name: name, Description: spec.Description, Input: spec.Input, Effect: spec.Effect, Timeout: time.Duration(spec.Timeout),
			Serial: spec.Serial, Concurrency: spec.Concurrency, Rate: tool.Rate(spec.Rate), Untrusted: spec.Untrusted != nil && *spec.Untrusted,
			Bind: spec.Bind, Resource: spec.Resource, Polls: spec.Polls,
		},
		Identity: spec.Identity,
		Command:  b.words(spec.Command, "tools", name, "command"),
		Probe:    b.words(spec.Probe, "tools", name, "probe"),
		Dir:      b.dir(),
		Env:      b.environment(spec.Env, "tools", name, "env"),
	}
}

func (b *builder) words(words []string, path ...string) (expanded []string) {
	for i, word := range words {
		expanded = append(expanded, b.text(word, append(slices.Clip(path), strconv.Itoa(i))...))
	}
	return expanded
}

// environment expands variables or headers. What comes from a variable counts as
// a secret, and so does a value whose name says that it is one.
func (b *builder) environment(values map[string]string, path ...string) map[string]string {
	env := map[string]string{}
	for key, value := range sorted(values) {
		if env[key] = b.secret(value, append(slices.Clip(path), key)...); isSecret(key, env[key]) {
			b.hide(env[key], minNamedSecret)
			b.hide(strings.TrimPrefix(env[key], "Bearer "), minSecret)
		}
	}
	return env
}

// checkPrograms reports the commands that could not be started.
func (b *builder) checkPrograms() {
	if len(b.errs) > 0 {
		return
	}
	for name, check := range sorted(b.programs) {
		b.fail(at("tools", name), check())
	}
}

func (b *builder) phases(a agentSpec) []journal.Phase {
	phases := slices.Clone(a.Phases)
	for i := range phases {
		phases[i].Tools = b.toolGlobs(phases[i].Tools)
	}
	return phases
}

// toolGlobs spells a server's name as the glob of its tools.
func (f *file) toolGlobs(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if f.Tools[name].MCP != nil {
			names[i] += "__*"
		}
	}
	return names
}

// brief gives an agent that reads the workspace its AGENTS.md and its skills.
func (b *builder) brief(a *agentos.Agent, spec agentSpec) {
	var guide string
	dirs := b.words(spec.Skills, "agents", a.Name, "skills")
	for i, dir := range dirs {
		if rest, ok := strings.CutPrefix(dir, "~/"); ok {
			dir = filepath.Join(b.vars.first("HOME", "USERPROFILE"), rest)
		}
		dirs[i] = b.drafted(b.inWorkspace(dir))
		if _, err := os.Stat(dirs[i]); !b.restoring {
			b.fail(at("agents", a.Name, "skills", strconv.Itoa(i)), err)
		}
	}
	var err error
	if b.hasBuiltin(spec, "read_file") {
		if guide, err = skills.Instructions(b.dir()); spec.Skills == nil {
			dirs = []string{b.drafted(b.inWorkspace(".agents/skills")), b.drafted(b.inWorkspace(".claude/skills"))}
		}
	}
	found, errs := skills.Find(dirs...)
	for _, err := range append(errs, err) {
		if err != nil && b.Warn != nil && !b.restoring {
			b.Warn(err)
		}
	}
	if len(found) > 0 || b.restoring {
		t := skills.Tool(found)
		t.Pinned = true
		a.Tools, guide = append(a.Tools, t), guide+"\n\n"+skills.Catalogue(found)
	}
	// This text is not the config's, so it must not be able to read a variable.
	if guide = strings.TrimSpace(guide); guide != "" {
		a.Instructions += "\n\n" + reference.ReplaceAllStringFunc(guide, func(ref string) string { return "$" + ref })
	}
}

func (f *file) inWorkspace(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.dir(), path)
}
