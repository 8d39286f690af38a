package container

import (
	"fmt"
	"io"
	"os/exec"
	"time"
)

// guardScript removes the container $2 once its input has a line or ends. If it
// just ends, we were killed, and a second try catches a container still being made.
const guardScript = `
remove() { "$1" kill "$2"; "$1" rm --force "$2"; }
read -r _ || { remove "$@"; sleep 3; }
remove "$@"`

// A guard removes a container even if this process is killed. A container belongs
// to its engine, so ending the CLI's processes is not enough.
type guard struct {
	cmd   *exec.Cmd
	input io.Writer
}

func startGuard(cli, name string) (guard, error) {
	cmd := exec.Command("/bin/sh", "-c", guardScript, "agentos-guard", cli, name)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", environ(), detached()
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return guard{}, fmt.Errorf("guard the container: %w", err)
	}
	return guard{cmd, input}, nil
}

func (g guard) dismiss() {
	_ = g.cmd.Process.Kill()
	_ = g.cmd.Wait()
}

func (g guard) remove() {
	_, _ = io.WriteString(g.input, "\n")
	defer time.AfterFunc(15*time.Second, func() { _ = g.cmd.Process.Kill() }).Stop()
	_ = g.cmd.Wait()
}
