package mcp_test

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentos/agentos/tool/mcp"
)

// stubborn wraps the server in a script whose other child ignores SIGTERM and leaves the group.
func stubborn(t *testing.T) (args []string, alive func() bool) {
	file := filepath.Join(t.TempDir(), "pid")
	script := `trap "" TERM; setsid sleep 600 & echo $! >"$0"; exec "$@"`
	return append([]string{"sh", "-c", script, file}, play("server")...), func() bool {
		pid, err := os.ReadFile(file)
		must(t, err)
		status, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/status")
		return err == nil && !strings.Contains(string(status), "State:\tZ")
	}
}

func TestCloseEndsTheWholeTree(t *testing.T) {
	args, alive := stubborn(t)
	set := open(t, mcp.Config{Command: args})
	call(t, set, "pid", "")
	equal(t, alive(), true)
	must(t, set.Close())
	equal(t, alive(), false)
}

func TestOurDeathEndsTheWholeTree(t *testing.T) {
	args, alive := stubborn(t)
	host := command(t, append(play("host"), args...))
	_, err := host.StdinPipe()
	must(t, err)
	out, err := host.StdoutPipe()
	must(t, err)
	must(t, host.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	equal(t, line, "started <nil>\n")
	equal(t, alive(), true)
	must(t, host.Process.Kill())
	_ = host.Wait()
	eventually(t, "the grandchild is gone", func() bool { return !alive() })
}
