package workspace

import (
	"io/fs"
	"syscall"
)

func changed(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctimespec.Nano() }
