package agentos_test

import (
	"bytes"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/mock"
)

// frame is what the blocks of docs/go.md leave to their reader. The first is run, and the others are compiled.
const frame = `package main

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model/openai"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/workflow"
)

type bank struct{}

func (bank) Refund(context.Context, int, string) (string, error) { return "refunded", nil }

func program(ctx context.Context, payments bank) error {
	BLOCK
	fmt.Println(status.Reason)
	return err
}

func plan(cfg *agentos.Config) { BLOCK }

func test(t *testing.T, cfg agentos.Config) { BLOCK }

func main() {
	if err := program(context.Background(), bank{}); err != nil {
		log.Fatal(err)
	}
}
`

func output(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v", name, args, err)
	}
	return strings.TrimSpace(string(out))
}

func TestAnotherModuleBuildsTheDocsAndRunsTheirFirstProgram(t *testing.T) {
	if testing.Short() {
		t.Skip("it links a program")
	}
	dir, program := t.TempDir(), []byte(frame)
	for _, block := range regexp.MustCompile("(?s)```go(.*?)```").FindAllSubmatch(must(os.ReadFile("docs/go.md")), -1) {
		if !bytes.Contains(program, []byte("BLOCK")) {
			t.Fatalf("the frame has no place for:%s", block[1])
		}
		program = bytes.Replace(program, []byte("BLOCK"), block[1], 1)
	}
	for name, data := range map[string][]byte{
		"main.go": program,
		// These two stand in for `go get`, which needs the network.
		"go.mod": bytes.Replace(must(os.ReadFile("go.mod")), []byte(module), []byte("example.com/shop"), 1),
		"go.sum": must(os.ReadFile("go.sum")),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	offline := append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	output(t, dir, offline, "go", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+must(os.Getwd()))
	output(t, dir, offline, "go", "build", "-ldflags=-s", "-o", "shop.exe")

	server := mock.New(mock.Reply{Calls: []mock.Call{{ID: "1", Name: "refund", Args: `{"Order":42}`}}})
	defer server.Close()
	env := []string{"AGENTOS_HOME=" + t.TempDir(), "OPENAI_BASE_URL=" + server.URL + "/v1", "OPENAI_API_KEY=" + mock.Key}
	if got := output(t, dir, env, filepath.Join(dir, "shop.exe")); got != "waits for approval of refund" {
		t.Errorf("it printed %q", got)
	}
}

func TestOtherModulesCanNameEveryTypeOfTheAPI(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles every package")
	}
	private := regexp.MustCompile(`/(internal|cmd|bench|examples)(/|$)`)
	public := []string{}
	for path := range strings.FieldsSeq(output(t, ".", nil, "go", "list", "-e", "-f", "{{if .GoFiles}}{{.ImportPath}}{{end}}", "./...")) {
		if !private.MatchString(path) {
			public = append(public, path)
		}
	}
	compiled := map[string]string{}
	for line := range strings.SplitSeq(output(t, ".", nil, "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...), "\n") {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	api := surface{seen: map[types.Type]bool{}, users: map[*types.TypeName]string{}}
	aliased := map[types.Type]bool{}
	for _, path := range public {
		scope := must(imports.Import(path)).Scope()
		for _, name := range scope.Names() {
			if object := scope.Lookup(name); object.Exported() {
				api.walk(object.Type(), path+"."+name)
				if _, ok := object.(*types.TypeName); ok {
					aliased[types.Unalias(object.Type())] = true
				}
			}
		}
	}
	for named, user := range api.users {
		if private.MatchString(named.Pkg().Path()) && !aliased[named.Type()] {
			t.Errorf("%s needs %s, which has no public name", user, named.Type())
		}
	}
}

// A surface gathers this module's types that exported names lead to, each with one thing that uses it.
type surface struct {
	seen  map[types.Type]bool
	users map[*types.TypeName]string
}

func (s surface) walk(t types.Type, user string) {
	if s.seen[t] {
		return
	}
	s.seen[t] = true
	member := func(o types.Object) {
		if o.Exported() {
			s.walk(o.Type(), user+"."+o.Name())
		}
	}
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		for argument := range t.TypeArgs().Types() {
			s.walk(argument, user)
		}
		if pkg := t.Obj().Pkg(); pkg != nil && strings.HasPrefix(pkg.Path(), module) {
			s.users[t.Obj()] = user
			s.walk(t.Underlying(), user)
			for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
				member(m.Obj())
			}
		}
	case *types.Struct:
		for field := range t.Fields() {
			member(field)
		}
	case *types.Interface:
		for m := range t.Methods() {
			member(m)
		}
	case *types.Signature:
		s.walk(t.Params(), user)
		s.walk(t.Results(), user)
	case *types.Tuple:
		for v := range t.Variables() {
			s.walk(v.Type(), user)
		}
	case *types.Map:
		s.walk(t.Key(), user)
		s.walk(t.Elem(), user)
	case interface{ Elem() types.Type }:
		s.walk(t.Elem(), user)
	}
}
