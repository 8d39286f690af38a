// Package process runs a program so that nothing it starts outlives it: not when
// it exits, not when it is cancelled, and not when this process is killed.
//
// It looks after programs that are careless. It does not confine hostile ones,
// which is a sandbox's job.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

const (
	// grace is how long a cancelled tree has between SIGTERM and SIGKILL.
	grace = time.Second
	// linger lets a background filter, such as tee, pass on the last output of a
	// program that has exited.
	linger = 100 * time.Millisecond
	// patience bounds the wait for killed processes, which may be stuck in the
	// kernel or belong to another user.
	patience = 2 * time.Second
)

// A Command is a program to run.
type Command struct {
	// Args is the program and its arguments. A bare name is looked up in this
	// process's PATH, and a relative path starts at Dir.
	Args []string
	// Dir is the working folder. The default is this process's.
	Dir string
	// Env is the whole environment, as NAME=VALUE. See [Environ].
	Env []string
	// Key, if set, lets [Stop] find the tree from another process.
	Key string
	// Stdin need not be read by the program. The default is empty.
	Stdin io.Reader
	// Stdout and Stderr are written concurrently, and never after Run returns.
	// The default discards.
	Stdout, Stderr io.Writer

	// Memory, if set, is the most bytes that the tree may hold. Only Linux can tell.
	Memory int64
	// Files are open in the program, from [FirstFile] on. Windows has none, nor what follows.
	Files []*os.File
	// Scratch is a folder to remove if this process dies before Run returns.
	Scratch string
	// Deadline, if set, is that of Run's context. The tree ends within 3 s of it even if this process is frozen.
	Deadline time.Time
	// Start, if set, stands in for [exec.Cmd.Start]. The program runs only after it has returned.
	Start func(*exec.Cmd) error
}

// FirstFile is the descriptor of the first of [Command.Files].
const FirstFile = 4

// ErrMemory says that a tree was killed for holding more than [Command.Memory].
var ErrMemory = errors.New("out of memory")

// Run runs the program to its end, and then ends every process that it started.
//
// If the program fails or a signal from elsewhere kills it, the error is an
// [*exec.ExitError]. If ctx ends first, the error is that of ctx. Any other error
// but [ErrMemory] means that the program did not start.
func Run(ctx context.Context, c Command) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	cmd, err := c.prepare()
	if err != nil {
		return err
	}
	streams, err := connect(cmd, c)
	if err != nil {
		return fmt.Errorf("start %s: %w", c.Args[0], err)
	}
	defer streams.close()
	tree, err := start(cmd, c)
	streams.handOver()
	if err != nil {
		return fmt.Errorf("start %s: %w", c.Args[0], err)
	}
	defer tree.kill()

	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for held := int64(0); held <= c.Memory; held = tree.memory(c.Memory) {
		select {
		case err := <-exited:
			streams.drain(linger)
			return err
		case <-ctx.Done():
			tree.terminate()
			return ctx.Err()
		case <-nextWeighing(held, c.Memory):
		}
	}
	return ErrMemory
}

// nextWeighing comes about when a tree that fills memory at full speed would reach its limit.
func nextWeighing(held, limit int64) <-chan time.Time {
	if limit == 0 {
		return nil
	}
	const bytesPerMillisecond = 8 << 20
	return time.After(time.Duration(min(max((limit-held)/bytesPerMillisecond, 10), 250)) * time.Millisecond)
}

// Check reports why [Run] could not start c, without running anything.
func Check(c Command) error {
	_, err := c.prepare()
	return err
}

func (c Command) prepare() (*exec.Cmd, error) {
	path, err := find(c.Args, c.Dir)
	if err != nil {
		return nil, err
	}
	if err := checkEnv(c.Env); err != nil {
		return nil, err
	}
	if c.Memory != 0 && !canMark() {
		return nil, errors.New("a program's memory can be limited only on 64-bit Linux, with /proc and no hard limit on file locks (ulimit -Hx)")
	}
	cmd := exec.Command(path, c.Args[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append([]string{}, c.Env...) // nil would inherit ours
	return cmd, nil
}
