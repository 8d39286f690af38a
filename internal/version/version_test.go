package version

import (
	"runtime/debug"
	"testing"
)

func TestOf(t *testing.T) {
	const checkout = "v0.1.1-0.20260102030405-0123456789ab+dirty"
	host := debug.Module{Path: "example.com/host", Version: "v9.0.0"}
	for name, c := range map[string]struct {
		info debug.BuildInfo
		want string
	}{
		"a tag":      {debug.BuildInfo{Main: debug.Module{Path: module, Version: "v0.1.0"}}, "v0.1.0"},
		"a checkout": {debug.BuildInfo{Main: debug.Module{Path: module, Version: checkout}}, checkout},
		"go run":     {debug.BuildInfo{Main: debug.Module{Path: module, Version: "(devel)"}}, Unknown},
		"imported":   {debug.BuildInfo{Main: host, Deps: []*debug.Module{{Path: module, Version: "v0.2.0"}}}, "v0.2.0"},
		"replaced": {debug.BuildInfo{Main: host, Deps: []*debug.Module{
			{Path: module, Version: "v0.2.0", Replace: &debug.Module{Path: "../agentos", Version: "(devel)"}},
		}}, Unknown},
	} {
		if got := Of(&c.info); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
