package testenv

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"testing"
	"time"
)

func TestServersEndWithAKilledTest(t *testing.T) {
	if os.Getenv("TESTENV_VICTIM") != "" {
		fmt.Println(Postgres(t), Valkey(t))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	server(t, "postgres")
	server(t, "valkey-server")
	victim := exec.Command(os.Args[0], "-test.run", t.Name())
	victim.Env = append(os.Environ(), "TESTENV_VICTIM=1", "TMPDIR="+t.TempDir())
	_, err := victim.StdinPipe()
	must(t, err)
	out, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	urls := make([]string, 2)
	_, err = fmt.Fscan(out, &urls[0], &urls[1])
	must(t, err)
	var conns []net.Conn
	for _, raw := range urls {
		u, err := url.Parse(raw)
		must(t, err)
		conn, err := net.Dial("tcp", u.Host)
		must(t, err)
		defer conn.Close()
		conns = append(conns, conn)
	}
	must(t, victim.Process.Kill())
	_ = victim.Wait()
	for i, conn := range conns {
		must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s is still running", urls[i])
		}
	}
}
