//go:build !linux

package process

import "context"

// Stop reports false: this OS cannot tell which processes a key belongs to.
func Stop(context.Context, string) (gone bool) { return false }
