package cli_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
)

// Each folder of testdata/formats has a workspace, work, and what one version of AgentOS left of some runs in it:
// sqlite.zip and postgres.zip. None is ever rewritten. To add one, copy the latest work to a new folder, and run
//
//	unshare --uts sh -c 'hostname first; go test ./internal/cli -run Formats -format v2'
var newFormat = flag.String("format", "", "the `folder` of testdata/formats in which to record this version's state")

// A run remembers its workspace by an absolute path. This one leads to the current folder, wherever that is.
const anywhere = "/proc/self/cwd/agentos.yaml"

// A specimen is a copy of a format's workspace, with a folder for all that is kept of its runs.
type specimen struct {
	workspace
	kept, database string
}

func TestEarlierFormatsOpenAndFinish(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	formats, _ := filepath.Glob("testdata/formats/*")
	if len(formats) == 0 {
		t.Fatal("there is no format to open")
	}
	for _, format := range formats {
		for _, store := range []string{"sqlite", "postgres"} {
			t.Run(filepath.Base(format)+"/"+store, func(t *testing.T) {
				archive := filepath.Join(format, store+".zip")
				if t.Parallel(); filepath.Base(format) == *newFormat {
					newSpecimen(t, format, store).record(archive)
				}
				s := newSpecimen(t, format, store)
				s.unpack(archive)
				s.finish()
			})
		}
	}
}

func newSpecimen(t *testing.T, format, store string) specimen {
	s := specimen{workspace: workspace{T: t, dir: t.TempDir()}, kept: t.TempDir()}
	s.must(os.CopyFS(s.dir, os.DirFS(filepath.Join(format, "work"))))
	s.env = []string{"PATH=" + os.Getenv("PATH"), "AGENTOS_HOME=" + s.home(), "AGENTOS_HOST=first"}
	if store == "postgres" {
		s.database = testenv.Postgres(t)
		s.env = append(s.env, "AGENTOS_DATABASE="+s.database)
	}
	return s
}

func postgresProgram(name string) string {
	return filepath.Join(testenv.Tools(), "servers", "bin", name)
}

func (s specimen) home() string { return filepath.Join(s.kept, "state") }

// run returns the standard output of a program, which must have some text in it.
func (s specimen) run(status int, text, program string, args ...string) string {
	s.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, s.env, &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != status || !bytes.Contains(out, []byte(text)) {
		s.Fatalf("%v: want status %d and %q, got %v:\n%s%s", cmd.Args, status, text, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s specimen) agentos(status int, text string, args ...string) string {
	s.Helper()
	return s.run(status, text, "agentos", append([]string{"-f", anywhere}, args...)...)
}

// start returns the id of an agent's one run.
func (s specimen) start(status int, agent, input string) string {
	s.Helper()
	var run struct {
		ID string `json:"id"`
	}
	s.must(json.Unmarshal([]byte(s.agentos(status, "", "run", agent, input, "--key", agent, "--json")), &run))
	return run.ID
}

// record leaves an ended thread that wrote to memory, a token, and three runs that wait.
func (s specimen) record(archive string) {
	if host, _ := os.Hostname(); host != "first" {
		s.Fatalf("the journal would name this machine, %s: see newFormat", host)
	}
	s.agentos(0, "welcome", "send", s.start(0, "keeper", "They drink oolong."), "Thank you.")
	s.agentos(3, "", "approve", s.start(3, "clerk", "Refund orders 7 and 8."))
	s.start(3, "coder", "Raise the price.")
	s.start(3, "release", "Go.")
	s.must(os.WriteFile(filepath.Join(s.kept, "token"), []byte(s.agentos(0, "", "token", "create", "reader", "--role", "viewer")), 0o600))
	if s.database != "" {
		s.run(0, "", postgresProgram("pg_dump"), "--no-owner", "--no-comments", "--file", filepath.Join(s.kept, "dump.sql"), s.database)
	}
	s.must(os.RemoveAll(filepath.Join(s.home(), "stages"))) // a cache, which names this machine's folders
	s.must(fs.WalkDir(os.DirFS(s.kept), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.Contains(read(filepath.Join(s.kept, name)), filepath.Dir(s.dir)) {
			s.Fatalf("%s has a path of this machine", name)
		}
		return err
	}))
	f, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	s.must(err)
	defer f.Close()
	w := zip.NewWriter(f)
	s.must(w.AddFS(os.DirFS(s.kept)))
	s.must(w.Close())
}

func (s specimen) unpack(archive string) {
	r, err := zip.OpenReader(archive)
	s.must(err)
	defer r.Close()
	s.must(os.CopyFS(s.kept, r))
	if s.database != "" {
		s.run(0, "", postgresProgram("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "--file", filepath.Join(s.kept, "dump.sql"), s.database)
	}
}

func (s specimen) finish() {
	s.agentos(0, "", "audit")
	ids := map[string]string{}
	rt, err := openState(s.home(), s.database)
	s.must(err)
	defer rt.Close()
	if token, err := rt.Authenticate(s.Context(), agentos.HashToken(read(filepath.Join(s.kept, "token")))); token.Name != "reader" {
		s.Errorf("the token is that of %q: %v", token.Name, err)
	}
	all, err := rt.Runs(s.Context(), journal.Filter{})
	s.must(err)
	for _, r := range all {
		ids[r.Name] = cmp.Or(ids[r.Name], r.ID) // the latest
	}
	s.agentos(0, "-3\n+4\n", "diff", ids["coder"])
	s.agentos(0, "Refunded both.", "approve", ids["clerk"])
	s.agentos(0, "Written.", "approve", ids["coder"])
	s.agentos(0, "Written.", "approve", ids["release"])
	s.agentos(0, "Oolong.", "send", ids["keeper"], "What do they drink?")
	s.agentos(0, "oolong", "memory", "--agent", "keeper", "search", "customer")
	if id := s.start(0, "clerk", "Refund orders 7 and 8."); id != ids["clerk"] {
		s.Errorf("the key of %s gave %s", ids["clerk"], id)
	}
	for name, want := range map[string]string{"effects": `{"order":8}`, "price.txt": "4", "notes.txt": "Tea is new."} {
		if got := strings.TrimSpace(read(filepath.Join(s.dir, name))); got != want {
			s.Errorf("%s has %q, want %q", name, got, want)
		}
	}
	s.agentos(0, "", "audit")
}
