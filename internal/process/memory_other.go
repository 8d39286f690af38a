//go:build !linux

package process

func canMark() bool { return false }

func (*tree) memory(int64) int64 { return 0 }
