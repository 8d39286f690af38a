package skills

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentos/agentos/internal/ignore"
	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/internal/yamlfile"
	"github.com/agentos/agentos/tool"
)

// maxListed bounds the list of a skill's files.
const maxListed = 200

type args struct {
	Name string `json:"name" jsonschema:"The name of the skill."`
	File string `json:"file,omitzero" jsonschema:"One of the skill's files, to read in place of its instructions."`
}

// Tool returns load_skill.
func Tool(skills []Skill) tool.Tool {
	t := tool.Func("load_skill", "Get a skill's instructions and the list of its files, or read one of those files.", tool.Read,
		func(_ context.Context, in args) (tool.Result, error) {
			var names []string
			for _, s := range skills {
				switch {
				case !strings.EqualFold(s.Name, in.Name):
					names = append(names, s.Name)
				case in.File == "":
					return tool.Result{Text: s.Body + s.files()}, nil
				default:
					return s.read(in.File)
				}
			}
			return tool.Result{}, fmt.Errorf("there is no skill %.100q: %s", in.Name, suggest.Hint(in.Name, names))
		})
	t.Pinned = true // the catalogue tells the model to call it
	return t
}

func (s Skill) files() string {
	var names []string
	_ = fs.WalkDir(os.DirFS(s.Dir), ".", func(name string, e fs.DirEntry, err error) error { // it never fails
		switch {
		case err != nil || strings.EqualFold(name, skillFile):
		case e.IsDir():
			if ignore.Secret(e.Name()) || e.Name() == "node_modules" || e.Name() == "__pycache__" || e.Name() == ".venv" {
				return fs.SkipDir
			}
		case len(names) == maxListed:
			names = append(names, "[There are more.]")
			return fs.SkipAll
		default:
			if _, err := confine(s.Dir, filepath.Join(s.Dir, name)); err == nil {
				names = append(names, name)
			}
		}
		return nil
	})
	if len(names) == 0 {
		return ""
	}
	return "\n\n[This skill's files, which load_skill reads if you give one as file:]\n" + strings.Join(names, "\n")
}

func (s Skill) read(name string) (tool.Result, error) {
	result, err := s.content(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("no such file; load the skill without file for a list")
	} else if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if err != nil {
		return tool.Result{}, fmt.Errorf("%.300s: %w", name, err)
	}
	return result, nil
}

func (s Skill) content(name string) (tool.Result, error) {
	if !filepath.IsLocal(name) {
		return tool.Result{}, errors.New("outside the skill: give a path relative to its folder")
	}
	resolved, err := confine(s.Dir, filepath.Join(s.Dir, name))
	if err != nil {
		return tool.Result{}, err
	}
	f, err := os.Open(resolved)
	if err != nil {
		return tool.Result{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, tool.MaxOutput+1))
	if result := tool.Output(name, string(data)); err != nil || result.Files != nil && len(data) <= tool.MaxOutput {
		return result, err
	}
	text, err := yamlfile.ReadText(resolved)
	if err != nil {
		return tool.Result{}, fmt.Errorf("not UTF-8 or UTF-16 text of up to %d MiB, nor an image or a PDF of up to %d MiB", yamlfile.MaxSize>>20, tool.MaxOutput>>20)
	}
	return tool.Result{Text: text}, nil
}
