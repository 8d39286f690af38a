// Package version says which version of AgentOS a program holds.
package version

import (
	"runtime/debug"
	"sync"
)

const (
	module = "github.com/agentos/agentos"
	// Unknown is the version of a build for which Go recorded none: `go run`, a copy with no .git, a replaced module.
	Unknown = "devel"
)

// Current returns the version in this program.
var Current = sync.OnceValue(func() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return Unknown
	}
	return Of(info)
})

// Of returns the version that Go recorded in a build: a tag, or else one made of the commit's time and hash,
// with +dirty if files had changed. In a program that imports the library, it is the library's.
func Of(info *debug.BuildInfo) string {
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path != module {
			continue
		}
		if m.Replace != nil {
			m = m.Replace
		}
		if m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return Unknown
}
