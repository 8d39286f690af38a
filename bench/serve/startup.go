//go:build linux

package main

import (
	"context"
	"os/exec"
	"strings"
	"time"
)

// startUp times `agentos ps` and an empty Node.js process in turns, so that both meet the same load.
func startUp() {
	const rounds = 51
	s := newSite("startup", "http://127.0.0.1:1/v1", "Wait.")
	check(s.command("run", "a", "Read the notes.", "--detach", "--key=listed").Run()) // recorded, so no model is called
	node := func(args ...string) *exec.Cmd { return exec.CommandContext(context.Background(), "node", args...) }
	version := strings.TrimSpace(string(must(node("--version").Output())))
	var ours, theirs []time.Duration
	for range rounds {
		ours = append(ours, timed(func() { check(s.command("ps").Run()) }))
		theirs = append(theirs, timed(func() { check(node("-e", "").Run()) }))
	}
	report(median(ours) < median(theirs), "agentos ps takes %v, and an empty Node.js %s takes %v (medians of %d)", median(ours), version, median(theirs), rounds)
}
