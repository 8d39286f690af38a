//go:build !linux

package testenv

import "syscall"

func unprivileged() *syscall.SysProcAttr { return nil }
