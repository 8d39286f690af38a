package control

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

var allowed = []string{"git status", "grep", "", "X=1"}

// shellCases maps part of a reason to the commands that give it.
var shellCases = map[string][]string{
	"": {
		`git status | grep "a;b"`, `git  status -s`, `'git' "sta"tus`, `\grep a`, "grep a\ngrep b; grep c", `! grep a || (grep b && { grep c; })`,
		`grep a *.go ~/x "$HOME" ${PWD}`, `grep "$(git status)"`, "grep `git status`", `grep a <in 2>&1 >/dev/null 2>>"/dev/null" >&-`,
		`if grep a; then grep b; else grep c; fi`, "# note\ngrep a # rm f", "grep a \\\n  b", `grep '$(rm f)' \; rm`, `grep HEAD@{1} {}`, ``,
	},
	"is not on the allow-list": {
		`aws s3 ls`, `git status && rm f`, `git`, `git statusx`, `git -c a=b status`, `"git status"`, `./grep a`, `grep "$(grep $(rm f))"`,
		"grep `rm f`", `if grep a; then grep b; elif rm f; then grep c; fi`, `while grep a; do rm f; done`, "grep a #\nrm f", `grep a#b; rm f`, `""`, `"\grep"`,
	},
	"sets a variable":    {`X=1 aws s3 ls`, `PATH=. grep a`, `X=1`, `export X=1`, `for PATH in .; do grep a; done`},
	"may set it":         {`grep ${X:=1}`, `grep "${X:-$(rm f)}"`},
	"arithmetic":         {`grep $((X=1))`, `grep $[X=1]`},
	"writes to a file":   {`grep a b > c`, `grep a >>c`, `grep a 2>c`, `grep a <>c`, `grep a >|c`, `>c`, `(grep a) >c`, `grep a >/dev/null/../c`},
	"not known until":    {`grep a >$F`, `grep a <$(git status)`, `grep a >/dev/nul?`},
	"network":            {`grep a </dev/tcp/host.invalid/1`},
	"needs a plain word": {`$X a`, `git $X`, `git stat*`, `git statu[s]`, `$(git status)`, `git "status$X"`},
	"defines a function": {`grep() { grep a; }`},
	"background":         {`grep a &`, `(grep a & grep b)`},
	"cannot be parsed":   {`grep "a`, `grep a |`, `grep a )`},
	"control character":  {"grep a\r#; rm f", "grep\x00"},
	"here-document":      {"grep a <<E\nb\nE"},
	"no space before":    {"grep \"$\\\n(rm f)\""},
	"not be a comment":   {"grep a # b \\\nrm f", `grep a;#b`},
	"inside backquotes":  {"grep `grep '`;rm f;`'`"},
	"case statement":     {`case a in a) grep a;; esac`},
	"too long":           {strings.Repeat("(", maxCommand+1)},
	"things to sh and bash": {
		`grep a &>/dev/null rm f`, `grep $'a'`, `grep $"a"`, `grep {a,b}`, `grep <(grep a)`, `grep <<<a`, `[[ a ]]`, `((a))`, `time grep a`,
		`grep a |& grep b`, `grep a >&c`, `grep a 10>&1`, `grep ${a[0]}`, `grep ${!a}`, `grep ${a@P}`, `grep ${a:b}`, `grep ${a/b/c}`, `grep @(a)`, `grep {a}>/dev/null`,
	},
}

func TestShellRulesMatchCommandsNotText(t *testing.T) {
	for want, commands := range shellCases {
		for _, command := range commands {
			if got := Unlisted(command, allowed); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%.80q: got %q, want %q", command, got, want)
			}
		}
	}
	if got := Unlisted("git status && rm f", allowed); got != `"rm f" is not on the allow-list` {
		t.Errorf("the reason is %s", got)
	}
}

func TestAnAllowEntryIsPlainWords(t *testing.T) {
	for entry, ok := range map[string]bool{
		"go test": true, "go test ./...": true, `"my tool" run`: true, "[": true,
		"": false, " ": false, `""`: false, "go *": false, "a; b": false, "a | b": false, "X=1 a": false, "a >b": false, "a &": false, "$X": false, `"a`: false,
	} {
		if err := CheckAllow(entry); (err == nil) != ok {
			t.Errorf("%q: %v", entry, err)
		}
	}
}

type nullFile struct{ io.Writer }

func (nullFile) Read([]byte) (int, error) { return 0, io.EOF }
func (nullFile) Close() error             { return nil }

// FuzzUnlisted interprets whatever passes, with no program or file behind it.
func FuzzUnlisted(f *testing.F) {
	for _, commands := range shellCases {
		for _, command := range commands {
			f.Add(command[:min(len(command), 100)])
		}
	}
	f.Fuzz(func(t *testing.T, command string) {
		if Unlisted(command, allowed) != "" {
			return
		}
		file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
		if err != nil {
			t.Fatal(err)
		}
		var calls atomic.Int32
		shell, err := interp.New(interp.Env(expand.ListEnviron()),
			interp.ReadDirHandler2(func(context.Context, string) ([]os.DirEntry, error) { return nil, nil }),
			interp.CallHandler(func(_ context.Context, args []string) ([]string, error) {
				if args[0] != "grep" && !slices.Equal(args[:min(len(args), 2)], []string{"git", "status"}) {
					t.Errorf("%q runs %q", command, args)
				}
				if calls.Add(1) > 100 {
					return nil, errors.New("a loop")
				}
				return []string{[]string{"true", "false"}[calls.Load()%2]}, nil
			}),
			interp.OpenHandler(func(_ context.Context, name string, flag int, _ os.FileMode) (io.ReadWriteCloser, error) {
				if flag != os.O_RDONLY && name != "/dev/null" {
					t.Errorf("%q writes %q", command, name)
				}
				return nullFile{io.Discard}, nil
			}))
		if err != nil {
			t.Fatal(err)
		}
		_ = shell.Run(t.Context(), file) // only what it tried matters
	})
}
