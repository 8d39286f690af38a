package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/testenv"
)

func load(t *testing.T, yaml, env string) (agentos.Config, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{Name: yaml, ".env": env} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Loader{Home: t.TempDir(), Keyless: func(error) {}}.Load(filepath.Join(dir, Name))
}

func TestMistakesHaveALineAndAHint(t *testing.T) {
	const agent = "agents:\n  a:\n    model: openai/m\n"
	const hook = agent + "webhooks:\n  h: {secret: 0123456789abcdef, run: a, "
	for yaml, want := range map[string]string{
		"":                                      `:1: the file is empty`,
		"agnets: {}":                            `:1: unknown key "agnets": did you mean "agents"?`,
		"agents:\n\ta: {}":                      `takes spaces`,
		"agents:\n  a:\u00a0{}":                 `:2: this line has a no-break space`,
		"agents:\n  a: {}":                      `:2: agents.a: needs model`,
		"models:\n  m: opnai/x":                 `:2: models.m: unknown provider "opnai": did you mean "openai"?`,
		agent + "    tools: [read_fil]":         `:4: agents.a.tools[0]: unknown tool "read_fil": did you mean "read_file"?`,
		agent + "    tools: read_file":          `:4: agents.a.tools: needs a list, not text, such as`,
		agent + "    model: openai/n":           `:4: mapping key "model" already defined`,
		agent + "    instructions: ${NOT_SET_}": `:4: agents.a.instructions: ${NOT_SET_} is not set`,
		agent + "    instructions: caf\xe9":     `:4: this is not UTF-8`,
		agent + "---\npolicy: []":               `:5: a second document`,
		agent + "policy: *rules":                `:4: *rules names no anchor`,

		agent + "schedules:\n  s: {cron: '0 25 * * *', run: a}":             `:5: schedules.s.cron: end of range (25)`,
		agent + "schedules:\n  s: {cron: '0 0 30 2 *', run: a}":             `:5: schedules.s.cron: no date fits it`,
		agent + "schedules:\n  s: {cron: 'TZ=UTC', run: a}":                 `:5: schedules.s.cron: write five fields`,
		agent + "schedules:\n  s: {cron: '@daily', run: b}":                 `:5: schedules.s.run: unknown agent or workflow "b"`,
		agent + "schedules:\n  s: {cron: '@daily', run: a, timezone: Mars}": `:5: schedules.s.timezone: unknown time zone`,
		agent + "webhooks:\n  h: {run: a, secret: short}":                   `:5: webhooks.h.secret: needs at least 16`,
		hook + "callback: x}":             `:5: webhooks.h: needs run or callback`,
		hook + "key: '{{ headers.id }}'}": `:5: webhooks.h.key: headers are not signed`,
		hook + "when: bdy.ok}":            "in `bdy.ok`",
		hook + "prompt: '{{ vars.x }}'}":  `:5: webhooks.h.prompt: it can use body, headers, input, but not vars`,
		"notify:\n- {on: [ended]}":        `:2: notify[0]: needs url or command`,
		"notify:\n- {url: chat.test/x}":   `:2: notify[0].url: needs an http`,
		agent + "workflows:\n  w: {steps: {x: {agent: a, prompt: '{{ steps.ci.address }}'}, ci: {callback: CI}}}": `:5: workflows.w.steps.x.prompt: only a step that ci needs`,

		"tools:\n  t: {command: [x], timeout: 5}":                     `:2: tools.t.timeout: "5" is not a length of time`,
		"tools:\n  t: {command: [x], effect: raed}":                   `:2: tools.t.effect: unknown value "raed": did you mean "read"?`,
		"policy:\n- {when: 'tool.name ==', then: deny}":               `:2: policy[0].when:`,
		"policy:\n- {when: 'tool.name == \"read_fil\"', then: deny}":  `did you mean "read_file"?`,
		agent + "    tools: [t]\ntools:\n  t: {command: [./gone.sh]}": `:6: tools.t: command:`,
	} {
		if _, err := load(t, yaml, ""); err == nil || !strings.Contains(err.Error(), Name+":") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", yaml, err, want)
		}
	}
}

func TestABrokenEnvFileIsNotQuoted(t *testing.T) {
	_, err := load(t, "agents: {}", "A=1\nB=\"hunter2\n")
	if err == nil || !strings.Contains(err.Error(), ".env:2:") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestFilesLoadHoweverTheyWereSaved(t *testing.T) {
	const yaml = "agents:\n  a:\n    model: openai/m\n    instructions: |\n      Grüße\n      ${GREETED_}\npolicy:\n- {when: true, then: deny}\n"
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			text, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			return text
		}
	}
	for name, save := range map[string]func(string) string{
		"BOM":      func(text string) string { return "\ufeff" + text },
		"CRLF":     strings.NewReplacer("\n", "\r\n").Replace,
		"case":     strings.NewReplacer("agents", "Agents", "deny", "DENY", "openai", "OpenAI").Replace,
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
	} {
		cfg, err := load(t, save(yaml), save("GREETED_=世界\n"))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := cfg.Origin.Expand(cfg.Agents[0].Instructions); got != "Grüße\n世界\n" {
			t.Errorf("%s: got %q", name, got)
		} else if controls, err := cfg.Origin.Controls(); err != nil || controls.Policy[0].Then != agentos.Deny {
			t.Errorf("%s: got %v and %v", name, controls, err)
		}
	}
}

func TestTheSchemaAndTheStructsHaveTheSameKeys(t *testing.T) {
	type object struct {
		Properties map[string]object `json:"properties"`
		Defs       map[string]object `json:"$defs"`
	}
	var root object
	if err := json.Unmarshal(Schema, &root); err != nil {
		t.Fatal(err)
	}
	for typ, o := range map[reflect.Type]object{
		reflect.TypeFor[document]():        root,
		reflect.TypeFor[modelSpec]():       root.Defs["model"],
		reflect.TypeFor[priceSpec]():       root.Defs["model"].Properties["price"],
		reflect.TypeFor[toolSpec]():        root.Defs["tool"],
		reflect.TypeFor[agentSpec]():       root.Defs["agent"],
		reflect.TypeFor[budgetSpec]():      root.Defs["agent"].Properties["budget"],
		reflect.TypeFor[agentos.Budgets](): root.Defs["budgets"],
		reflect.TypeFor[ruleSpec]():        root.Defs["rule"],
		reflect.TypeFor[scheduleSpec]():    root.Defs["schedule"],
		reflect.TypeFor[webhookSpec]():     root.Defs["webhook"],
		reflect.TypeFor[Target]():          root.Defs["target"],
	} {
		var keys []string
		for _, field := range reflect.VisibleFields(typ) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous && key != "-" {
				keys = append(keys, key)
			}
		}
		slices.Sort(keys)
		if want := slices.Sorted(maps.Keys(o.Properties)); !slices.Equal(keys, want) {
			t.Errorf("%s has %v, and the schema %v", typ, keys, want)
		}
	}
}

func TestAScheduleIsNewWhenAVariableChangesItsTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), Name)
	if err := os.WriteFile(path, []byte("workflows: {w: {steps: {ok: {sign_off: Go}}}}\nschedules: {s: {cron: '${WHEN}', run: w}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	id := func(cron string) string {
		t.Setenv("WHEN", cron)
		service, err := Loader{Home: t.TempDir()}.Service(path)
		if err != nil {
			t.Fatal(err)
		}
		return service.Triggers.Schedules[0].ID
	}
	if daily, again, hourly := id("@daily"), id("@daily"), id("@hourly"); daily != again || daily == hourly {
		t.Errorf("the ids are %s, %s and %s", daily, again, hourly)
	}
}

func TestNotesThatNoAgentCanRecallAreNamed(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{Name: "memory: {store: folder, at: .}\nagents: {a: {model: ollama/m}}", "note.md": "A note."} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var warnings []string
	_, err := Loader{Home: t.TempDir(), Warn: func(err error) { warnings = append(warnings, err.Error()) }}.Load(filepath.Join(dir, Name))
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "note.md") {
		t.Errorf("got %q and %v", warnings, err)
	}
}

func TestEachKindOfMemoryOpens(t *testing.T) {
	for store, at := range map[string]func(testing.TB) string{
		"memory": testing.TB.TempDir, "folder": testing.TB.TempDir, "redis": testenv.Valkey, "postgres": testenv.Postgres,
		"sqlite": func(t testing.TB) string { return filepath.Join(t.TempDir(), "m.db") },
	} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			cfg, err := load(t, fmt.Sprintf("memory: {store: %s, at: %q}", store, at(t)), "")
			if err != nil {
				t.Fatal(err)
			}
			s, err := cfg.Memory.Open(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			if driver := fmt.Sprintf("%T", s); !strings.HasPrefix(driver, "*"+store+".") {
				t.Errorf("it opened a %s", driver)
			}
		})
	}
}
