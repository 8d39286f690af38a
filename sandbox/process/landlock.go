//go:build linux && (amd64 || arm64)

package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/agentos/agentos/internal/process"
)

// The versions of Landlock that first confine signals, and sockets that have a path.
const (
	signalsVersion = 6
	socketsVersion = 9
)

const (
	readRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileRights are those that apply to what is not a folder.
	fileRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

func landlock(ctx context.Context, c process.Command, v view, network bool) error {
	version, _ := result(unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION))
	return landlockVersion(version).confine(ctx, c, v, network)
}

type landlockVersion int

func (version landlockVersion) confine(ctx context.Context, c process.Command, v view, network bool) error {
	if version < signalsVersion {
		return errors.New("this kernel's Landlock is off, or cannot confine signals: that takes Linux 6.12")
	}
	rights := uint64(unix.LANDLOCK_ACCESS_FS_IOCTL_DEV<<1 - 1)
	if version >= socketsVersion {
		rights |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	handled := unix.LandlockRulesetAttr{Handled_access_fs: rights, Scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	fd, err := result(unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0))
	if err != nil {
		return fmt.Errorf("make a Landlock ruleset: %w", err)
	}
	defer unix.Close(fd)
	if err := ruleset(fd).allowView(v, rights); err != nil {
		return err
	}
	rules := filter(commonRules(), version.socketRules(network), hostRules(), attributeRules())
	c.Start = func(cmd *exec.Cmd) error {
		var listener int
		err := onSpareThread(func() (err error) {
			if listener, err = ruleset(fd).restrictThread(rules); err != nil {
				return fmt.Errorf("enter Landlock: %w", err)
			}
			return cmd.Start()
		})
		if listener > 0 {
			go serveAttributes(listener, v)
		}
		return err
	}
	return runSealed(ctx, c)
}

// socketRules stand in for a network of the job's own. Landlock's rules know only
// ports, and so cannot tell the job's loopback servers from the host's.
func (version landlockVersion) socketRules(network bool) rule {
	var families []uint32
	if network {
		families = append(families, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
	}
	allow := verdict(unix.SECCOMP_RET_ALLOW)
	var socket, pair rule
	if version >= socketsVersion {
		families, pair = append(families, unix.AF_UNIX), allow
	}
	for _, family := range families {
		socket = append(socket, when(argument(0), family, allow)...)
	}
	// One of a pair of datagram sockets could still send to any path.
	for _, kind := range []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET} {
		for _, flags := range []uint32{0, unix.SOCK_CLOEXEC, unix.SOCK_NONBLOCK, unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK} {
			pair = append(pair, when(argument(1), kind|flags, allow)...)
		}
	}
	return slices.Concat(
		on(slices.Concat(socket, fail(unix.EACCES)), unix.SYS_SOCKET),
		on(slices.Concat(when(argument(0), unix.AF_UNIX, pair), fail(unix.EACCES)), unix.SYS_SOCKETPAIR))
}

// hostRules keep a job from the user's other processes, where Landlock does not.
func hostRules() rule {
	return slices.Concat(
		on(unless(argument(0), 0, ifSettingLimit(fail(unix.EPERM))), unix.SYS_PRLIMIT64),
		on(fail(unix.ENOSYS), unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND,
			unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
			unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK))
}

type ruleset int

func (r ruleset) allowView(v view, all uint64) error {
	// Landlock itself guards other processes' memory, environment and files in /proc.
	errs := []error{r.allow("/proc", readRights)}
	for _, device := range []string{"null", "zero", "full", "random", "urandom"} {
		errs = append(errs, r.allow("/dev/"+device, fileRights))
	}
	for path, a := range v.paths {
		switch a {
		case writable:
			errs = append(errs, r.allow(path, all&^(unix.LANDLOCK_ACCESS_FS_MAKE_CHAR|unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK|unix.LANDLOCK_ACCESS_FS_IOCTL_DEV)))
		case readable:
			errs = append(errs, r.allowReading(path, v))
		}
	}
	return errors.Join(errs...)
}

// allowReading goes round what is hidden below path, since a rule has no exceptions.
func (r ruleset) allowReading(path string, v view) error {
	whole, listable := true, true
	for other, a := range v.paths {
		if a == hidden && within(other, path) {
			whole, listable = false, listable && !isDir(other)
		}
	}
	if whole {
		return r.allow(path, readRights)
	}
	var errs []error
	if listable {
		errs = append(errs, r.allow(path, unix.LANDLOCK_ACCESS_FS_READ_DIR))
	}
	entries, _ := os.ReadDir(path) // what cannot be listed stays hidden
	for _, entry := range entries {
		if child := filepath.Join(path, entry.Name()); v.at(child) == readable && entry.Type() != fs.ModeSymlink {
			errs = append(errs, r.allowReading(child, v))
		}
	}
	return errors.Join(errs...)
}

func (r ruleset) allow(path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // it is gone, or beyond our own reach
	}
	defer unix.Close(fd)
	if !isDir(path) {
		rights &= fileRights
	}
	beneath := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	if _, err := result(unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&beneath)), 0, 0, 0)); err != nil {
		return fmt.Errorf("add %s to a Landlock ruleset: %w", path, err)
	}
	return nil
}

// restrictThread confines the calling thread and its children for good. It returns
// the descriptor on which the filter asks about their calls.
func (r ruleset) restrictThread(rules rule) (listener int, err error) {
	var none [2]unix.CapUserData
	if err := errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), // or root would get its capabilities back
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
	); err != nil {
		return 0, err
	}
	if _, err := result(unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r), 0, 0)); err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(rules)), Filter: &rules[0]}
	return result(unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, uintptr(unsafe.Pointer(&program))))
}

// result reads what a system call returned. The calls are made here because
// go-landlock confines every thread of a process, and links C code to do so.
func result(value, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(value), nil
}

// onSpareThread calls f on a thread that is gone when it returns. While that thread
// lives it shares the job's Landlock domain, and is a way into this process.
func onSpareThread(f func() error) error {
	var thread int
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // the main thread never ends, so keep it busy
			defer runtime.UnlockOSThread()
			done <- onSpareThread(f)
			return
		}
		thread = unix.Gettid()
		done <- f()
	}()
	err := <-done
	for thread != 0 && unix.Tgkill(unix.Getpid(), thread, 0) == nil {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
	}
	return err
}
