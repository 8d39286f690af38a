package config

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/agentos/agentos/internal/yamlfile"
)

var (
	// assignment matches a blank line, a comment, or a name and its value, which may span lines in quotes.
	assignment = regexp.MustCompile(strings.ReplaceAll(
		`^ *(?:(?:export +)?([\w.-]+) *[=:](?: *'([^']*)'| *"((?s:[^"\\]|\\.)*)"|( +#.*)|( *[^\s\x{a0}'"].*))?)? *(?:#.*)?(?:\n|$)`,
		" ", `[ \t\x{a0}]`))
	trailingComment = regexp.MustCompile(`[ \t\x{a0}]#.*`)
	inBare          = regexp.MustCompile(`\\\$|\$\{\w+(:-[^}]*)?\}|\$\w+`)
	inQuotes        = regexp.MustCompile(`\\[nr"\\]|` + inBare.String())
)

// parseDotenv reads a .env file. It is read here because godotenv changes values without a word: it
// drops the $WORD of a password and the backslashes of a path, and takes `KEY= # note` for a value.
// Its errors start with a line number, and quote nothing, which might be a secret.
func parseDotenv(text string) (map[string]string, error) {
	values, room := map[string]string{}, 2*yamlfile.MaxSize
	replace := func(mark string) string {
		if mark[0] == '\\' {
			return strings.NewReplacer("n", "\n", "r", "\r").Replace(mark[1:])
		}
		name, fallback, hasFallback := strings.Cut(strings.Trim(mark, "${}"), ":-")
		value, set := values[name]
		if outer, ok := os.LookupEnv(name); outer != "" || !set {
			value, set = outer, ok
		}
		if value == "" && hasFallback {
			return fallback
		} else if room -= len(value); room < 0 || !set && mark[1] != '{' {
			return mark
		}
		return value
	}
	for line := 1; text != ""; {
		m := assignment.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("%d: write NAME=value, with any quotes closed", line)
		} else if name, literal, quoted, bare := m[1], m[2], m[3], m[5]; name != "" {
			bare = strings.TrimSpace(trailingComment.ReplaceAllString(bare, ""))
			values[name] = literal + inQuotes.ReplaceAllStringFunc(quoted, replace) + inBare.ReplaceAllStringFunc(bare, replace)
		}
		if room < 0 {
			return nil, fmt.Errorf("%d: references add more than the limit of %d MiB", line, 2*yamlfile.MaxSize>>20)
		}
		text, line = text[len(m[0]):], line+strings.Count(m[0], "\n")
	}
	return values, nil
}
