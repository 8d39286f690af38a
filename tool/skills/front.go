package skills

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
)

// A field is a top-level key of the front matter, with the lines under it. Each is
// read alone, since much front matter is not valid YAML as a whole.
type field struct {
	line int
	text string
}

var (
	fence    = regexp.MustCompile(`^(-{3,}|\.\.\.)\s*$`)
	keyLine  = regexp.MustCompile(`^["']?([\w-]+)["']?\s*:(.*)`)
	blockTop = regexp.MustCompile(`^[|>][-+\d]*[ \t]*(#.*)?(\n|$)`)
)

// parse sets what a SKILL.md says. Its errors start with a line number.
func (s *Skill) parse(text string) (manual bool, err error) {
	fields, body, err := split(text)
	if err != nil {
		return false, err
	}
	name, description := fields["name"], fields["description"]
	s.Name, s.Description, s.Body = cmp.Or(name.word(), s.Name), description.prose(), body
	switch {
	case s.Description == "":
		return false, fmt.Errorf("%d: the skill needs a description, which tells a model when to use it", max(description.line, 1))
	case utf8.RuneCountInString(s.Name) > 2*maxName:
		return false, fmt.Errorf("%d: the name is too long: keep it to %d characters", max(name.line, 1), maxName)
	}
	switch strings.ToLower(fields["disable-model-invocation"].word()) {
	case "true", "yes", "on":
		return true, nil
	}
	return false, nil
}

func split(text string) (fields map[string]field, body string, err error) {
	lines := strings.Split(text, "\n")
	start := 0
	for start < len(lines)-1 && strings.TrimSpace(lines[start]) == "" {
		start++
	}
	if !fence.MatchString(strings.TrimSpace(lines[start])) {
		return nil, "", errors.New("1: there is no front matter: begin with a line of ---, then name: and description:, then --- again")
	}
	fields = map[string]field{}
	key, indent, from := "", "", start+1
	for i := start + 1; i < len(lines); i++ {
		if key == "" {
			indent = strings.TrimSuffix(lines[i], strings.TrimLeft(lines[i], " \t"))
		}
		line := strings.TrimPrefix(lines[i], indent)
		match, end := keyLine.FindStringSubmatch(line), fence.MatchString(line)
		if strings.HasPrefix(line, "#") {
			lines[i] = ""
		}
		if match == nil && !end {
			continue
		}
		if _, twice := fields[key]; key != "" && !twice {
			fields[key] = field{from + 1, strings.TrimSpace(strings.Join(lines[from:i], "\n"))}
		}
		if end {
			return fields, strings.TrimSpace(strings.Join(lines[i+1:], "\n")), nil
		}
		key, from, lines[i] = strings.ReplaceAll(strings.ToLower(match[1]), "_", "-"), i, match[2]
	}
	return nil, "", fmt.Errorf("%d: the front matter that begins here never ends: close it with a line of ---", start+1)
}

// prose returns the value on one line. Unless it is quoted, it is taken as written,
// with any : or # in it.
func (f field) prose() string {
	text := blockTop.ReplaceAllString(f.text, "")
	var quoted string
	if n := len(text); text == f.text && n > 1 && (text[0] == '"' || text[0] == '\'') && text[n-1] == text[0] {
		if yaml.Unmarshal([]byte(text), &quoted) == nil && !strings.Contains(strings.NewReplacer(`\"`, "", "''", "").Replace(text[1:n-1]), text[:1]) {
			text = quoted
		} else {
			text = text[1 : n-1]
		}
	}
	return strings.Join(strings.Fields(text), " ")
}

// word returns a short value, which may have a comment after it.
func (f field) word() string {
	text, _, _ := strings.Cut(" "+f.text, " #")
	return field{text: strings.TrimSpace(text)}.prose()
}
