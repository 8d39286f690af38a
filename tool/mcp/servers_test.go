package mcp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentos/agentos/tool/mcp"
)

func readServers(t *testing.T, text string) (workspace string, _ map[string]mcp.Entry, _ error) {
	workspace = t.TempDir()
	path := filepath.Join(workspace, ".vscode", "mcp.json")
	must(t, os.Mkdir(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	entries, err := mcp.ReadServers(path)
	return workspace, entries, err
}

func TestReadServers(t *testing.T) {
	const servers = `{ /* mine */
		"files": {"type": "stdio", "command": "npx", "args": ["${userHome}/a", 80,], "cwd": "${workspaceFolder}",
			"env": {"A": "${env:KEY}", "B": "${B:-x}", "C": true, "D": 1.10}, "autoApprove": []},
		"web": {"type": "http", "url": "https://example.com//mcp", "headers": {"Key": "${input:api-key}"}},
	}`
	for _, form := range []string{"\uFEFF{\r\n\"mcpServers\": %s}", `{"inputs": [], "servers": %s} // end`, `{"mcp": {"servers": %s}}`} {
		workspace, got, err := readServers(t, fmt.Sprintf(form, servers))
		must(t, err)
		equal(t, cmp.Diff(got, map[string]mcp.Entry{
			"files": {
				Command: "npx", Args: []string{"${HOME}/a", "80"}, Cwd: workspace,
				Env: map[string]string{"A": "${KEY}", "B": "${B:-x}", "C": "true", "D": "1.10"},
			},
			"web": {URL: "https://example.com//mcp", Headers: map[string]string{"Key": "${API_KEY}"}},
		}), "")
	}
}

func TestMistakesInAServersFile(t *testing.T) {
	for text, says := range map[string]string{
		"{\r\n\"servers\": {\r\n oops}}": "line 3",
		"[]":                             `no "mcpServers"`,
		"{\n\"servers\": []}":            "mcp.json:2: the servers must be an object",
		"{\"servers\": {\"a\": {\n\n\"args\": \"-y\"}}}": "mcp.json:3: server a: args has the wrong type",
		"{\"servers\": {\"a\": {},\n\"a\": {}}}":         "mcp.json:2: server a is defined twice",
	} {
		_, _, err := readServers(t, text)
		contains(t, fmt.Sprint(err), says)
	}
	_, entries, err := readServers(t, `{"servers": {"good": {"command": "a"},
		"old": {"type": "sse", "url": "u"}, "empty": {}}}`)
	must(t, err)
	must(t, entries["good"].Err)
	contains(t, fmt.Sprint(entries["old"].Err, entries["empty"].Err), `mcp.json:2: server old: the type "sse"`, "either a command or a url")
}
