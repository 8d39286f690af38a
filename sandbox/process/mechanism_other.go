//go:build !linux || !(amd64 || arm64)

package process

import (
	"context"
	"errors"

	"github.com/agentos/agentos/internal/process"
)

func bubblewrap(context.Context, process.Command, view, bool) error {
	return errors.New("bubblewrap needs Linux on amd64 or arm64")
}

func landlock(context.Context, process.Command, view, bool) error {
	return errors.New("the kernel's Landlock needs Linux on amd64 or arm64: run AgentOS in WSL 2, a container or a virtual machine")
}
