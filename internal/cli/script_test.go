package cli_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agentos/agentos/internal/mock"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/sandbox/process"
)

type (
	serverKey   struct{}
	skipKey     struct{}
	postgresKey struct{}
)

func server(ts *testscript.TestScript) *mock.Server { return ts.Value(serverKey{}).(*mock.Server) }

func postgresOf(ts *testscript.TestScript) *testenv.PostgresServer {
	return ts.Value(postgresKey{}).(*testenv.PostgresServer)
}

// TestScripts runs each scenario in the workspace that [furnish] makes. A scenario
// also fails if the mock refused a request, or has replies left.
func TestScripts(t *testing.T) { scripts(t, nil) }

func TestScriptsOnPostgreSQL(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs every scenario again")
	}
	scripts(t, testenv.StartPostgres(t))
}

// scripts gives each scenario a database of its own, if there is a server. The condition [postgres] then holds.
func scripts(t *testing.T, postgres *testenv.PostgresServer) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			s := mock.New()
			env.Defer(func() {
				s.Close()
				for _, r := range s.Requests() {
					if r.Refused != "" {
						env.T().Fatal("the mock refused a request: ", r.Refused)
					}
				}
				if s.Unplayed() > 0 {
					env.T().Fatal("replies left: ", s.Unplayed())
				}
			})
			env.Values[serverKey{}], env.Vars = s, append(env.Vars, environment(env.WorkDir, s)...)
			env.Values[skipKey{}] = env.T()
			env.Values[postgresKey{}] = postgres
			if postgres != nil {
				url, err := postgres.Database()
				if env.Setenv("AGENTOS_DATABASE", url); err != nil {
					return err
				}
			}
			return furnish(env.WorkDir)
		},
		Condition: func(name string) (bool, error) {
			if name != "postgres" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return postgres != nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"needs": needs, "exits": exits, "reply": reply, "heard": heard, "latest": latest, "await": await, "nowhere": nowhere,
			"database": database, "stored": stored,
			"release": func(ts *testscript.TestScript, _ bool, _ []string) { server(ts).Release() },
		},
	})
}

// needs PROGRAMS... skips the scenario without them, or without the process sandbox; in CI it fails.
func needs(ts *testscript.TestScript, _ bool, programs []string) {
	err := process.New().Check()
	for _, program := range programs {
		_, missing := exec.LookPath(program)
		err = errors.Join(err, missing)
	}
	if err != nil && os.Getenv("CI") != "true" {
		ts.Value(skipKey{}).(testscript.T).Skip(err)
	}
	ts.Check(err)
}

// exits STATUS ARGS... runs agentos, which must exit with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status, err := 0, ts.Exec("agentos", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d", status)
	}
}

// reply WORDS... adds a reply to the mock. Each has the same usage.
func reply(ts *testscript.TestScript, _ bool, words []string) {
	r := mock.Reply{Usage: &mock.Usage{Input: 1000, Cached: 400, Output: 100}}
	next := func() (word string) {
		word, words = words[0], words[1:]
		return strings.ReplaceAll(word, "<ESC>", "\x1b")
	}
	for len(words) > 0 {
		switch word := next(); word {
		case "say":
			r.Text = next()
		case "call":
			r.Calls = append(r.Calls, mock.Call{ID: fmt.Sprint("call_", len(r.Calls)), Name: next(), Args: next()})
		case "id":
			r.Calls[len(r.Calls)-1].ID = next()
		case "error":
			r.Error = next()
		case "status":
			r.Status, _ = strconv.Atoi(next())
		case "retry-after":
			r.Header = http.Header{"Retry-After": {next()}}
		case "stop":
			r.Stop = mock.EndOfTurn
		case "limit":
			r.Stop = mock.OutputLimit
		case "cut":
			r.Cut = true
		case "hang":
			r.Hang = true
		default:
			ts.Fatalf("unknown word %q", word)
		}
	}
	server(ts).Add(r)
}

// heard N waits for the mock's Nth request, which must be its last, and prints it.
func heard(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[0])
	ts.Check(err)
	ts.Check(eventually(func() bool { return len(server(ts).Requests()) >= n }))
	requests := server(ts).Requests()
	if len(requests) != n {
		ts.Fatalf("%d requests", len(requests))
	}
	fmt.Fprintf(ts.Stdout(), "model: %s\nsystem: %s\n", requests[n-1].Model, requests[n-1].System)
	for _, m := range requests[n-1].Messages {
		fmt.Fprintf(ts.Stdout(), "%s: %s\n", m.Role, strings.TrimSpace(m.Text))
		for _, file := range m.Files {
			fmt.Fprintf(ts.Stdout(), "file: %s\n", file)
		}
		for _, c := range m.Calls {
			fmt.Fprintf(ts.Stdout(), "call: %s %s\n", c.Name, c.Args)
		}
	}
}

// latest [STATE] sets $ID to the newest run, once that is in the state, and $PART to a part of it.
func latest(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(eventually(func() bool {
		all, err := runs(ts.Getenv("AGENTOS_HOME"), ts.Getenv("AGENTOS_DATABASE"))
		if ts.Check(err); len(all) == 0 {
			return false
		}
		ts.Setenv("ID", all[0].ID)
		ts.Setenv("PART", strings.ToUpper(all[0].ID[2:]))
		return len(args) == 0 || string(all[0].State) == args[0]
	}))
}

// await FILE waits until a file has something in it.
func await(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(eventually(func() bool { return read(ts.MkAbs(args[0])) != "" }))
}

// database NAME sets a variable to the URL of another empty database.
func database(ts *testscript.TestScript, _ bool, args []string) {
	url, err := postgresOf(ts).Database()
	ts.Check(err)
	ts.Setenv(args[0], url)
}

// holds returns a test of whether a text is in the bytes of the state folder, or in a dump of the database.
func holds(ts *testscript.TestScript) func(text string) bool {
	var files, dump []byte
	ts.Check(filepath.WalkDir(ts.Getenv("AGENTOS_HOME"), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files = append(files, data...)
		return err
	}))
	if url := ts.Getenv("AGENTOS_DATABASE"); url != "" {
		var err error
		dump, err = postgresOf(ts).Dump(url)
		ts.Check(err)
	}
	all := slices.Concat(files, dump)
	return func(text string) bool { // a dump has binary columns in hex
		return bytes.Contains(all, []byte(text)) || bytes.Contains(dump, hex.AppendEncode(nil, []byte(text)))
	}
}

// stored TEXT checks that a text is kept somewhere, or with ! that it is not.
func stored(ts *testscript.TestScript, not bool, args []string) {
	if holds(ts)(args[0]) == not {
		ts.Fatalf("%s is stored: %t", args[0], not)
	}
}

// nowhere SECRETS... checks all that is stored, and every request.
func nowhere(ts *testscript.TestScript, _ bool, secrets []string) {
	kept := holds(ts)
	for _, secret := range secrets {
		if kept(secret) || slices.ContainsFunc(server(ts).Requests(), func(r mock.Request) bool { return strings.Contains(r.Body, secret) }) {
			ts.Fatalf("%s has leaked", secret)
		}
	}
}
