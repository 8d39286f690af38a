package config

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentos/agentos"
)

// builtinAgents have no model: they take that of the first vendor whose key is set.
var builtinAgents = map[string]agentSpec{
	"ask": {
		Instructions: "You answer questions about the files in a folder. Find and read what bears on the question before " +
			"you answer. Name the files and lines that your answer rests on, and say so where they do not settle it. Be brief.",
		Tools: []string{"list_files", "search_files", "read_file"},
	},
	"code": {
		Instructions: "You change the code in a folder to do what you are asked. Read the code that matters first, make the smallest " +
			"change that works in the style around it, and run the project's tests. End by saying briefly what you changed and how you know that it works.",
		Tools: []string{"list_files", "search_files", "read_file", "write_file", "edit_file", "shell"},
		// These run the repository's own code, so where there is no sandbox they ask like any other.
		Shell: shellSpec{Allow: []string{
			"ls", "cat", "head", "tail", "wc", "grep", "pwd", "cd", "echo", "git status", "git diff", "git log", "git show",
			"go build", "go test", "go vet", "gofmt", "npm test", "npm run", "node --test", "pytest", "python -m pytest", "python3 -m pytest",
			"python3 -m unittest", "cargo build", "cargo check", "cargo test", "make",
		}},
	},
}

// IsBuiltin reports whether an agent needs no config.
func IsBuiltin(agent string) bool {
	_, ok := builtinAgents[agent]
	return ok
}

// Builtin builds the built-in agent that Only names, with dir as its workspace.
// It reads no config, and only keys from .env, so dir can be a stranger's.
func (l Loader) Builtin(dir string) (agentos.Config, error) {
	f, err := alone(filepath.Join(dir, Name))
	if err != nil {
		return agentos.Config{}, err
	}
	return l.build(f)
}

// alone stands in for the file at a path, without reading it.
func alone(path string) (f *file, err error) {
	f = &file{alone: true}
	if f.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if f.vars, err = readVariables(f.dir()); err != nil {
		f.vars = environment(nil) // that .env may be meant for another program altogether
	}
	maps.DeleteFunc(f.vars.values, func(name, _ string) bool { return os.Getenv(name) == "" && !secretName.MatchString(name) })
	return f, nil
}

// agent returns one of the file's agents, or else a built-in one.
func (f *file) agent(name string) (agentSpec, bool) {
	if spec, ok := f.Agents[name]; ok {
		return spec, true
	}
	spec, ok := builtinAgents[name]
	// A key in the environment is the user's own, so it goes before one in .env.
	for _, vars := range []variables{environment(nil), f.vars} {
		for _, v := range vendors {
			if ok && v.usual != "" && vars.first(v.keys...) != "" {
				spec.Model = chain{v.name + "/" + v.usual}
				return spec, true
			}
		}
	}
	return spec, ok
}

// ErrNoModel says which keys would give a built-in agent a model.
var ErrNoModel = func() error {
	var keys []string
	for _, v := range vendors {
		if v.usual != "" {
			keys = append(keys, v.keys[0])
		}
	}
	return errors.New("no model to use: export one of " + strings.Join(keys, ", ") + ", or name a local one with --model ollama/NAME")
}()
