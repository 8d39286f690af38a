package agentos_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/agentos/agentos"

// layers lists the packages from the top. One imports only those of later rows.
var layers = []struct {
	packages string
	pure     bool
}{
	{packages: "cmd/agentos bench/peer bench/serve bench/soak internal/release bench/wide"},
	{packages: "internal/cli"},
	{packages: "internal/server"},
	{packages: "internal/server/console internal/server/mcp internal/server/a2a internal/server/agui internal/server/acp internal/server/chat"},
	{packages: "internal/trigger"},
	{packages: "internal/server/web"},
	{packages: "internal/api internal/view"},
	{packages: "internal/improve"},
	{packages: "internal/eval"},
	{packages: "internal/cause"},
	{packages: "internal/observe"},
	{packages: "internal/feed"},
	{packages: "config agentostest"},
	{packages: "."},
	{packages: "internal/engine"},
	{packages: "internal/scheduler internal/memory"},
	{packages: "internal/workspace"},
	{packages: "model/anthropic/*"},
	{packages: "outside/*"},
	{packages: "tool/*"},
	{packages: "model/* sandbox/* knowledge/* journal/* stream/postgres stream/redis stream/streamtest"}, // drivers
	{packages: "internal/postgres internal/transfer"},
	{packages: "identity model/internal/* sandbox/internal/* knowledge/internal/* internal/dsn journal/internal/* internal/ignore internal/process internal/sqlite internal/yamlfile"},
	{packages: "stream/internal/relay internal/disk internal/version internal/weburl"},
	{packages: "stream/memory"},
	{packages: "internal/kernel", pure: true},
	{packages: "internal/control internal/paging", pure: true},
	{packages: "workflow", pure: true},
	{packages: "internal/expr", pure: true},
	{packages: "journal", pure: true},
	{packages: "tool stream", pure: true},
	{packages: "model sandbox knowledge", pure: true},
	{packages: "internal/schema internal/suggest", pure: true},
	{packages: "internal/memo", pure: true},
}

// forTests are imported by tests alone.
var forTests = []string{"internal/testenv", "internal/server/servertest", "sandbox/internal/busybox", "internal/mock", "model/internal/conformance"}

func layerOf(pkg string) int {
	for i, layer := range layers {
		for pattern := range strings.FieldsSeq(layer.packages) {
			if ok, _ := path.Match(pattern, pkg); ok {
				return i
			}
		}
	}
	return -1
}

var (
	impure = regexp.MustCompile(`^(os|net|database/sql|syscall|math/rand|crypto/rand)(/|$)`)
	clock  = regexp.MustCompile(`\btime\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)\(`)
)

func TestImportsPointDown(t *testing.T) {
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		pkg := filepath.ToSlash(filepath.Dir(name))
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") ||
			slices.Contains(forTests, pkg) || strings.Contains(pkg, "testdata") {
			return err
		}
		layer := layerOf(pkg)
		if layer < 0 {
			t.Errorf("%s has no place in the layout", pkg)
			return nil
		}
		source, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		if layers[layer].pure && clock.Match(source) {
			t.Errorf("%s is pure, but reads the clock", name)
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if own, ok := strings.CutPrefix(imported, module); ok && layerOf(path.Join(".", own)) <= layer {
				t.Errorf("%s imports %s, which is not below it", name, imported)
			} else if layers[layer].pure && impure.MatchString(imported) {
				t.Errorf("%s is pure, but imports %s", name, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheLibraryLinksNoDriverButSQLite(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	drivers := regexp.MustCompile(`(?m)^`+module+`/(model|tool|journal|stream)/.*`).FindAllString(string(out), -1)
	drivers = slices.DeleteFunc(drivers, func(pkg string) bool { return strings.Contains(pkg, "/internal/") })
	if slices.Sort(drivers); !slices.Equal(drivers, []string{module + "/journal/sqlite", module + "/stream/memory"}) {
		t.Errorf("it links %v", drivers)
	}
}
