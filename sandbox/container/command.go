package container

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/internal/guest"
)

const maxProcesses = 1024

// command returns the command line of a container whose shell reads its input.
func (s *containers) command(name string, job sandbox.Job, view guest.View) []string {
	memory, network := cmp.Or(job.Memory, sandbox.DefaultMemory), "none"
	if job.Network {
		network = "host"
	}
	args := []string{
		s.cli, "run", "--rm", "--interactive", "--name=" + name, "--pull=never", "--log-driver=none", "--entrypoint=",
		"--network=" + network, "--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only",
		// Otherwise SELinux would need the user's folders to be relabelled.
		"--security-opt=label=disable",
		fmt.Sprintf("--tmpfs=/tmp:rw,exec,mode=1777,size=%d", memory),
		fmt.Sprintf("--memory=%d", memory), fmt.Sprintf("--memory-swap=%d", memory), fmt.Sprintf("--pids-limit=%d", maxProcesses),
		// Without root, cgroups v1 enforce nothing. This limit then still bounds each process.
		fmt.Sprintf("--ulimit=data=%d:%[1]d", memory),
	}
	empty := "ro"
	if s.cli == "podman" {
		// By default it passes on our proxy settings, and fills a tmpfs with what lies beneath.
		args = append(args, "--http-proxy=false", "--user=0:0", fmt.Sprintf("--ulimit=nproc=%d:%[1]d", maxProcesses))
		empty += ",notmpcopyup"
	} else {
		args = append(args, fmt.Sprintf("--user=%d:%d", os.Getuid(), os.Getgid()))
	}
	args = append(args, mounts(view, empty)...)
	if s.Rootfs != "" {
		return append(args, "--rootfs", "--", s.Rootfs, "/bin/sh")
	}
	return append(args, "--", s.Image, "/bin/sh")
}

// mounts puts the job's folders at their own paths, and covers what is hidden inside them.
func mounts(view guest.View, empty string) (args []string) {
	bind := func(from, to, options string) {
		field := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
		args = append(args, "--mount=type=bind,"+field("source="+from)+","+field("target="+to)+options)
	}
	for i, rule := range view {
		if _, rel := view[i+1:].Rule(rule.Real); rel == "." {
			continue // a later rule is for the same path
		}
		switch outer, rel := view[:i].Rule(rule.Real); {
		case rule.Access == guest.Write:
			bind(rule.Real, rule.Path, "")
		case rule.Access == guest.Read:
			bind(rule.Real, rule.Path, ",readonly")
		case outer.Access == guest.None:
		case isDir(rule.Real):
			args = append(args, "--tmpfs="+filepath.Join(outer.Path, rel)+":"+empty)
		default:
			bind(os.DevNull, filepath.Join(outer.Path, rel), ",readonly")
		}
	}
	return args
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// environ is what the CLI needs to find its engine. None of it enters a container.
func environ() []string {
	env := process.Environ(nil)
	for _, entry := range os.Environ() {
		for _, prefix := range []string{"XDG_", "DBUS_", "DOCKER_", "CONTAINER_", "CONTAINERS_"} {
			if strings.HasPrefix(entry, prefix) {
				env = append(env, entry)
			}
		}
	}
	return env
}
