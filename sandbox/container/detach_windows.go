package container

import "syscall"

func detached() *syscall.SysProcAttr { return nil }
