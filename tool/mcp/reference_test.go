package mcp_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/schema"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/tool/mcp"
)

// npm returns the command for a program that .ci/node installs.
func npm(t *testing.T, program string, args ...string) []string {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	tools := filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache")), "agentos-ci")
	script, node := filepath.Join(tools, "npm", "node_modules", ".bin", program), filepath.Join(tools, "node", "bin", "node")
	if _, err := os.Stat(script); err != nil {
		testenv.Missing(t, program+": run .ci/node")
	}
	if _, err := os.Stat(node); err != nil {
		node = testenv.Program(t, "node")
	}
	return append([]string{node, script}, args...)
}

func effectsOf(t *testing.T, set tool.Set) map[string]tool.Effect {
	contracts, err := set.List(t.Context())
	must(t, err)
	effects := map[string]tool.Effect{}
	for _, c := range contracts {
		_, err := schema.Compile(c.Input)
		must(t, err)
		effects[c.Name] = c.Effect
	}
	return effects
}

func useEverything(t *testing.T, set tool.Set) {
	equal(t, effectsOf(t, set)["s__echo"], tool.Read)
	equal(t, call(t, set, "echo", `{"message":"héllo"}`).Text, "Echo: héllo")
	equal(t, call(t, set, "get-tiny-image", "{}").Files[0].Type, "image/png")
	equal(t, strings.Count(call(t, set, "get-structured-content", `{"location":"Chicago"}`).Text, "temperature"), 1)
	contains(t, call(t, set, "get-resource-links", `{"count":1}`).Text, "](demo://")
	contains(t, call(t, set, "get-resource-reference", `{}`).Text, "plaintext resource")
	_ = fails(t, set, "get-sum", false, "reported an error")
}

func TestEverythingOverStdio(t *testing.T) {
	useEverything(t, open(t, mcp.Config{Command: npm(t, "mcp-server-everything")}))
}

func TestEverythingOverHTTP(t *testing.T) {
	server := command(t, npm(t, "mcp-server-everything", "streamableHttp"))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	server.Env = []string{fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port)}
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	set := open(t, mcp.Config{URL: "http://" + free.Addr().String() + "/mcp"})
	eventually(t, "the server listens", func() bool {
		_, err := set.List(t.Context())
		return err == nil
	})
	useEverything(t, set)
}

func TestFilesystem(t *testing.T) {
	dir := t.TempDir()
	set := open(t, mcp.Config{Command: npm(t, "mcp-server-filesystem", dir)})
	effects := effectsOf(t, set)
	equal(t, effects["s__read_text_file"], tool.Read)
	equal(t, effects["s__create_directory"], tool.Idempotent)
	equal(t, effects["s__write_file"], tool.Critical)
	path := filepath.Join(dir, "a note.txt")
	call(t, set, "write_file", fmt.Sprintf(`{"path":%q,"content":"hello"}`, path))
	equal(t, call(t, set, "read_text_file", fmt.Sprintf(`{"path":%q}`, path)).Text, "hello")
}

// TestConformance leaves out the scenarios for what the client does not offer:
// elicitation (two), client ID metadata documents, and the extensions.
func TestConformance(t *testing.T) {
	for scenario := range strings.FieldsSeq(`initialize tools_call sse-retry
		auth/metadata-default auth/metadata-var1 auth/metadata-var2 auth/metadata-var3
		auth/scope-from-www-authenticate auth/scope-from-scopes-supported auth/scope-omitted-when-undefined
		auth/scope-step-up auth/scope-retry-limit auth/pre-registration auth/resource-mismatch
		auth/token-endpoint-auth-basic auth/token-endpoint-auth-post auth/token-endpoint-auth-none
		auth/2025-03-26-oauth-metadata-backcompat auth/2025-03-26-oauth-endpoint-fallback
		auth/offline-access-scope auth/offline-access-not-supported auth/authorization-server-migration
		auth/iss-supported auth/iss-not-advertised auth/iss-supported-missing auth/iss-wrong-issuer
		auth/iss-unexpected auth/iss-normalized auth/metadata-issuer-mismatch
		request-metadata http-standard-headers http-custom-headers http-invalid-tool-headers
		json-schema-ref-no-deref json-schema-2020-12-preservation`) {
		t.Run(scenario, func(t *testing.T) {
			client := strings.Join(play("conformance", t.TempDir()), " ")
			suite := command(t, npm(t, "conformance", "client", "--scenario", scenario, "--command", client))
			suite.Dir = t.TempDir()
			out, err := suite.CombinedOutput()
			if err != nil || !strings.Contains(string(out), "OVERALL: PASSED") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

// conform acts as a person would: it calls every tool, and signs in when told to.
func conform(ctx context.Context, home, url string) error {
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
		Calls  []struct {
			Name string         `json:"name"`
			Args jsontext.Value `json:"arguments"`
		} `json:"toolCalls"`
	}
	if err := json.Unmarshal([]byte(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")), &given); err != nil {
		return err
	}
	c := mcp.Config{Name: "s", URL: url, Home: home, ClientID: given.ID, ClientSecret: given.Secret}
	set := mcp.New(c)
	defer set.Close()
	work := func() (failures error) {
		run := func(name string, args []byte) {
			_, err := set.Run(ctx, name, tool.Call{Args: args})
			failures = errors.Join(failures, err)
		}
		if len(given.Calls) > 0 { // without a listing, as a resumed task does
			for _, call := range given.Calls {
				run("s__"+call.Name, call.Args)
			}
			return failures
		}
		contracts, err := set.List(ctx)
		for _, contract := range contracts {
			switch scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO"); {
			case contract.Name == "s__json_schema_2020_12_tool":
				run("s__json_schema_echo", fmt.Appendf(nil, `{"schema":%s}`, contract.Input))
			case !strings.HasPrefix(scenario, "json-schema"):
				run(contract.Name, []byte(`{"a":5,"b":3}`))
			}
		}
		return errors.Join(err, failures)
	}
	for logins := 0; ; logins++ {
		err := work()
		if err == nil || logins == 2 || !strings.Contains(err.Error(), "agentos login") {
			return err
		}
		if err := mcp.Login(ctx, c, browse); err != nil {
			return err
		}
	}
}
