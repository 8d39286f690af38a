//go:build unix

package process

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// The gate and the guard are shell scripts because the running binary may be
// anybody's, and so cannot be started again in another role.
const shell = "/bin/sh"

// gate holds a program back until it is marked and guarded, and then becomes it.
const gate = `read -r _ <&3 && unset PWD OLDPWD && exec "$@" 3<&-`

// guard kills the group $1, and then all that bear the mark $2, and removes the
// folder $3, once its input ends. Only this process holds the other end, so that
// is when this process dies. It also does so after $4 seconds, if that is given.
const guard = `[ -z "$4" ] || { trap : USR1; (sleep "$4" && kill -s USR1 $$) & }
read -r _; kill -s KILL -- "-$1"` + killMarked + `
[ -z "$3" ] || { chmod -R u+rwx "$3"; rm -rf "$3"; }
kill -s KILL 0`

// A tree is a program in a session of its own, where the terminal cannot reach
// it, and all its descendants.
type tree struct {
	leader int
	mark   *mark // nil where the process group is all that can be known
	guard  *exec.Cmd
}

func start(cmd *exec.Cmd, c Command) (*tree, error) {
	held, release, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	defer release.Close()
	cmd.Path, cmd.Args = shell, append([]string{shell, "-c", gate, "agentos"}, cmd.Args...)
	cmd.ExtraFiles = append([]*os.File{held}, c.Files...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if c.Start == nil {
		c.Start = (*exec.Cmd).Start
	}
	if err := c.Start(cmd); err != nil {
		return nil, err
	}

	t := &tree{leader: cmd.Process.Pid, mark: newMark(cmd.Process.Pid, c.Key)}
	if err = t.startGuard(c); err != nil {
		release.Close()
		_ = cmd.Wait() // the gate fails, having run nothing
		return nil, err
	}
	_, _ = release.WriteString("\n") // we hold the other end too, so this cannot fail
	return t, nil
}

func (t *tree) startGuard(c Command) error {
	var seconds string
	if !c.Deadline.IsZero() { // past the grace that this process would give it
		seconds = strconv.Itoa(int(max(0, time.Until(c.Deadline)+2*grace+time.Second) / time.Second))
	}
	t.guard = exec.Command(shell, "-c", guard, "agentos-guard", strconv.Itoa(t.leader), t.mark.String(), c.Scratch, seconds)
	t.guard.Dir = "/"
	t.guard.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	t.guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if _, err := t.guard.StdinPipe(); err != nil { // open until Wait
		return err
	}
	if err := t.guard.Start(); err != nil {
		return err
	}
	// If this process is itself in a tree, the guard has to survive that tree's end.
	unmark(t.guard.Process.Pid)
	return nil
}

// terminate asks the tree to end, and gives it the grace period to do so.
func (t *tree) terminate() {
	t.signal(syscall.SIGTERM)
	await(context.Background(), grace, func() bool { return !t.signal(0) })
}

func (t *tree) kill() {
	await(context.Background(), patience, func() bool { return !t.signal(syscall.SIGKILL) })
	_ = syscall.Kill(-t.guard.Process.Pid, syscall.SIGKILL)
	_ = t.guard.Wait()
}

// signal sends sig to each process once, since many take a second SIGTERM as an
// order to skip their clean-up. It reports whether any was alive.
func (t *tree) signal(sig syscall.Signal) (alive bool) {
	err := syscall.Kill(-t.leader, sig)
	if t.mark == nil {
		return err == nil
	}
	for pid := range t.mark.bearers() {
		alive = true
		if group, _ := syscall.Getpgid(pid); group != t.leader {
			_ = syscall.Kill(pid, sig)
		}
	}
	return alive
}

// await polls, because only a parent is told when a process ends.
func await(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for pause := 200 * time.Microsecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}
