//go:build linux && (amd64 || arm64)

package process

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Calls that amd64 has and arm64 lacks.
const (
	sysChmod     = 90
	sysChown     = 92
	sysLchown    = 94
	sysUtime     = 132
	sysUtimes    = 235
	sysFutimesat = 261
)

// attributeRules cover modes, times, owners and flags, which Landlock lets a job
// change on any file of the user's. Toolchains need the first two, so those calls
// come to [serveAttributes]. A change of owner succeeds and does nothing.
func attributeRules() rule {
	ask, ignore := verdict(unix.SECCOMP_RET_USER_NOTIF), fail(0)
	const setFlags, setExtendedFlags, fileSetattr = unix.FS_IOC_SETFLAGS, 0x401c5820, 469
	r := slices.Concat(
		on(ask, unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIMENSAT),
		on(ignore, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT),
		on(fail(unix.ENOTSUP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT, fileSetattr),
		on(slices.Concat(when(argument(1), setFlags, fail(unix.ENOTSUP)), when(argument(1), setExtendedFlags, fail(unix.ENOTSUP))), unix.SYS_IOCTL))
	if runtime.GOARCH == "amd64" {
		r = slices.Concat(r, on(ask, sysChmod), on(ignore, sysChown, sysLchown), on(fail(unix.ENOSYS), sysUtime, sysUtimes, sysFutimesat))
	}
	return r
}

// A request is the kernel's struct seccomp_notif, and a response its seccomp_notif_resp.
type (
	request struct {
		id        uint64
		thread, _ uint32
		call, _   uint32
		_         uint64
		args      [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		_     uint32
	}
)

// serveAttributes makes a job's calls for it, where it may write, until it has ended.
// Letting a call go on after a look at its path would let the job swap the path.
func serveAttributes(listener int, v view) {
	defer unix.Close(listener)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var r request
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&r)) != 0 {
			continue // the caller was interrupted
		}
		answer := response{id: r.id}
		if err := r.carryOut(v); err != nil {
			errno := unix.EPERM
			errors.As(err, &errno)
			answer.errno = -int32(errno)
		}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	}
}

func ioctl(fd int, op uintptr, arg unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), op, uintptr(arg))
	return errno
}

func (r request) carryOut(v view) error {
	// Each call is a case of fchmodat2 or utimensat, whose arguments are alike.
	dir, name, value, flags := int32(r.args[0]), r.args[1], r.args[2], r.args[3]
	switch r.call {
	case sysChmod:
		dir, name, value, flags = unix.AT_FDCWD, r.args[0], r.args[1], 0
	case unix.SYS_FCHMOD:
		name, value, flags = 0, r.args[1], 0
	case unix.SYS_FCHMODAT:
		flags = 0
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", r.thread))
	if err != nil {
		return err
	}
	defer memory.Close()
	fd, err := r.open(memory, dir, name, flags)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	file := fmt.Sprintf("/proc/self/fd/%d", fd)
	if path, err := os.Readlink(file); err != nil || v.at(path) != writable {
		return unix.EPERM
	}

	if r.call != unix.SYS_UTIMENSAT {
		return unix.Chmod(file, uint32(value)&^unix.S_ISUID)
	}
	var times []unix.Timespec
	if value != 0 {
		times = make([]unix.Timespec, 2)
		if binary.Read(io.NewSectionReader(memory, int64(value), 32), binary.NativeEndian, times) != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(unix.AT_FDCWD, file, times, 0)
}

// open finds the file that the caller means by the path at the address name.
func (r request) open(memory *os.File, dir int32, name, flags uint64) (int, error) {
	var path string
	if name != 0 {
		text := make([]byte, unix.PathMax)
		n, _ := memory.ReadAt(text, int64(name))
		text, _, ended := bytes.Cut(text[:n], []byte{0})
		if !ended {
			return 0, unix.EFAULT
		}
		if path = string(text); path == "" && flags&unix.AT_EMPTY_PATH == 0 {
			return 0, unix.ENOENT
		}
	}
	how := unix.O_PATH | unix.O_CLOEXEC
	if path != "" && flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		how |= unix.O_NOFOLLOW
	}
	caller := fmt.Sprintf("/proc/%d/", r.thread)
	start := fmt.Sprintf("%sfd/%d", caller, dir)
	if dir == unix.AT_FDCWD {
		start = caller + "cwd"
	}
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		path = caller + rest
	} else if path == "" {
		path = start
	} else if path[0] != '/' {
		path = start + "/" + path
	}
	return unix.Open(path, how, 0)
}
