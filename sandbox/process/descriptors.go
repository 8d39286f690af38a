//go:build linux && (amd64 || arm64)

package process

import (
	"context"
	"fmt"
	"math"

	"golang.org/x/sys/unix"

	"github.com/agentos/agentos/internal/process"
)

// runSealed runs a command that gets no open file but those that it names. Go's own
// files close on exec. Those that this process inherited, or C code opened, may not.
func runSealed(ctx context.Context, c process.Command) error {
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("keep open files from the job, which takes Linux 5.11: %w", err)
	}
	return process.Run(ctx, c)
}
