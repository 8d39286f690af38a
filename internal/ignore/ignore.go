// Package ignore says which files of a workspace are left alone: what git ignores, and secrets.
package ignore

import (
	"bufio"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is the name of the file that holds a folder's rules.
const File = ".gitignore"

const maxFile = 1 << 20

// Rules are the lines of the .gitignore files above a path, outermost first.
// They are read here, over a glob library, because go-git's matcher disagrees with
// git on negation: after `*` and `!*/` it ignores nothing in any folder.
type Rules []pattern

type pattern struct {
	glob        string
	base        string // the folder of its file, as a prefix of the paths under it
	anchored    bool   // it matches the path from base, and not the name alone
	foldersOnly bool
	negated     bool
}

// With adds the rules in a file of dir, which govern the workspace's folder base.
func (rules Rules) With(dir *os.Root, name, base string) Rules {
	if info, err := dir.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return rules
	}
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a FIFO
	if err != nil {
		return rules
	}
	defer f.Close()
	text := transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	rules = slices.Clip(rules)
	for lines := bufio.NewScanner(io.LimitReader(text, maxFile)); lines.Scan(); {
		if rule, ok := parseRule(lines.Text()); ok {
			rule.base = strings.TrimPrefix(base+"/", "./")
			rules = append(rules, rule)
		}
	}
	return rules
}

// literalBraces turns off the one thing that doublestar has and git lacks.
var literalBraces = strings.NewReplacer(`\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func parseRule(line string) (rule pattern, ok bool) {
	glob := strings.TrimRight(line, " ")
	if strings.HasSuffix(glob, `\`) && glob != line {
		glob += " "
	}
	glob, rule.negated = strings.CutPrefix(glob, "!")
	glob, rule.foldersOnly = strings.CutSuffix(glob, "/")
	rule.anchored = strings.Contains(glob, "/")
	if strings.HasSuffix(glob, "/**") {
		glob += "/*" // what is in the folder, and not the folder
	}
	rule.glob = literalBraces.Replace(strings.TrimPrefix(glob, "/"))
	return rule, glob != "" && line[0] != '#' && doublestar.ValidatePattern(rule.glob)
}

// Ignore judges a path whose folder is not ignored. The last rule to match wins.
func (rules Rules) Ignore(name string, folder bool) bool {
	last := path.Base(name)
	for _, rule := range slices.Backward(rules) {
		subject := last
		if rule.anchored {
			subject = name[len(rule.base):]
		}
		if (folder || !rule.foldersOnly) && doublestar.MatchUnvalidated(rule.glob, subject) {
			return !rule.negated
		}
	}
	return false
}

// templates are the endings of .env files that are meant to be shared.
var templates = []string{".example", ".sample", ".template", ".tmpl", ".dist"}

// Secret reports whether a file or folder of this name may hold secrets.
func Secret(name string) bool {
	name = strings.ToLower(name)
	return name == ".git" || name == ".env" ||
		strings.HasPrefix(name, ".env.") && !slices.Contains(templates, path.Ext(name))
}
