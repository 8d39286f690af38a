package config

import (
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/tool/command"
	"github.com/agentos/agentos/tool/files"
)

// builtins returns the built-in tools for a workspace, by name.
func builtins(dir, home string) map[string]tool.Tool {
	if abs, err := filepath.Abs(home); err == nil {
		home = abs
	}
	tools := map[string]tool.Tool{}
	for _, t := range append(files.New(files.Workspace{Dir: dir, Hidden: []string{home}}), tool.AskUser()) {
		tools[t.Name] = t
	}
	return tools
}

func (b *builder) tool(name string) tool.Tool {
	if t, ok := b.tools[name]; ok {
		return t
	}
	spec := b.Tools[name]
	b.text(spec.Description, "tools", name, "description")
	b.commands[name] = command.Config{
		Contract: tool.Contract{
			Name: name, Description: spec.Description, Input: spec.Input,
			Effect: spec.Effect, Timeout: time.Duration(spec.Timeout), Serial: spec.Serial, Rate: tool.Rate(spec.Rate),
		},
		Command: b.words(spec.Command, "tools", name, "command"),
		Probe:   b.words(spec.Probe, "tools", name, "probe"),
		Dir:     b.dir(),
		Env:     b.environment(name),
	}
	b.tools[name] = command.New(b.commands[name])
	return b.tools[name]
}

func (b *builder) words(words []string, path ...string) (expanded []string) {
	for i, word := range words {
		expanded = append(expanded, b.text(word, append(slices.Clip(path), strconv.Itoa(i))...))
	}
	return expanded
}

// environment expands a tool's env. What comes from a variable counts as a
// secret, and so does a value whose name says that it is one.
func (b *builder) environment(name string) map[string]string {
	env := map[string]string{}
	for key, value := range sorted(b.Tools[name].Env) {
		if env[key] = b.secret(value, "tools", name, "env", key); isSecret(key, env[key]) {
			b.hide(env[key], minNamedSecret)
		}
	}
	return env
}

// checkPrograms reports the commands that could not be started.
func (b *builder) checkPrograms() {
	if len(b.errs) > 0 {
		return
	}
	for name, c := range sorted(b.commands) {
		b.fail(at("tools", name), command.Check(c))
	}
}
