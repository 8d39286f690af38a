package files

import (
	"bufio"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	ignoreFile    = ".gitignore"
	maxIgnoreFile = 1 << 20
)

// ignoreRules are the lines of the .gitignore files above a path, outermost first.
// They are read here, over a glob library, because go-git's matcher disagrees with
// git on negation: after `*` and `!*/` it ignores nothing in any folder.
type ignoreRules []ignoreRule

type ignoreRule struct {
	glob        string
	base        string // the folder of its file, as a prefix of the paths under it
	anchored    bool   // it matches the path from base, and not the name alone
	foldersOnly bool
	negated     bool
}

// with adds the rules in a file of dir, which govern the workspace's folder base.
func (rules ignoreRules) with(dir *os.Root, name, base string) ignoreRules {
	info, err := dir.Lstat(name)
	if err != nil {
		return rules
	}
	f, err := openFile(dir, name, info)
	if err != nil {
		return rules
	}
	defer f.Close()
	text, err := decode(f)
	if err != nil {
		return rules
	}
	rules = slices.Clip(rules)
	for lines := bufio.NewScanner(io.LimitReader(text, maxIgnoreFile)); lines.Scan(); {
		if rule, ok := parseRule(lines.Text()); ok {
			rule.base = strings.TrimPrefix(base+"/", "./")
			rules = append(rules, rule)
		}
	}
	return rules
}

// literalBraces turns off the one thing that doublestar has and git lacks.
var literalBraces = strings.NewReplacer(`\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func parseRule(line string) (rule ignoreRule, ok bool) {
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

// ignore judges a path whose folder is not ignored. The last rule to match wins.
func (rules ignoreRules) ignore(name string, folder bool) bool {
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
