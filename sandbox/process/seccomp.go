//go:build linux && (amd64 || arm64)

package process

import (
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// A rule is a piece of a seccomp filter. It gives a verdict or goes on to the next.
type rule = []unix.SockFilter

// Where a filter finds the parts of a system call.
const (
	numberAt    = 0
	archAt      = 4
	argumentsAt = 16
)

// filter allows the calls that no rule decides. Other instruction sets number
// their calls differently, so they get none.
func filter(rules ...rule) rule {
	arch := uint32(unix.AUDIT_ARCH_AARCH64)
	if runtime.GOARCH == "amd64" {
		arch = unix.AUDIT_ARCH_X86_64
	}
	const x32 = 1 << 30
	return slices.Concat(
		unless(archAt, arch, fail(unix.ENOSYS)),
		rule{load(numberAt), {Code: unix.BPF_JMP | unix.BPF_JGE, K: x32, Jf: 1}}, fail(unix.ENOSYS),
		slices.Concat(rules...),
		verdict(unix.SECCOMP_RET_ALLOW))
}

// commonRules close what neither namespaces nor Landlock do.
func commonRules() rule {
	return slices.Concat(
		// The user's keyrings hold credentials, and io_uring makes calls that no filter sees.
		on(fail(unix.ENOSYS), unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP),
		// This limit is the mark by which a job's processes are weighed and ended.
		on(when(argument(0), unix.RLIMIT_LOCKS, fail(unix.EPERM)), unix.SYS_SETRLIMIT),
		on(when(argument(1), unix.RLIMIT_LOCKS, ifSettingLimit(fail(unix.EPERM))), unix.SYS_PRLIMIT64))
}

// ifSettingLimit applies if prlimit has a new limit, whose address takes two words.
func ifSettingLimit(then rule) rule {
	return slices.Concat(unless(argument(2), 0, then), unless(argument(2)+4, 0, then))
}

func on(then rule, calls ...uint32) (r rule) {
	for _, call := range calls {
		r = append(r, when(numberAt, call, then)...)
	}
	return r
}

func when(at, value uint32, then rule) rule {
	return append(rule{load(at), {Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jf: uint8(len(then))}}, then...)
}

func unless(at, value uint32, then rule) rule {
	return append(rule{load(at), {Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: uint8(len(then))}}, then...)
}

// argument returns where the low word of an argument is.
func argument(n uint32) uint32 { return argumentsAt + 8*n }

func load(at uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: at}
}

func verdict(action uint32) rule { return rule{{Code: unix.BPF_RET, K: action}} }

func fail(errno unix.Errno) rule { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
