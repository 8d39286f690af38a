// Package busybox fits the suite's probes to Debian's static busybox.
package busybox

import (
	"fmt"

	"github.com/agentos/agentos/sandbox/sandboxtest"
)

// Probes returns the shell's probes, without the option -T, on which that wget crashes.
func Probes() sandboxtest.Programs {
	p := sandboxtest.Shell()
	p.Fetch = func(port int) string { return fmt.Sprintf("timeout 5 wget -q -O - http://127.0.0.1:%d/", port) }
	return p
}
