// Package skills reads what people write for any agent: SKILL.md folders, in the
// Agent Skills format, and AGENTS.md files. They may be a stranger's, so no link
// among them leads out of their repository, or to a secret.
package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	skillFile    = "SKILL.md"
	maxCatalogue = 16 << 10
	// maxName and maxDescription are the format's limits, in characters.
	maxName        = 64
	maxDescription = 1024
)

// A Skill is a folder of instructions that a model loads when it needs them.
type Skill struct {
	Name        string
	Description string
	// Dir is the absolute path of the folder, with its links followed.
	Dir string
	// Body is its SKILL.md after the front matter.
	Body string
}

// Find returns the skills in dirs, each of which is a skill's folder, holds such
// folders, or does not exist. The first skill of a name wins, and is left out if
// it sets disable-model-invocation. Each error is one skill or dir that was skipped.
func Find(dirs ...string) (found []Skill, errs []error) {
	seen := map[string]bool{}
	for _, dir := range dirs {
		top, files, err := skillFiles(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		for _, file := range files {
			skill, manual, err := load(top, file)
			if err != nil {
				errs = append(errs, err)
				continue
			}
			key := strings.ToLower(skill.Name)
			if !seen[key] && !manual {
				found = append(found, skill)
			}
			seen[key] = true
		}
	}
	return found, errs
}

// skillFiles returns the SKILL.md files of dir, and the folder that links must stay in.
func skillFiles(dir string) (top string, files []string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return "", nil, err
	}
	// Without a repository, the owner of project/skills or project/.agents/skills is project.
	if top = repository(dir); top == "" {
		if top = filepath.Dir(dir); strings.HasPrefix(filepath.Base(top), ".") {
			top = filepath.Dir(top)
		}
	}
	if file := named(dir, skillFile); file != "" {
		return top, []string{file}, nil
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if file := named(filepath.Join(dir, e.Name()), skillFile); file != "" {
			files = append(files, file)
		}
	}
	return top, files, err
}

func load(top, file string) (skill Skill, manual bool, err error) {
	if skill.Dir, err = confine(top, filepath.Dir(file)); err != nil {
		return Skill{}, false, fmt.Errorf("%s:1: %w", file, err)
	}
	text, err := readWithin(top, file)
	if err != nil {
		return Skill{}, false, err
	}
	skill.Name = filepath.Base(filepath.Dir(file))
	if manual, err = skill.parse(text); err != nil {
		return Skill{}, false, fmt.Errorf("%s:%w", file, err)
	}
	return skill, manual, nil
}

// Catalogue returns the part of a system prompt that names the skills, or "" if
// there are none. To stay within 16 KiB it shortens descriptions, and then leaves
// out the last skills.
func Catalogue(skills []Skill) string {
	if len(skills) == 0 {
		return ""
	}
	const head = "Skills are instructions for particular kinds of work. Before you do work that one of these describes, call load_skill with its name.\n"
	for width := maxDescription; ; width /= 2 {
		var text strings.Builder
		text.WriteString(head)
		left := len(skills)
		for _, s := range skills {
			line := fmt.Sprintf("- %s: %s\n", s.Name, shorten(s.Description, width))
			if text.Len()+len(line) > maxCatalogue-100 {
				break
			}
			text.WriteString(line)
			left--
		}
		if left == 0 {
			return text.String()
		}
		if width <= 64 {
			return fmt.Sprintf("%s[%d more skills are not listed.]\n", &text, left)
		}
	}
}

func shorten(text string, characters int) string {
	if short := fmt.Sprintf("%.*s", characters, text); short != text {
		return short + "…"
	}
	return text
}
