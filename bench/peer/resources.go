//go:build linux

package main

import (
	"io/fs"
	"log"
	"path/filepath"
	"syscall"
	"time"
)

// resources returns this process's CPU time so far, and its peak memory in MB.
func resources() (time.Duration, float64) {
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		log.Fatal(err)
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), float64(u.Maxrss) / 1024
}

// size returns the bytes in all the files under dir.
func size(dir string) (total int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			total += info.Size()
		}
		return err
	})
	return total, err
}
