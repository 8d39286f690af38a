package control

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxCommand bounds the parser's time and depth.
const maxCommand = 64 << 10

// Unlisted returns why a shell command needs approval, or "" if all that it does
// is run commands that start with the words of an entry in allow. An entry that
// fails [CheckAllow] allows nothing.
func Unlisted(command string, allow []string) (reason string) {
	file, reason := parseShell(command)
	if reason != "" {
		return "the command " + reason
	}
	s := script{source: command}
	for _, entry := range allow {
		if words, err := allowedWords(entry); err == nil {
			s.allow = append(s.allow, words)
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if reason == "" && node != nil {
			if fault := s.fault(node); fault != "" {
				reason = fmt.Sprintf("%.120q %s", s.text(node), fault)
			}
		}
		return reason == ""
	})
	return reason
}

// CheckAllow refuses an allow-list entry that is not the plain words of one command.
func CheckAllow(entry string) error {
	_, err := allowedWords(entry)
	return err
}

func allowedWords(entry string) ([]string, error) {
	if file, reason := parseShell(entry); reason == "" && len(file.Stmts) == 1 {
		stmt := file.Stmts[0]
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		if ok && len(call.Assigns)+len(stmt.Redirs) == 0 && !stmt.Negated && !stmt.Background {
			if words := literals(call.Args); len(words) == len(call.Args) && words[0] != "" {
				return words, nil
			}
		}
	}
	return nil, fmt.Errorf(`%.120q is not the start of one command: write plain words, such as "go test", which allows any arguments after them`, entry)
}

// splice finds a continued line with no space before the backslash. Shells join
// operators across one, and the parser does not always.
var splice = regexp.MustCompile(`[^ \t]\\\n`)

func parseShell(command string) (file *syntax.File, reason string) {
	switch {
	case len(command) > maxCommand:
		return nil, fmt.Sprintf("is over %d KiB, too long to check", maxCommand>>10)
	case strings.ContainsFunc(command, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }):
		return nil, "holds a control character, such as a carriage return"
	case splice.MatchString(command):
		return nil, "continues a line with no space before the backslash"
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true)).Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, fmt.Sprintf("cannot be parsed: %.200s", err)
	}
	if _, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(command), ""); err != nil {
		return nil, fmt.Sprintf("%s: %.200s", ambiguous, err)
	}
	return file, ""
}

const (
	ambiguous = "may mean different things to sh and bash"
	assigns   = "sets a variable, which can change what a command does"
)

// A script is a command under judgement.
type script struct {
	source string
	allow  [][]string
}

func (s script) text(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(s.source))
	return s.source[min(int(node.Pos().Offset()), end):end]
}

// fault judges one node, and not those under it. Only syntax named here can pass.
func (s script) fault(node syntax.Node) string {
	switch n := node.(type) {
	case *syntax.File, *syntax.Lit, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.WhileClause:
		return ""
	case *syntax.CallExpr:
		return cmp.Or(when(len(n.Assigns) > 0, assigns), s.callFault(n.Args))
	case *syntax.Redirect:
		return redirectFault(n)
	case *syntax.Stmt:
		return when(n.Background, "runs in the background")
	case *syntax.FuncDecl:
		return "defines a function, which can stand in for an allowed command"
	case *syntax.ForClause, *syntax.DeclClause:
		return assigns
	case *syntax.ParamExp:
		return when(n.Exp != nil, "is more than a variable's plain value, and may set it")
	case *syntax.ArithmExp:
		return "is arithmetic, which can set variables and run commands"
	case *syntax.CmdSubst:
		// A shell finds the closing backquote before it reads quotes and comments.
		return when(n.Backquotes && strings.ContainsAny(s.text(n), `\'"#`), "has quoting inside backquotes: write $(…) instead")
	case *syntax.Comment:
		before := s.source[:n.Pos().Offset()]
		return when(strings.TrimRight(before, " \t\n") == before && before != "" || strings.Contains(n.Text, `\`) ||
			strings.HasSuffix(before, "\\\n"), "may not be a comment to every shell")
	case *syntax.Word:
		return when(hasBraces(n), ambiguous)
	case *syntax.SglQuoted:
		return when(n.Dollar, ambiguous)
	case *syntax.DblQuoted:
		return when(n.Dollar, ambiguous)
	case *syntax.CaseClause:
		return "is a case statement, whose end shells do not always agree on"
	}
	return ambiguous
}

func when(faulty bool, fault string) string {
	if faulty {
		return fault
	}
	return ""
}

func (s script) callFault(args []*syntax.Word) string {
	words := literals(args)
	fault := "is not on the allow-list"
	for _, entry := range s.allow {
		if n := min(len(entry), len(words)); slices.Equal(entry[:n], words[:n]) {
			if n == len(entry) {
				return ""
			}
			if n < len(args) {
				fault = "has an expansion or a wildcard where the allow-list needs a plain word"
			}
		}
	}
	return fault
}

func redirectFault(r *syntax.Redirect) string {
	target, known := literal(r.Word)
	switch {
	case r.N != nil && len(r.N.Value) > 1:
		return ambiguous
	case r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc:
		return "is a here-document, whose end shells do not always agree on"
	case !known:
		return "redirects to a name that is not known until it runs"
	case r.Op == syntax.DplIn || r.Op == syntax.DplOut:
		return when(len(target) != 1 || !strings.ContainsAny(target, "0123456789-"), ambiguous)
	case r.Op == syntax.RdrIn:
		network, _ := path.Match("/dev/[tu][cd]p/*/*", path.Clean(target))
		return when(network, "opens a network connection in bash")
	}
	return when(target != "/dev/null", "writes to a file")
}

// literals returns the values of the words before the first that a shell would expand.
func literals(words []*syntax.Word) (values []string) {
	for _, word := range words {
		value, ok := literal(word)
		if !ok {
			break
		}
		values = append(values, value)
	}
	return values
}

// literal returns a word without its quoting, if that is all that a shell does to it.
func literal(word *syntax.Word) (string, bool) {
	plain := !hasBraces(word)
	for _, part := range word.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			plain = plain && (!strings.ContainsAny(p.Value, "*?[~") || word.Lit() == "[")
		case *syntax.SglQuoted:
			plain = plain && !p.Dollar
		case *syntax.DblQuoted:
			plain = plain && !p.Dollar && !slices.ContainsFunc(p.Parts, func(inner syntax.WordPart) bool {
				_, text := inner.(*syntax.Lit)
				return !text
			})
		default:
			plain = false
		}
	}
	if !plain {
		return "", false
	}
	fields, err := expand.Fields(&expand.Config{}, word)
	return strings.Join(fields, ""), err == nil && len(fields) == 1
}

// hasBraces reports whether bash would make several words of this one, as of {a,b}.
func hasBraces(word *syntax.Word) bool {
	split := *word
	syntax.SplitBraces(&split)
	return slices.ContainsFunc(split.Parts, func(part syntax.WordPart) bool {
		_, braces := part.(*syntax.BraceExp)
		return braces
	})
}

// Commands returns the literal words at the start of each simple command in some shell text.
func Commands(text string) (commands [][]string) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	if err != nil {
		return nil
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(literals(call.Args)) > 0 {
			commands = append(commands, literals(call.Args))
		}
		return true
	})
	return commands
}
