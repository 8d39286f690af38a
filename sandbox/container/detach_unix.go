//go:build unix

package container

import "syscall"

// detached puts a process beyond the signals that our group gets.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
