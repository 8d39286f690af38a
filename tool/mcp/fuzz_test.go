package mcp_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentos/agentos/tool/mcp"
)

func FuzzServersAreUsableOrSayWhy(f *testing.F) {
	f.Add(`{"mcpServers": {"a": {"command": "x", "args": [1, "${env:B}"],}, /* c */ "d": {"type": "sse", "url": "e"}}} // f`)
	f.Add(`{"servers": {"a": {"env": {"B": []}}}}`)
	path := filepath.Join(f.TempDir(), "mcp.json")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		entries, err := mcp.ReadServers(path)
		if err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Fatalf("the error names no file: %v", err)
		}
		for name, e := range entries {
			if e.Err == nil && (e.Command == "") == (e.URL == "") {
				t.Fatalf("%s is %+v", name, e)
			}
		}
	})
}
