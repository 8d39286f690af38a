package process

import (
	"bytes"
	"errors"
	"iter"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// fewForks is too few to take process ids all the way round their range.
const fewForks = 8192

// A moment is when a process was born. The zero moment is before any was.
type moment struct {
	pid   int
	forks uint64
}

// pids yields at least the id of every process born at or after m.
//
// Ids are given out in order, so it can usually count up from m and leave the
// machine's other processes alone. It goes on until it has caught up, or it would
// miss the child of a process that forks and exits meanwhile.
func (m moment) pids() iter.Seq[int] {
	return func(yield func(int) bool) {
		next, last := m.pid, lastPID()
		if m.forks == 0 || forks()-m.forks > fewForks || last < next || last-next > fewForks {
			for _, name := range procNames() {
				if pid, err := strconv.Atoi(name); err == nil && !yield(pid) {
					return
				}
			}
			next = last + 1
		}
		for last = lastPID(); next <= last; last = lastPID() {
			for ; next <= last; next++ {
				if !yield(next) {
					return
				}
			}
		}
	}
}

// living reports whether pid is a process that can still act, and not one of its
// threads or a zombie.
func living(pid int) bool {
	if errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH) {
		return false
	}
	status := proc(strconv.Itoa(pid) + "/status")
	// A process whose first thread has exited shows as a zombie while others run.
	return !bytes.Contains(status, []byte("\nState:\tZ")) || number(status, "\nThreads:") > 1
}

// lastPID returns the id that was given out last, or 0.
func lastPID() int { return int(number(proc("sys/kernel/ns_last_pid"), "")) }

// forks returns how many processes and threads the machine has started, or 0.
func forks() uint64 { return number(proc("stat"), "\nprocesses") }

// proc returns a file of /proc. One that cannot be read is empty.
func proc(name string) []byte {
	text, _ := os.ReadFile("/proc/" + name)
	return text
}

func procNames() []string {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return names
}

// number returns the number that follows label in text, or 0.
func number(text []byte, label string) uint64 {
	_, rest, _ := bytes.Cut(text, []byte(label))
	for word := range bytes.FieldsSeq(rest) {
		n, _ := strconv.ParseUint(string(word), 10, 64)
		return n
	}
	return 0
}
