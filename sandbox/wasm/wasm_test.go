package wasm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/sandboxtest"
)

var shared = New("")

func TestSuite(t *testing.T) {
	sandboxtest.Run(t, shared, sandboxtest.Programs{
		Language: sandbox.JavaScript,
		Print: func(stdout, stderr string, status int) string {
			return fmt.Sprintf("console.log(await %q); console.error(%q); exit(%d)", stdout, stderr, status)
		},
		Flood:    func(n int) string { return fmt.Sprintf(`for (let i = 0; i < %d; i++) console.log("x".repeat(99))`, n) },
		Getenv:   func(name string) string { return fmt.Sprintf(`print(env[%q] ?? "")`, name) },
		Read:     func(path string) string { return fmt.Sprintf("print(readFile(%q))", path) },
		Write:    func(path, text string) string { return fmt.Sprintf("writeFile(%q, %q)", path, text) },
		Fetch:    func(port int) string { return fmt.Sprintf(`await fetch("http://127.0.0.1:%d/")`, port) },
		Allocate: func(n int) string { return fmt.Sprintf(`const a = new Uint8Array(%d).fill(1); print("held")`, n) },
		Spin:     `console.log("started"); for (;;) try { for (;;); } catch {}`,
		Offline:  true,
	})
}

func TestFailuresSayWhy(t *testing.T) {
	for source, want := range map[string]string{
		"\nnull.x":                               "script.js:2",
		"let let":                                "SyntaxError",
		"(function f() { f() })()":               "RangeError",
		"await new Promise(() => {})":            "nothing will settle",
		"(async () => { throw 'lost' })(); 1":    "Uncaught lost",
		"await import('fs')":                     "Uncaught",
		"const a = []; for (;;) a.push({a: []})": "limit of 4 MiB",
	} {
		got := sandboxtest.Do(t, shared, sandbox.Job{Language: sandbox.JavaScript, Source: source, Memory: 4 << 20})
		if got.Status != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v, want %q", source, got, want)
		}
	}
}

func BenchmarkJob(b *testing.B) {
	job := sandbox.Job{Language: sandbox.JavaScript, Source: "1"}
	sandboxtest.Do(b, shared, job)
	for b.Loop() {
		sandboxtest.Do(b, shared, job)
	}
}
