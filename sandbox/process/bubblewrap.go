//go:build linux && (amd64 || arm64)

package process

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/agentos/agentos/internal/process"
)

func bubblewrap(ctx context.Context, c process.Command, v view, network bool) error {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return errors.New("bwrap is not in PATH: install the package bubblewrap")
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return err
	}
	rules, _ := binary.Append(nil, binary.NativeEndian, filter(commonRules()))
	for _, content := range [][]byte{rules, nil} {
		f, err := memoryFile(content)
		if err != nil {
			return fmt.Errorf("start bwrap: %w", err)
		}
		defer f.Close()
		c.Files = append(c.Files, f)
	}
	report := c.Files[1]

	size := strconv.FormatInt(max(c.Memory/4, 1), 10) // files in memory belong to no process, so need their own limit
	args := []string{
		program, "--unshare-all", "--cap-drop", "ALL", "--chdir", dir,
		"--seccomp", strconv.Itoa(process.FirstFile), "--json-status-fd", strconv.Itoa(process.FirstFile + 1),
		"--dev", "/dev", "--size", size, "--tmpfs", "/dev/shm", "--size", size, "--tmpfs", "/tmp",
	}
	if network {
		args = append(args, "--share-net")
	}
	layout, copies := mounts(v, process.FirstFile+len(c.Files))
	for _, f := range copies {
		defer f.Close()
	}
	c.Files = append(c.Files, copies...)
	c.Args, c.Dir = slices.Concat(args, layout, []string{"--"}, c.Args), "/"
	err = runSealed(ctx, c)

	// bwrap fails with the same status as a job can, but then reports no exit.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		if said, _ := io.ReadAll(io.NewSectionReader(report, 0, 4<<10)); !bytes.Contains(said, []byte(`"exit-code"`)) {
			return errors.New("bwrap could not start the job: it needs version 0.7 and permission to make user namespaces")
		}
	}
	return err
}

// mounts returns the arguments that build the view, each folder before those below
// it, and the files that they expect to be open from the descriptor first on.
func mounts(v view, first int) (args []string, copies []*os.File) {
	sealed := []string{"/dev", "/"}
	for _, path := range slices.Sorted(maps.Keys(v.paths)) {
		switch {
		case v.paths[path] == writable:
			args = append(args, "--bind", path, path)
		case v.paths[path] == readable && within(path, "/etc") && !isDir(path):
			// A copy of a small file costs much less than a mount.
			if f, err := os.Open(path); err == nil {
				args, copies = append(args, "--file", strconv.Itoa(first+len(copies)), path), append(copies, f)
			}
		case v.paths[path] == readable:
			args = append(args, "--ro-bind", path, path)
		case isDir(path):
			args, sealed = append(args, "--tmpfs", path), append(sealed, path)
		default:
			args = append(args, "--ro-bind", os.DevNull, path) // no device can be opened there
		}
	}
	var made []string
	for _, link := range slices.Sorted(maps.Keys(v.links)) {
		if v.at(link) == hidden && !slices.ContainsFunc(made, func(above string) bool { return within(link, above) }) {
			args, made = append(args, "--symlink", v.links[link], link), append(made, link)
		}
	}
	args = append(args, "--proc", "/proc")
	for _, path := range sealed {
		args = append(args, "--remount-ro", path)
	}
	return args, copies
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("bwrap", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), "bwrap")
	if _, err := f.WriteAt(content, 0); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
