//go:build linux

// Soak drives a built agentos binary through long load, kills, power cuts and a full disk: see docs/benchmarks.md.
// It exits with status 1 at any violation, and then leaves the evidence in its folder.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

var (
	binary = flag.String("agentos", "agentos", "the `binary` to drive")
	dir    = flag.String("dir", "", "a `folder` on a real disk")
	only   = flag.String("only", "kills,power,disk,hour", "the `parts` to run; power and disk need root, to mount a loop device")
	seed   = flag.Uint64("seed", 1, "chooses the jobs, the answers and the delays before faults, but not how processes are scheduled")
	span   = flag.Duration("for", time.Hour, "how long the part hour lasts")
	rate   = flag.Float64("rate", 3, "how many runs it starts a second")
	kills  = flag.Int("kills", 10_000, "how many kills must hit work in hand")
	cuts   = flag.Int("cuts", 500, "how many power cuts must")
	fills  = flag.Int("fills", 300, "how often the disk is filled")
)

func main() {
	if flag.Parse(); *dir == "" {
		log.Fatal("give -dir")
	}
	*dir, *binary = must(filepath.Abs(*dir)), must(filepath.Abs(must(exec.LookPath(*binary))))
	if strings.Contains(*only, "power") || strings.Contains(*only, "disk") {
		privately()
	}
	parts := map[string]func(){"hour": hour, "kills": killing, "power": cutting, "disk": filling}
	for name := range strings.SplitSeq(*only, ",") {
		if parts[name] == nil {
			log.Fatalf("there is no part named %q", name)
		}
		fmt.Printf("%s, with seed %d, at a load average of %s\n", name, *seed, strings.Fields(string(must(os.ReadFile("/proc/loadavg"))))[0])
		began := time.Now()
		parts[name]()
		fmt.Printf("  ok, in %s\n", time.Since(began).Round(time.Second))
	}
}

// violated ends the soak at once, so that the state stays as it was found.
func violated(format string, args ...any) {
	fmt.Printf("  VIOLATED: %s\n", fmt.Sprintf(format, args...))
	os.Exit(1)
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
