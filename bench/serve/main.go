//go:build linux

// Serve measures a built agentos binary as a server, from outside: see docs/benchmarks.md.
// It exits with status 1 if a figure misses its target.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	binary   = flag.String("agentos", "agentos", "the `binary` to measure")
	dir      = flag.String("dir", "", "a `folder` on a real disk, where seeded journals stay for the next time")
	only     = flag.String("only", "startup,flight,restart,parked,forget", "the `parts` to run")
	database = flag.String("database", "", "the `URL` of a PostgreSQL, in which the parts scaling, pickup and takeover make databases")
	parked   = flag.Int("parked", 1_000_000, "how many parked tasks to compare with 1,000")

	missed bool
)

func main() {
	if flag.Parse(); *dir == "" {
		log.Fatal("give -dir")
	}
	*dir = must(filepath.Abs(*dir))
	check(os.MkdirAll(*dir, 0o700))
	parts := map[string]func(){
		"startup": startUp, "flight": inFlight, "restart": restarts, "parked": whileParked, "forget": whileForgetting,
		"scaling": scaling, "pickup": pickUp, "takeover": takeover,
	}
	for name := range strings.SplitSeq(*only, ",") {
		if parts[name] == nil {
			log.Fatalf("there is no part named %q", name)
		}
		fmt.Printf("%s, at a load average of %s\n", name, strings.Fields(string(must(os.ReadFile("/proc/loadavg"))))[0])
		parts[name]()
	}
	if missed {
		os.Exit(1)
	}
}

func report(met bool, format string, args ...any) {
	verdict := "ok"
	if !met {
		verdict, missed = "MISSED", true
	}
	fmt.Printf("  %-6s %s\n", verdict, fmt.Sprintf(format, args...))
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

func timed(fn func()) time.Duration {
	began := time.Now()
	fn()
	return time.Since(began)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2].Round(10 * time.Microsecond)
}
