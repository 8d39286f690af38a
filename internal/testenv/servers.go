package testenv

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Postgres starts an empty PostgreSQL server, on which pgvector can be enabled,
// for the length of a test. It returns the URL for its superuser.
func Postgres(t testing.TB) string {
	t.Helper()
	return StartPostgres(t).URL
}

// Valkey starts an empty Valkey server for the length of a test, and returns its URL.
func Valkey(t testing.TB) string {
	t.Helper()
	address, _ := serve(t, "", "Ready to accept connections", "TERM", server(t, "valkey-server"),
		"--dir", t.TempDir(), "--bind", "127.0.0.1", "--save", "", "--port")
	return "redis://" + address
}

// Tools returns the folder that the scripts in .ci install into.
func Tools() string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache")), "agentos-ci")
}

func server(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Tools(), "servers", "bin", name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, name+", which .ci/servers installs")
	}
	return path
}

// leash runs a command, and signals it when standard input closes. That happens
// however the test ends, even if it is killed. Only the command keeps the log open.
const leash = `signal=$1; shift; trap '' INT; "$@" & exec >/dev/null 2>&1; read -r _; kill -s "$signal" $!; wait`

// serve runs a command, with the port of an address or else a free one as its last argument, until
// the test ends or calls stop. It returns the address once the command has logged that it is ready.
func serve(t testing.TB, at, ready, signal string, command ...string) (_ string, stop func()) {
	t.Helper()
	var log strings.Builder
	for range 3 { // Another process may take the port first.
		free, err := net.Listen("tcp", cmp.Or(at, "127.0.0.1:0"))
		must(t, err)
		address := free.Addr().String()
		must(t, free.Close())
		_, port, _ := strings.Cut(address, ":")

		logs, logWriter, err := os.Pipe()
		must(t, err)
		cmd := exec.Command("sh", append(append([]string{"-c", leash, "sh", signal}, command...), port)...)
		cmd.SysProcAttr, cmd.Stdout, cmd.Stderr = unprivileged(), logWriter, logWriter
		stdin, err := cmd.StdinPipe()
		must(t, err)
		must(t, cmd.Start())
		logWriter.Close()
		stop = sync.OnceFunc(func() {
			stdin.Close()
			_ = cmd.Wait()
			logs.Close()
		})
		t.Cleanup(stop)

		giveUp := time.AfterFunc(time.Minute, func() { logs.Close() })
		lines := bufio.NewScanner(logs)
		for lines.Scan() {
			log.WriteString(lines.Text() + "\n")
			if strings.Contains(lines.Text(), ready) && giveUp.Stop() {
				go io.Copy(io.Discard, logs) //nolint:errcheck // It only keeps a full pipe from stalling the server.
				return address, stop
			}
		}
		giveUp.Stop()
	}
	t.Fatalf("%s did not start:\n%s", command[0], &log)
	return "", nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
