//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A volume is a small ext4 file system on a loop device. It is the folder at which that is mounted.
type volume string

const block = 4096

func system(program string, args ...string) {
	if out, err := exec.CommandContext(context.Background(), program, args...).CombinedOutput(); err != nil {
		log.Panicf("%s: %v: %s", program, err, out)
	}
}

func newVolume(at string) volume {
	v := volume(at)
	system("mkfs.ext4", "-q", "-m0", fmt.Sprint("-b", block), "-Elazy_itable_init=0", v.image(), "128M")
	v.mount()
	return v
}

func (v volume) image() string { return string(v) + ".img" }

// mount turns off what ext4 does unasked for a program that forgets to sync.
func (v volume) mount() {
	system("mount", "-o", "loop,noauto_da_alloc,commit=600", v.image(), string(v))
}

// unmount waits for the last processes that a kill has left behind.
func (v volume) unmount() {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if err := unix.Unmount(string(v), 0); !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			check(err)
			return
		}
	}
}

// cut goes on from what the device holds, and so loses all that was only in the page cache.
func (v volume) cut() {
	var info unix.Stat_t
	check(unix.Stat(string(v), &info))
	// The copy is of one moment if no write was in flight before it, and none has ended or begun since.
	writes := func() (ended, inFlight string) {
		fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(info.Dev), unix.Minor(info.Dev))))))
		return fields[4], fields[8]
	}
	for still := false; !still; {
		before, began := writes()
		system("cp", "--sparse=always", v.image(), v.image()+".cut")
		after, going := writes()
		still = before == after && began == "0" && going == "0"
	}
	v.unmount()
	check(os.Rename(v.image()+".cut", v.image()))
	v.mount()
}

// fill takes all but so many of the free blocks, until free is called.
func (v volume) fill(spare int64) (free func()) {
	f := must(os.Create(filepath.Join(string(v), "filler")))
	defer f.Close()
	if err := unix.Fallocate(int(f.Fd()), 0, 0, 1<<30); !errors.Is(err, unix.ENOSPC) { // it keeps what it got
		log.Panicf("the volume did not fill: %v", err)
	}
	check(f.Truncate(max(0, must(f.Stat()).Size()-spare*block)))
	return func() { check(os.Remove(f.Name())) }
}

// privately starts this program again with mounts of its own, which end with it however it ends.
func privately() {
	const mark = "SOAK_HAS_OWN_MOUNTS"
	if os.Getenv(mark) != "" {
		return
	}
	cmd := exec.CommandContext(context.Background(), must(os.Executable()), os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), mark+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		log.Fatalf("the parts power and disk need root: %v", err)
	}
	_ = cmd.Wait() // it has said why
	os.Exit(cmd.ProcessState.ExitCode())
}
