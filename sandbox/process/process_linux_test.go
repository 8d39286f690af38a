//go:build amd64 || arm64

package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/sandboxtest"
)

var sandboxes = map[string]sandbox.Sandbox{
	"bubblewrap": Bubblewrap(),
	"landlock":   Landlock(),
	// The oldest version that is accepted keeps sockets out by other means.
	"landlock6": firstOf(landlockVersion(signalsVersion).confine),
}

func need(t testing.TB, s sandbox.Sandbox) {
	t.Helper()
	if err := s.Check(); err != nil {
		testenv.Missing(t, err.Error())
	}
}

func each(t *testing.T, test func(*testing.T, sandbox.Sandbox)) {
	for name, s := range sandboxes {
		t.Run(name, func(t *testing.T) {
			need(t, s)
			test(t, s)
		})
	}
}

// prints runs a job, a shell command by default, that must succeed with this output.
func prints(t *testing.T, s sandbox.Sandbox, job sandbox.Job, source, want string) {
	t.Helper()
	if job.Source = source; job.Language == "" {
		job.Language = sandbox.Shell
	}
	if got := sandboxtest.Do(t, s, job); got.Status != 0 || strings.TrimSpace(got.Stdout) != want {
		t.Errorf("%s\ngot %+v, want %q", source, got, want)
	}
}

func refuses(t *testing.T, s sandbox.Sandbox, job sandbox.Job, commands ...string) {
	t.Helper()
	for _, command := range commands {
		prints(t, s, job, "( "+command+" ) >/dev/null || echo refused", "refused")
	}
}

func project(t *testing.T, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "my project")
	sandboxtest.Files(t, dir, files)
	return dir
}

func TestSuite(t *testing.T) {
	testenv.Program(t, "wget")
	each(t, func(t *testing.T, s sandbox.Sandbox) { sandboxtest.Run(t, s, sandboxtest.Shell()) })
}

func TestHomeShowsOnlyToolchains(t *testing.T) {
	const script = "#!/bin/sh\necho ran\n"
	home := project(t, map[string]string{
		".ssh/id": "key", ".npmrc": "token", ".cargo/credentials.toml": "token", ".local/share/keyring": "key",
		".nvm/v1/etc/npmrc": "token", "app/.secret": "key", "work/bin/hidden": script,
		".cargo/bin/one": script, ".cargo/registry/crate": "crate\n", "app/bin/two": script, ".local/bin/three": script,
		".nvm/v1/bin/four": "#!/bin/sh\ncat \"${0%/*}/../lib/node_modules/text\"", ".nvm/v1/lib/node_modules/text": "ran\n",
		".local/share/venv/bin/five": script, ".local/share/venv/pyvenv.cfg": "", ".local/libexec/x": "",
	})
	if err := os.Symlink("../share/venv/bin/five", home+"/.local/bin/five"); err != nil {
		t.Fatal(err)
	}
	goModules() // of the real home
	t.Setenv("HOME", home)
	t.Setenv("PATH", strings.ReplaceAll("~:~/.cargo/bin:~/app/bin:~/.local/bin:~/.nvm/v1/bin:~/work/bin:/usr/bin:/bin:.", "~", home))
	each(t, func(t *testing.T, s sandbox.Sandbox) {
		job := sandbox.Job{Dir: project(t, map[string]string{"six": script}), Hidden: []string{home + "/work"}, Env: map[string]string{"H": home}}
		prints(t, s, job, "one && two && three && four && five && ./six && cat ~/.cargo/registry/crate", strings.Repeat("ran\n", 6)+"crate")
		refuses(t, s, job, "hidden", "six", `touch "$H/.cargo/bin/new"`)
		for _, name := range []string{".ssh/id", ".npmrc", ".cargo/credentials.toml", ".local/share/keyring", ".nvm/v1/etc/npmrc", "app/.secret"} {
			refuses(t, s, job, `cat "$H/`+name+`"`)
		}
	})
}

func TestViewLeavesOutTheSystemsSecrets(t *testing.T) {
	scratch := t.TempDir()
	tools, err := findToolchains(sandbox.Job{}, scratch)
	if err != nil {
		t.Fatal(err)
	}
	v, err := newView(sandbox.Job{}, scratch, tools)
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.FieldsSeq("/etc/shadow /etc/ssh /etc/ssl/private /etc/environment /home/other /root/.ssh /run /var/lib /tmp") {
		if v.at(path) != hidden {
			t.Errorf("%s is in view", path)
		}
	}
}

func TestAttributesChangeOnlyWhereItWrites(t *testing.T) {
	each(t, func(t *testing.T, s sandbox.Sandbox) {
		outside := project(t, map[string]string{"f": ""})
		job := sandbox.Job{Dir: t.TempDir(), Readable: []string{outside}, Env: map[string]string{"F": outside + "/f"}}
		prints(t, s, job, `touch -d @86400 a && chmod 751 a && cp -p a b && tar cf t b && rm b && tar xpf t && stat -c '%a %Y' b`, "751 86400")
		refuses(t, s, job, `chmod 600 "$F"`, `touch -c -d @0 "$F"`, `ln -s "$F" link; chmod 600 link`, `chmod 600 /dev/fd/5 5<"$F"`, `ln "$F" hard`)
		if info, err := os.Stat(outside + "/f"); err != nil || info.Mode()&0o100 == 0 || info.ModTime().Unix() == 0 {
			t.Errorf("the file outside is now %+v, %v", info, err)
		}
	})
}

func TestHiddenInsideDirIsRefused(t *testing.T) {
	dir := project(t, map[string]string{"sub/key": ""})
	each(t, func(t *testing.T, s sandbox.Sandbox) {
		_, err := s.Run(t.Context(), sandbox.Job{Language: sandbox.Shell, Source: ":", Dir: dir, Hidden: []string{dir + "/sub/key"}})
		if err == nil || !strings.Contains(err.Error(), "cannot hide") {
			t.Error(err)
		}
	})
}

func TestOurProcessIsOutOfReach(t *testing.T) {
	each(t, func(t *testing.T, s sandbox.Sandbox) {
		job := sandbox.Job{Env: map[string]string{"US": fmt.Sprint(os.Getpid())}}
		refuses(t, s, job, "kill -0 $US", "cat /proc/$US/environ", ": </proc/$US/mem", "ls /proc/$US/cwd/", "ulimit -S -x 5")
		inheritable, err := syscall.Open(os.DevNull, syscall.O_RDONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer syscall.Close(inheritable)
		prints(t, s, job, "for fd in /proc/$$/fd/*; do [ ! -e $fd ] || basename $fd; done; :", "0\n1\n2")
		prints(t, s, job, "grep CapEff /proc/self/status", "CapEff:\t0000000000000000")
	})
}

func TestOurSocketsAreOutOfReach(t *testing.T) {
	testenv.Program(t, "python3")
	dir := t.TempDir()
	abstract := fmt.Sprint("agentos-test-", os.Getpid())
	listen := func(c io.Closer, err error) io.Closer {
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		return c
	}
	listen(net.Listen("unix", dir+"/s"))
	listen(net.Listen("unix", "@"+abstract))
	listen(net.ListenPacket("unixgram", dir+"/d"))
	udp := listen(net.ListenPacket("udp", "127.0.0.1:0")).(*net.UDPConn)
	source := fmt.Sprintf(`from socket import *
def udp():
    s = socket(AF_INET, SOCK_DGRAM); s.connect(("127.0.0.1", %d)); s.send(b"x"); s.send(b"x")
for name, reach in dict(path=lambda: socket(AF_UNIX).connect(%q), abstract=lambda: socket(AF_UNIX).connect("\0%s"),
        pair=lambda: socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b"x", %q), udp=udp, own=socketpair).items():
    try: reach(); print(name, end=" ")
    except OSError: pass
`, udp.LocalAddr().(*net.UDPAddr).Port, dir+"/s", abstract, dir+"/d")
	job := sandbox.Job{Language: sandbox.Python}
	prints(t, Unconfined(), job, source, "path abstract pair udp own")
	each(t, func(t *testing.T, s sandbox.Sandbox) { prints(t, s, job, source, "own") })
}

func TestBubblewrapHasItsOwnLoopback(t *testing.T) {
	testenv.Program(t, "node")
	s := sandboxes["bubblewrap"]
	need(t, s)
	prints(t, s, sandbox.Job{Language: sandbox.JavaScript}, `const s = require("http").createServer((_, r) => r.end("hi")).listen(0, "localhost",
		async () => { console.log(await (await fetch("http://localhost:" + s.address().port)).text()); process.exit() })`, "hi")
}

func TestMemoryAddsUpOverProcesses(t *testing.T) {
	each(t, func(t *testing.T, s sandbox.Sandbox) {
		// Each holds 40 MB until it is killed.
		source := `for i in 1 2 3 4; do { head -c 40000000 /dev/zero; sleep 60; } | setsid tail & done; wait`
		got := sandboxtest.Do(t, s, sandbox.Job{Language: sandbox.Shell, Source: source, Memory: 100 << 20})
		if got.Status != 137 || !strings.Contains(got.Stderr, "100 MiB") {
			t.Errorf("%+v", got)
		}
	})
}

func TestToolchains(t *testing.T) {
	t.Parallel()
	sums, err := os.ReadFile(filepath.Join(testenv.Root(), "go.sum"))
	if err != nil {
		t.Fatal(err)
	}
	version, err := exec.Command("go", "list", "-m", "golang.org/x/sys").Output()
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{
		"go.mod": "module m\ngo 1.26.0\nrequire " + string(version), "go.sum": string(sums),
		"m_test.go":    "package m\nimport (\"testing\"; \"golang.org/x/sys/cpu\")\nfunc TestM(t *testing.T) { t.TempDir(); t.Log(cpu.IsBigEndian) }",
		"package.json": `{"scripts": {"test": "node --test m.test.js"}}`,
		"m.test.js":    `require("node:test")("m", () => { new WebAssembly.Memory({initial: 1}) })`,
		"test_m.py":    "import unittest, tempfile, ssl\nclass M(unittest.TestCase):\n def test(self): tempfile.TemporaryFile().close()",
		"M.java":       `class M { public static void main(String[] a) { System.out.println("hi " + java.util.UUID.randomUUID().version()); } }`,
	}
	cache := filepath.Join(t.TempDir(), "the cache")
	for _, c := range []struct{ program, command, want string }{
		{"go", "go test -vet=off | grep PASS && ls \"$XDG_CACHE_HOME\" | grep go-build", "PASS\ngo-build"},
		{"npm", "npm test | grep -o 'pass 1'", "pass 1"},
		{"python3", "python3 -m unittest 2>&1 | tail -n 1", "OK"},
		{"git", "git init -q && git add go.mod && git status --short go.mod", "A  go.mod"},
		{"java", "java M.java", "hi 4"},
	} {
		t.Run(c.program, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, c.program)
			if testing.Short() && c.program != "git" {
				t.Skip("slow")
			}
			for _, name := range []string{"bubblewrap", "landlock"} {
				need(t, sandboxes[name])
				job := sandbox.Job{Dir: project(t, files), Cache: cache, Memory: 1 << 30}
				prints(t, sandboxes[name], job, ": "+name+"; "+c.command, c.want)
			}
		})
	}
}

// TestJobEndsWhenWeAreKilled has a job's daemon hold a FIFO open, whose end shows its death.
func TestJobEndsWhenWeAreKilled(t *testing.T) {
	if name := os.Getenv("VICTIM"); name != "" {
		_, err := sandboxes[name].Run(context.Background(), sandbox.Job{Language: sandbox.Shell, Dir: os.Getenv("DIR"),
			Source: `setsid sh -c 'trap "" TERM; echo up; sleep 600' >fifo & sleep 600`})
		t.Fatal("the job ended: ", err)
	}
	for name, s := range sandboxes {
		need(t, s)
		dir := t.TempDir()
		if err := syscall.Mkfifo(dir+"/fifo", 0o600); err != nil {
			t.Fatal(err)
		}
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), "VICTIM="+name, "DIR="+dir)
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		fifo, err := os.Open(dir + "/fifo")
		if err != nil {
			t.Fatal(err)
		}
		defer fifo.Close()
		_ = fifo.SetDeadline(time.Now().Add(time.Minute))
		lines := bufio.NewScanner(fifo)
		up := lines.Scan()
		_ = victim.Process.Kill()
		_ = victim.Wait()
		if !up || lines.Scan() || lines.Err() != nil {
			t.Errorf("%s: started %v, then %v", name, up, lines.Err())
		}
	}
}

func TestWithoutAHome(t *testing.T) {
	t.Setenv("HOME", "")
	each(t, func(t *testing.T, s sandbox.Sandbox) { prints(t, s, sandbox.Job{}, "id -u", fmt.Sprint(os.Getuid())) })
}

func TestScratchIsRemoved(t *testing.T) {
	each(t, func(t *testing.T, s sandbox.Sandbox) {
		tmp := t.TempDir()
		t.Setenv("TMPDIR", tmp)
		prints(t, s, sandbox.Job{Dir: t.TempDir()}, `mktemp >/dev/null && mkdir -p ~/a/b && chmod 0 ~/a`, "")
		if left, _ := os.ReadDir(tmp); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("every other test is")
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=Suite|Home|Attributes|Our|Loopback|Memory|Scratch")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin", "HOME=/nonexistent", "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	} else if strings.Contains(string(out), "--- SKIP") {
		t.Skipf("%s", out)
	}
}

func TestMissingMechanism(t *testing.T) {
	old := firstOf(landlockVersion(signalsVersion - 1).confine)
	_, err := old.Run(t.Context(), sandbox.Job{Language: sandbox.Shell, Source: ":"})
	if !errors.Is(err, sandbox.ErrMissing) || !errors.Is(old.Check(), sandbox.ErrMissing) {
		t.Errorf("on an old kernel: %v", err)
	}

	need(t, Landlock())
	bin := project(t, map[string]string{"bwrap": "#!/bin/sh\necho no namespaces >&2; exit 1"})
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	if err := Bubblewrap().Check(); !errors.Is(err, sandbox.ErrMissing) || !strings.Contains(err.Error(), "no namespaces") {
		t.Errorf("with a bwrap that fails: %v", err)
	}
	refuses(t, New(), sandbox.Job{}, fmt.Sprint("kill -0 ", os.Getpid()))
}

func TestUnconfined(t *testing.T) {
	t.Setenv("OURS", "secret")
	job := sandbox.Job{Dir: project(t, map[string]string{"f": "text"}), Env: map[string]string{"GIVEN": "yes"}}
	prints(t, Unconfined(), job, `echo "$(cat f) $GIVEN$OURS"`, "text yes")
	job.Language, job.Source = sandbox.Shell, "kill -9 $$"
	if got := sandboxtest.Do(t, Unconfined(), job); got.Status != 137 {
		t.Errorf("%+v", got)
	}
}

func BenchmarkCommand(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			if err := exec.Command("bash", "-c", ":").Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
	for name, s := range map[string]sandbox.Sandbox{"unconfined": Unconfined(), "bubblewrap": Bubblewrap(), "landlock": Landlock()} {
		b.Run(name, func(b *testing.B) {
			need(b, s)
			job := sandbox.Job{Language: sandbox.Shell, Source: ":", Dir: b.TempDir(), Cache: b.TempDir()}
			for b.Loop() {
				sandboxtest.Do(b, s, job)
			}
		})
	}
}
