package process

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"iter"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sys/unix"
)

// A mark tells which processes belong to a tree. It is a huge number, kept as
// their soft limit on file locks, which Linux has not enforced since 2.4.
//
// Every descendant inherits a limit, and setting one takes no privilege. A daemon
// leaves its group, closes its files and overwrites its environment, but it keeps
// this.
type mark struct {
	value uint64 // a hash of the key, then attemptBits of chance
	since moment
}

// attemptBits keep the guard of a dead attempt from killing the next one.
const attemptBits = 16

// limitRow starts the mark's row in /proc/PID/limits.
const limitRow = "Max file locks"

// killMarked ends the guard's script. Zombies keep their mark, so it repeats until
// it finds nothing new.
const killMarked = `
while found=$(grep -ls "^` + limitRow + ` *$2 " /proc/[0-9]*/limits); [ "$found" != "$before" ]; do
	for file in $found; do pid=${file%/*}; kill -s KILL "${pid##*/}"; done
	before=$found
done`

// newMark marks a process that has no children yet. It returns nil if it cannot.
func newMark(pid int, key string) *mark {
	if key == "" {
		key = strconv.FormatUint(rand.Uint64(), 16)
	}
	value := hash(key)<<attemptBits | rand.Uint64N(1<<attemptBits)
	if !canMark() || setLimit(pid, value) != nil {
		return nil
	}
	return &mark{value: value, since: moment{pid: pid, forks: forks()}}
}

func unmark(pid int) { _ = setLimit(pid, unix.RLIM_INFINITY) }

func (m *mark) String() string {
	if m == nil {
		return "none"
	}
	return strconv.FormatUint(m.value, 10)
}

// bearers yields the living processes that have the mark.
func (m *mark) bearers() iter.Seq[int] {
	return func(yield func(int) bool) {
		for pid := range m.since.pids() {
			if limit(pid) == m.value && living(pid) && !yield(pid) {
				return
			}
		}
	}
}

// Stop kills what is left of every [Run] with this key, whichever process began it,
// and reports whether all of it is known to be gone. It sees only this machine,
// and in a container only that container.
func Stop(ctx context.Context, key string) (gone bool) {
	if key == "" || !canMark() {
		return false
	}
	want := hash(key)
	return await(ctx, patience, func() bool {
		listed, found := false, false
		for pid := range (moment{}).pids() {
			listed = true
			if limit(pid)>>attemptBits == want && living(pid) {
				found = true
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		return listed && !found
	})
}

// hash has a fixed top bit, so a mark is never a limit that a person chose.
func hash(key string) uint64 {
	sum := sha256.Sum256([]byte(key))
	return (1<<62 | binary.BigEndian.Uint64(sum[:])>>2) >> attemptBits
}

// canMark reports whether a mark fits in the limit, and can be found again.
func canMark() bool {
	var own unix.Rlimit
	return strconv.IntSize == 64 &&
		unix.Getrlimit(unix.RLIMIT_LOCKS, &own) == nil && own.Max == unix.RLIM_INFINITY &&
		bytes.Contains(proc("self/limits"), []byte(limitRow))
}

func setLimit(pid int, value uint64) error {
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: value, Max: unix.RLIM_INFINITY}, nil)
}

// limit returns a process's mark, if it has one.
func limit(pid int) uint64 {
	var got unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &got); errors.Is(err, unix.EPERM) {
		// The file is far slower, but shows other users' processes too.
		return number(proc(strconv.Itoa(pid)+"/limits"), limitRow)
	}
	return got.Cur
}
