//go:build unix

package cli_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/cli"
	"github.com/agentos/agentos/internal/eval"
	"github.com/agentos/agentos/internal/testenv"
)

const checkout = "../.."

var (
	fenced   = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan = regexp.MustCompile("`[^`]+`")
)

// A page is a Markdown file, by its path in the checkout.
type page string

func manual(t *testing.T) []page {
	files, _ := filepath.Glob(checkout + "/docs/*.md")
	if len(files) == 0 {
		t.Fatal("there are no docs")
	}
	pages := []page{"README.md"}
	for _, file := range files {
		pages = append(pages, page("docs/"+filepath.Base(file)))
	}
	return pages
}

func (p page) text() string  { return read(filepath.Join(checkout, string(p))) }
func (p page) prose() string { return fenced.ReplaceAllString(p.text(), "") }

func (p page) blocks(language string) (all []string) {
	for _, block := range fenced.FindAllStringSubmatch(p.text(), -1) {
		if block[1] == language {
			all = append(all, block[2])
		}
	}
	return all
}

// code returns all that the page sets as code.
func (p page) code() string {
	return strings.Join(append(codeSpan.FindAllString(p.prose(), -1), fenced.FindAllString(p.text(), -1)...), "\n")
}

func mentions(text, word string) bool {
	return regexp.MustCompile(`\b` + regexp.QuoteMeta(word) + `\b`).MatchString(text)
}

func TestDocsLinksResolve(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for _, p := range manual(t) {
		if p != "README.md" && !strings.Contains(page("README.md").text(), "("+string(p)+")") {
			t.Errorf("the README does not list %s", p)
		}
		for _, l := range link.FindAllStringSubmatch(p.prose(), -1) {
			target := page(filepath.Join(filepath.Dir(string(p)), cmp.Or(l[1], filepath.Base(string(p)))))
			_, err := os.Stat(filepath.Join(checkout, string(target)))
			if err != nil || l[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(target.prose(), -1), func(h []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == l[2]
			}) {
				t.Errorf("%s: %s leads nowhere", p, l[0][1:])
			}
		}
	}
}

func TestDocsMentionEveryCommandKeyAndEvent(t *testing.T) {
	var code []string
	for _, p := range manual(t) {
		code = append(code, p.code())
	}
	want := func(kind string, words ...string) { // on one page
		if !slices.ContainsFunc(code, func(text string) bool {
			return !slices.ContainsFunc(words, func(word string) bool { return !mentions(text, word) })
		}) {
			t.Errorf("no page has the %s %s", kind, strings.Join(words, " "))
		}
	}
	for _, c := range slices.DeleteFunc(cli.Root().Commands(), func(c *cobra.Command) bool { return c.Hidden || c.Name() == "help" }) {
		if !strings.Contains(page("docs/cli.md").code(), "`"+c.Name()) {
			t.Errorf("docs/cli.md lacks the command %s", c.Name())
		}
		for _, sub := range c.Commands() {
			want("command", c.Name(), sub.Name())
		}
	}
	keys := 0
	for schema := jsontext.NewDecoder(strings.NewReader(string(config.Schema))); ; {
		token, err := schema.ReadToken()
		if err != nil {
			break
		}
		_, read := schema.StackIndex(schema.StackDepth())
		if token.Kind() == '"' && read%2 == 1 && schema.StackPointer().Parent().LastToken() == "properties" {
			keys++
			want("config key", schema.StackPointer().LastToken())
		}
	}
	var source string
	files, _ := filepath.Glob(checkout + "/journal/*.go")
	for _, file := range files {
		source += read(file)
	}
	events := regexp.MustCompile(`Type\{\s*Name: "(.*?)"`).FindAllStringSubmatch(source, -1)
	for _, event := range events {
		want("event", event[1])
	}
	if keys == 0 || len(events) == 0 {
		t.Errorf("found %d keys and %d events", keys, len(events))
	}
}

// leftOut has, by section, what fragments name and do not define.
var leftOut = []struct{ section, names, value string }{
	{"agents", "architect coder writer critic triager", "{model: script/replies.yaml, tools: [edit_file]}"},
	{"tools", "deploy refund crm start_ci", "{command: [./deploy.sh]}"},
	{"tools", "github", "{mcp: {command: npx}}"},
	{"models", "main small large", "script/replies.yaml"},
}

// whole puts around a fragment of a config the least that it needs.
func whole(text string) string {
	indented := "    " + strings.ReplaceAll(text, "\n", "\n    ")
	switch key, _, _ := strings.Cut(text, ":"); key {
	case "grants", "phases":
		text = "agents:\n  a:\n    model: script/replies.yaml\n    tools: [read_file, write_file, edit_file, crm, github]\n" + indented
	case "steps":
		text = "workflows:\n  w:\n" + indented
	}
	text = "\n" + text + "\n"
	for _, l := range leftOut {
		for name := range strings.FieldsSeq(l.names) {
			if head := "\n" + l.section + ":\n"; mentions(text, name) && !strings.Contains(text, "\n  "+name+":") {
				before, after, _ := strings.Cut(text, head)
				text = before + head + "  " + name + ": " + l.value + "\n" + after
			}
		}
	}
	return text
}

func TestDocsBlocksLoad(t *testing.T) {
	if testing.Short() {
		t.Skip("loading a config tries the sandbox")
	}
	w := workspace{T: t, dir: t.TempDir()}
	t.Setenv("PATH", w.dir+":"+os.Getenv("PATH"))
	for _, program := range []string{"deploy.sh", "was-deployed.sh", "npx", "my-agent"} {
		w.must(os.WriteFile(filepath.Join(w.dir, program), []byte("#!/bin/sh\n"), 0o700))
	}
	w.write(".mcp.json", `{"mcpServers": {"filesystem": {"command": "npx"}}}`)
	w.write("replies.yaml", "- text: Done.")
	load := func(text string) error {
		w.write(config.Name, text)
		_, err := config.Loader{Home: t.TempDir(), Keyless: func(error) {}}.Service(filepath.Join(w.dir, config.Name))
		return err
	}
	for _, p := range manual(t) {
		for _, text := range p.blocks("yaml") {
			for _, name := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(text, -1) {
				t.Setenv(name[1], "https://example.invalid/a-value") // it fits a key, a secret and an address
			}
			var err error
			switch {
			case strings.HasPrefix(text, "# evals/"):
				cases := workspace{T: t, dir: t.TempDir()}
				cases.write("case.yaml", text)
				_, err = eval.Load(cases.dir)
			case strings.HasPrefix(text, "- "):
				w.write("script.yaml", text)
				err = load("agents: {a: {model: script/script.yaml}}")
			default:
				text = whole(text)
				err = load(text)
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", p, err, text)
			}
		}
		for _, text := range p.blocks("json") {
			err := json.Unmarshal([]byte(text), new(jsontext.Value))
			if p == "docs/api.md" {
				err = json.Unmarshal([]byte(text), new(agentos.Status), json.RejectUnknownMembers(true))
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", p, err, text)
			}
		}
		if p != "docs/go.md" && p.blocks("go") != nil {
			t.Errorf("%s has Go, and import_test.go builds only that of docs/go.md", p)
		}
	}
}

// A call is one use of agentos or curl in a shell script.
type call struct {
	words  []string // as they are written
	status int      // that its comment gives
}

var exitsWith = regexp.MustCompile(`exits with (\d)`)

func calls(t *testing.T, script string) (all []call) {
	script = strings.ReplaceAll(script, "go run ./cmd/agentos", "agentos")
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%v in %s", err, script)
	}
	for node := range syntax.Preorder(file) {
		if e, ok := node.(*syntax.CallExpr); ok && len(e.Args) > 0 && slices.Contains([]string{"agentos", "curl"}, e.Args[0].Lit()) {
			var c call
			for _, word := range e.Args {
				c.words = append(c.words, script[word.Pos().Offset():word.End().Offset()])
			}
			rest, _, _ := strings.Cut(script[e.End().Offset():], "\n")
			if said := exitsWith.FindStringSubmatch(rest); said != nil {
				c.status, _ = strconv.Atoi(said[1])
			}
			all = append(all, c)
		}
	}
	return all
}

// parse checks a command line without running it. One that is only named in a sentence may lack arguments.
func (c call) parse(complete bool) error {
	if c.words[0] != "agentos" {
		return nil
	}
	cmd, args, err := cli.Root().Find(c.words[1:])
	if err = cmp.Or(err, cmd.ParseFlags(args)); err != nil {
		return err
	}
	if args = cmd.Flags().Args(); len(args) > 0 && !cmd.Runnable() {
		return fmt.Errorf("%s has no command %s", cmd.Name(), args[0])
	} else if !complete && len(args) == 0 {
		return nil
	}
	return errors.Join(cmd.ValidateArgs(args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestDocsCommandsParse(t *testing.T) {
	for _, p := range manual(t) {
		check := func(script string, complete bool) {
			for _, c := range calls(t, script) {
				if err := c.parse(complete); err != nil {
					t.Errorf("%s: %s: %v", p, c.words, err)
				}
			}
		}
		for _, block := range p.blocks("sh") {
			check(block, true)
		}
		for _, span := range codeSpan.FindAllString(p.prose(), -1) {
			if strings.Contains(span, "agentos ") {
				check(strings.NewReplacer("`", "", "\n", " ", `\|`, "|").Replace(span), false)
			}
		}
	}
}

// onlyParsed says why the commands of some pages are not run.
var onlyParsed = map[page]string{
	"docs/cluster.md":   "they need PostgreSQL, as in cluster_test.go and migrate_test.go",
	"docs/install.md":   "they need a release archive",
	"docs/observing.md": "it needs a collector, as in observe_test.go",
}

const docsConfig = `
tools:
  deploy: {command: [echo, shipped]}
agents:
  releaser: {model: script/ship.yaml, tools: [deploy]}
  ops: {model: script/say.yaml}
`

// TestDocsCommandsRun types each page's calls in order. RUN stands for a run that has completed, and ID for the latest that has not.
func TestDocsCommandsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	for _, p := range manual(t) {
		script := strings.Join(p.blocks("sh"), "")
		all := calls(t, script)
		if len(all) == 0 || onlyParsed[p] != "" {
			continue
		}
		t.Run(filepath.Base(string(p)), func(t *testing.T) {
			w := newWorkspace(t)
			w.must(os.Remove(filepath.Join(w.dir, config.Name)))
			var run, id string
			switch p {
			case "README.md":
				w.mock.Add(saying("A test fails."))
				w.mock.Add(saying("Fixed."))
			case "docs/improve.md":
				w.must(os.CopyFS(w.dir, os.DirFS(checkout+"/examples/improve")))
			default:
				w.write(config.Name, docsConfig)
				w.write("ship.yaml", "[{calls: [{tool: deploy}]}, {text: Shipped.}]")
				w.write("say.yaml", "[{text: Done.}]")
				w.must(os.MkdirAll(filepath.Join(w.dir, "evals/refunds"), 0o700))
				w.write("evals/refunds/one.yaml", "{agent: ops, input: Go.}")
				w.expect(w.command("agentos", "run", "ops", "Go on."), 0, "Done.")
				run = w.runs()[0].ID
			}
			if strings.Contains(script, "AGENTOS_SERVER") {
				s := w.serve() // this stands for `agentos serve`, on a free port
				w.env = []string{"AGENTOS_SERVER=" + s.URL, "AGENTOS_TOKEN=" + s.Token}
				all = slices.DeleteFunc(all, func(c call) bool { return slices.Equal(c.words, []string{"agentos", "serve"}) })
			}
			for _, c := range all {
				line := strings.Join(c.words, " ")
				if c.words[0] == "curl" {
					if testenv.Program(t, "curl"); !strings.Contains(line, "$AGENTOS_SERVER/") {
						t.Fatalf("%s: it must go to $AGENTOS_SERVER", line)
					}
					line += " --fail-with-body --no-progress-meter --max-time 60"
				}
				if mentions(line, "ID") {
					runs := w.runs()
					if i := slices.IndexFunc(runs, func(s agentos.Status) bool { return !s.State.Ended() }); i >= 0 {
						id = runs[i].ID
					}
				}
				line = strings.NewReplacer("RUN", run, "ID", id, "/new/folder", t.TempDir()).Replace(line)
				cmd := w.command("sh", "-c", "exec "+line)
				// JSON-RPC and streams report an error under the status 200.
				if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.status || strings.Contains(string(out), `"error":`) {
					t.Fatalf("%s: want status %d, got %v:\n%s", line, c.status, err, out)
				}
			}
		})
	}
}
