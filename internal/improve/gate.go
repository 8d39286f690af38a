package improve

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/workspace"
	"github.com/agentos/agentos/internal/yamlfile"
	"github.com/agentos/agentos/journal"
)

// An Assessment is what a change is, going by the files alone.
type Assessment struct {
	Agent string `json:"agent"`
	Tier  Tier   `json:"tier"`
	Parts []Part `json:"parts"`
	Gates
	// From and To are the agent's versions before and after.
	From string `json:"from"`
	To   string `json:"to"`
	// Skills names the text of all skills, with the change. No version covers that.
	Skills string `json:"skills"`
	Diff   string `json:"diff"`
}

// classify assesses what the run has staged. It builds the new config, and starts nothing that this names.
func (w loop) classify(ctx context.Context, c call, t target) (a Assessment, _ error) {
	edits, err := c.edits(ctx)
	if err != nil {
		return a, err
	}
	for _, e := range edits {
		parts, err := w.parts(ctx, c, t.Agent, e)
		if a.Parts = append(a.Parts, parts...); err != nil {
			return a, err
		}
	}
	if len(a.Parts) == 0 {
		return a, errors.New("it changes nothing, or only files that git ignores")
	}
	a.Agent = t.Agent
	a.Tier, a.Gates = gates(a.Parts)
	if a.From, err = w.version(t.Agent, ""); err != nil {
		return a, err
	} else if a.To, err = w.version(t.Agent, c.stage); err != nil {
		return a, fmt.Errorf("the proposed config is not valid: %w", err)
	}
	if a.Skills, err = skillsIn(os.DirFS(c.stage)); err != nil {
		return a, err
	}
	a.Diff, err = workspace.Diff(edits, func(hash string) ([]byte, error) {
		data, err := c.rt.Store().Blob(ctx, hash)
		return []byte(yamlfile.Text(data)), err // or UTF-16 would be signed off unseen, as a binary file
	})
	return a, err
}

func skillsIn(stage fs.FS) (string, error) {
	var all []byte
	err := fs.WalkDir(stage, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() != skillFile || !d.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(stage, name)
		all = fmt.Appendf(all, "%q %s\n", name, journal.NewBlob(text).Hash)
		return err
	})
	return journal.NewBlob(all).Hash, err
}

func (w loop) parts(ctx context.Context, c call, agent string, e journal.Edit) ([]Part, error) {
	if e.Path != filepath.Base(w.file) {
		tier, err := fileTier(e)
		return []Part{{e.Path, tier}}, err
	}
	before, err1 := c.rt.Store().Blob(ctx, e.Old.Blob)
	after, err2 := c.rt.Store().Blob(ctx, e.New.Blob)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	return settings(agent, yamlfile.Text(before), yamlfile.Text(after))
}

// config builds the file as it is, or else as a stage has it.
func (w loop) config(stage string) (agentos.Config, error) {
	l := w.loader
	l.Keyless = func(error) {} // other agents need no key
	return l.Draft(w.file, stage)
}

func (w loop) version(agent, stage string) (string, error) {
	cfg, err := w.config(stage)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(cfg.Agents, func(a agentos.Agent) bool { return a.Name == agent })
	if i < 0 {
		return "", fmt.Errorf("it has no agent named %s", agent)
	}
	return version(cfg.Agents[i].Source), cfg.Check()
}

// version names the settings of an agent, of its models and of its tools, however its run was started.
func version(source jsontext.Value) string {
	var s struct {
		Agents jsontext.Value `json:"agents,omitzero"`
		Models jsontext.Value `json:"models,omitzero"`
		Tools  jsontext.Value `json:"tools,omitzero"`
	}
	_ = json.Unmarshal(source, &s) // an agent written in Go has none of them
	data, _ := json.Marshal(s)
	return journal.NewBlob(data).Hash
}

// check is the last gate, which no rule can waive. It sees the change merged with what people have edited meanwhile.
func (w loop) check(ctx context.Context, c call, _ struct{}) (string, error) {
	p, err := read(ctx, c.rt, c.run.ID)
	if err != nil || c.run.Changes.Files == 0 {
		return "", err
	}
	now, err := w.classify(ctx, c, target{p.Agent})
	if err != nil {
		return "", err
	}
	if now.Tier != p.Tier || now.Tier != Cases && (now.From != p.From || now.To != p.To || now.Skills != p.Skills || !slices.Equal(now.Parts, p.Parts)) {
		return "", fmt.Errorf("%s, or a skill, has been edited since this was judged: reject it, and run `agentos improve` again", p.Agent)
	}
	if now.Review && !p.passed.Review || now.Compare && !p.passed.Compare || now.Approve && !p.passed.Approve {
		return "", fmt.Errorf("it has not passed the gates of the tier %s", now.Tier)
	}
	return "It has passed the gates of the tier " + string(now.Tier), nil
}
