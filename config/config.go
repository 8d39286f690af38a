// Package config turns agentos.yaml and the .env beside it into an
// [agentos.Config]. It is the one place that names every driver: a program that
// does not import it links only the drivers that it uses.
package config

import (
	"cmp"
	_ "embed" // for the schema
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/schema"
	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/internal/yamlfile"
	"github.com/agentos/agentos/journal"
)

// Schema is the JSON Schema of agentos.yaml.
//
//go:embed agentos.schema.json
var Schema []byte

var documentSchema = schema.Lazy(Schema)

// Name is the usual name of a config file.
const Name = "agentos.yaml"

// Evals is the folder of eval cases beside a config file.
const Evals = "evals"

// ErrNone means that [Find] found no config file.
var ErrNone = errors.New("no " + Name + " in this folder or above it: write one with `agentos init`, or name one with -f")

// Find returns the config file in dir or the nearest folder above it.
func Find(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	for ; ; dir = filepath.Dir(dir) {
		entries, _ := os.ReadDir(dir) // a folder that cannot be listed has no config for us
		var found []string
		for _, e := range entries {
			if strings.EqualFold(e.Name(), Name) || strings.EqualFold(e.Name(), "agentos.yml") {
				found = append(found, filepath.Join(dir, e.Name()))
			}
		}
		switch {
		case len(found) == 1:
			return found[0], nil
		case len(found) > 1:
			return "", fmt.Errorf("both %s exist: remove one, or name one with -f", strings.Join(found, " and "))
		case dir == filepath.Dir(dir):
			return "", ErrNone
		}
	}
}

// Load reads a config file and builds all of its agents.
func Load(path string) (agentos.Config, error) { return Loader{}.Load(path) }

// A Loader reads config files with other settings than those of [Load].
type Loader struct {
	// Home is the state folder, which file tools must not reach.
	// The default is [agentos.DefaultHome].
	Home string
	// Database is the URL of the PostgreSQL that holds the runs. The default is $AGENTOS_DATABASE, or else SQLite in Home.
	Database string
	// Only names the one agent to build, which may be a built-in. The others' variables need not be set.
	Only string
	// Model replaces the model of each agent that is built.
	Model string
	// Keyless, if set, hears of each model that lacks its usual key, which is then no error.
	Keyless func(error)
	// Warn, if set, hears of what is passed over, such as a skill that cannot be read.
	Warn func(error)
}

// Load reads a config file and builds its agents. Every mistake that can be found
// without running anything is an error, with its line.
func (l Loader) Load(path string) (agentos.Config, error) {
	go catalogue() // it takes as long to parse as the schema does to compile
	f, err := read(path)
	if err != nil {
		return agentos.Config{}, err
	}
	return l.build(f)
}

func (l Loader) build(f *file) (agentos.Config, error) {
	b := l.builder(f)
	b.govern()
	names := slices.Sorted(maps.Keys(f.Agents))
	if _, ok := f.Workflows[l.Only]; ok {
		plan, err := f.plan(l.Only)
		if err != nil {
			return agentos.Config{}, err
		}
		// Where it names an agent that does not exist, all are needed for the suggestion.
		if used, _ := f.needs(plan); !slices.ContainsFunc(plan.Steps, func(s journal.Step) bool { return s.Agent != "" && !slices.Contains(used, s.Agent) }) {
			names = used
		}
		names = append(names, l.Only)
	} else if names = slices.AppendSeq(names, maps.Keys(f.Workflows)); l.Only != "" {
		spec, ok := f.agent(l.Only)
		if !ok {
			names = slices.AppendSeq(names, maps.Keys(builtinAgents))
			return agentos.Config{}, fmt.Errorf("%s has no agent or workflow named %q: %s", f.path, l.Only, suggest.Hint(l.Only, names))
		}
		if len(spec.Model)+len(spec.Tiers) == 0 && l.Model == "" && !spec.outside() {
			return agentos.Config{}, ErrNoModel
		}
		f.Agents, names = map[string]agentSpec{l.Only: spec}, []string{l.Only}
	}
	cfg := b.config(names)
	for _, name := range f.Confidence.Voters {
		b.model(name)
	}
	if l.Only == "" {
		b.triggers()
	}
	b.checkPrograms()
	b.checkPrices(cfg)
	b.checkWorkflows(cfg)
	if err := b.err(); err != nil {
		return agentos.Config{}, err
	}
	return cfg, nil
}

// Bare returns the config at a path with none of its agents, which is enough to reach its memory and its controls.
func (l Loader) Bare(path string) (agentos.Config, error) {
	f, err := read(path)
	if err != nil {
		return agentos.Config{}, err
	}
	b := l.builder(f)
	b.govern()
	cfg := b.config(nil)
	return cfg, b.err()
}

// Defines reports whether the config file at path has an agent.
func Defines(path, agent string) (bool, error) {
	f, err := read(path)
	if err != nil {
		return false, err
	}
	_, ok := f.Agents[agent]
	return ok, nil
}

// Empty returns a config with no agents of its own. It can drive on any task
// that began from a config file.
func (l Loader) Empty() agentos.Config {
	cfg := agentos.Config{Home: cmp.Or(l.Home, agentos.DefaultHome()), Origin: agentos.Origin{Restore: l.restore}}
	l.Join(&cfg)
	return cfg
}

// A file is a document, with where it came from and the variables that it can use.
type file struct {
	document
	path    string         // absolute
	text    []byte         // as it was just before it was read
	lines   *yamlfile.File // nil if the document is a task's source
	vars    variables
	draft   string          // see [Loader.Draft]
	untried map[string]bool // the tools that a draft adds or changes
	alone   bool            // it stands for no file: see [Loader.Builtin]
}

func read(path string) (*file, error) { return readDraft(path, "") }

// readDraft reads the file at a path, or else its copy in a draft folder.
func readDraft(path, draft string) (f *file, err error) {
	f = &file{draft: draft}
	if f.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	f.text, _ = readSmall(path) // the next line says what is wrong
	if f.lines, err = yamlfile.Read(f.drafted(path), documentSchema(), &f.document); err != nil {
		return nil, err
	}
	if f.vars, err = readVariables(f.dir()); err != nil {
		return nil, err
	}
	f.liftSecrets()
	return f, f.check()
}

// dir is the workspace.
func (f *file) dir() string { return filepath.Dir(f.path) }

func (f *file) errorf(at []string, format string, args ...any) error {
	if f.lines == nil {
		return fmt.Errorf("%s: %s: %w", f.path, strings.Join(at, "."), fmt.Errorf(format, args...))
	}
	return f.lines.Errorf(at, format, args...)
}
