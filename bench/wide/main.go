//go:build linux

// Wide times each operation through each interface, on inputs of two sizes: see docs/benchmarks.md.
// The library's rows measure the source that it is built from, and the others a built binary.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"
)

var (
	binary   = flag.String("agentos", "agentos", "the `binary` to measure")
	dir      = flag.String("dir", "", "a `folder` on a real disk, for the journals")
	database = flag.String("database", "", "the `URL` of a PostgreSQL, in which to make a database for each input")
	only     = flag.String("shapes", "", "a `regexp` for the shapes to time")
	which    = flag.String("ops", "", "a `regexp` for the operations to time")
	rounds   = flag.Int("rounds", 3, "how often to repeat an operation that takes under a second")
	profile  = flag.String("cpuprofile", "", "a `file` for a CPU profile of the library")
	keep     = flag.Bool("keep", false, "leave the folders and databases, to be profiled")
)

func main() {
	flag.Parse()
	shapeWanted, opWanted := regexp.MustCompile(*only), regexp.MustCompile(*which)
	for _, shape := range shapes {
		if shapeWanted.MatchString(shape.name) {
			compare(shape, opWanted)
		}
	}
	if failed {
		os.Exit(1)
	}
}

var failed bool

// compare takes turns between the two sizes, so that other load falls on both alike.
func compare(shape shape, wanted *regexp.Regexp) {
	var sites [2]*site
	for i := range sites {
		sites[i] = &site{shape: shape, n: shape.size * (1 + 9*i)}
		defer sites[i].close()
		sites[i].open()
	}
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("\n%-34s %8d %8d growth %8s %8s growth\n", shape.name+", in ms", sites[0].n, sites[1].n, "CPU", "CPU")
	for _, op := range slices.Concat(shape.ops...) {
		if !wanted.MatchString(op.name) {
			continue
		}
		var costs [2][]cost
		var err error
		for n := 0; n < 2**rounds && err == nil && (n != 2 || costs[1][0].wall < time.Second); n++ {
			began := sites[n%2].spent()
			err = op.do(sites[n%2])
			ended := sites[n%2].spent()
			costs[n%2] = append(costs[n%2], cost{ended.wall - began.wall, ended.cpu - began.cpu})
		}
		if err != nil {
			failed = true
			fmt.Printf("  %-32s FAILED: %.300q\n", op.name, err)
			continue
		}
		small, large := median(costs[0]), median(costs[1])
		fmt.Printf("  %-32s %s %s\n", op.name, growth(small.wall, large.wall), growth(small.cpu, large.cpu))
	}
}

// A cost's CPU time is that of this process, with its model, and of each that it starts. PostgreSQL's is not in it.
type cost struct{ wall, cpu time.Duration }

func median(costs []cost) cost {
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })
	return costs[len(costs)/2]
}

func growth(small, large time.Duration) string {
	return fmt.Sprintf("%8.1f %8.1f %5.1fx", small.Seconds()*1000, large.Seconds()*1000, float64(large)/float64(small))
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
