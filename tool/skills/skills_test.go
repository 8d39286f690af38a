package skills

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentos/agentos/tool"
)

// tree makes the files, and returns a function that gives their paths. A text
// that starts with "-> " makes a link.
func tree(t *testing.T, files map[string]string) func(string) string {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for name, text := range files {
		create := func() error { return os.WriteFile(at(name), []byte(text), 0o644) }
		if to, link := strings.CutPrefix(text, "-> "); link {
			create = func() error { return os.Symlink(to, at(name)) }
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(at(name)), 0o755), create()); err != nil {
			t.Fatal(err)
		}
	}
	return at
}

func skill(description string) string { return "---\ndescription: " + description + "\n---\nBody\n" }

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"---\nname: n # note\ndescription: d\nmetadata:\n  name: x\n---\nBody":    "n|d|Body",
		"\uFEFF\r\n--- \r\nName:n\r\nDESCRIPTION : d\r\n---\r\nA\r\n---\r\nB\r\n": "n|d|A\n---\nB",
		"---\n  name: 007\n  description: d\n  hint: [a] [b]\n---":                "007|d|",
		skill("Use when: C# or #tags"):                                            "pdf|Use when: C# or #tags|Body",
		skill(">-\n  one\n\ttwo: 2\n# note\nlicense: x"):                          "pdf|one two: 2|Body",
		skill("one\ntwo"):                      "pdf|one two|Body",
		skill(`"a \"b\"\nc"`):                  `pdf|a "b" c|Body`,
		skill(`'it''s'`):                       "pdf|it's|Body",
		skill(`'it's'`):                        "pdf|it's|Body",
		skill(`"a" or b`):                      `pdf|"a" or b|Body`,
		"":                                     "Skill.md:1: there is no front matter",
		"\n---\nname: n":                       "Skill.md:2: the front matter that begins here never ends",
		"---\nname: n\ndescription:\n---":      "Skill.md:3: the skill needs a description",
		"---\nname: n\ndescription: \xe9\n---": "Skill.md:3: this is not UTF-8",
	} {
		found, errs := Find(tree(t, map[string]string{"pdf/Skill.md": text})("pdf"))
		got := fmt.Sprint(errs)
		for _, s := range found {
			got = s.Name + "|" + s.Description + "|" + s.Body
		}
		if len(found)+len(errs) != 1 || got != want && (errs == nil || !strings.Contains(got, want)) {
			t.Errorf("%q\n got %q\nwant %q", text, got, want)
		}
	}
}

func TestFind(t *testing.T) {
	for _, marker := range []string{"repo/.git", "repo/no-git"} {
		at := tree(t, map[string]string{
			marker: "", "repo/.env": skill("secret"), "repo/lib/SKILL.md": skill("linked"), "repo/.claude/skills": "-> ../../away",
			"repo/.agents/skills/a/SKILL.md": skill("first"), "repo/.agents/skills/b": "-> ../../lib", "repo/.agents/skills/README.md": "",
			"repo/.agents/skills/broken/SKILL.md": "", "repo/.agents/skills/env/SKILL.md": "-> ../../../.env", "repo/.agents/skills/out": "-> ../../../away/x",
			"repo/.agents/skills/manual/SKILL.md": skill("d\ndisable-model-invocation: True"),
			"home/A/SKILL.md":                     skill("second"), "home/c/SKILL.md": skill("own"), "away/x/SKILL.md": skill("outside"), "away/.git": "",
		})
		if marker != "repo/.git" {
			os.Remove(at("away/.git"))
		}
		found, errs := Find(at("repo/.agents/skills"), at("repo/.claude/skills"), at("none"), at("home"))
		if _, got, _ := strings.Cut(Catalogue(found), "\n"); got != "- a: first\n- b: linked\n- c: own\n" || len(errs) != 4 {
			t.Errorf("with %s: got %q, %v", marker, got, errs)
		}
	}
}

func TestTheCatalogueIsBounded(t *testing.T) {
	for count, want := range map[int]string{0: "", 100: "- s99: é", 1000: "more skills are not listed"} {
		var all []Skill
		for i := range count {
			all = append(all, Skill{Name: fmt.Sprint("s", i), Description: strings.Repeat("é", 2000)})
		}
		if got := Catalogue(all); len(got) > maxCatalogue || !strings.Contains(got, want) || count == 0 && got != "" {
			t.Errorf("%d skills: %d bytes, %.200q", count, len(got), got)
		}
	}
}

func TestLoadSkill(t *testing.T) {
	found, _ := Find(tree(t, map[string]string{
		"pdf/SKILL.md": skill("d"), "pdf/ref/a.md": "\uFEFFa\r\n", "pdf/b.pdf": "%PDF-\x00", "pdf/.env": "-> keys", "pdf/keys": "k",
		"pdf/.git/config": "c", "pdf/out": "-> ../other", "other": "o",
	})("pdf"))
	for in, want := range map[args]string{
		{"PDF", ""}:         "Body\n\n[This skill's files, which load_skill reads if you give one as file:]\nb.pdf\nref/a.md<nil>",
		{"pdf", "ref/a.md"}: "a\n<nil>", {"pdf", "b.pdf"}: "application/pdf", {"pdff", ""}: `did you mean "pdf"`, {"pdf", "none"}: "no such file",
		{"pdf", "../other"}: "outside", {"pdf", "out"}: "leads out", {"pdf", ".env"}: "off limits", {"pdf", "keys"}: "off limits", {"pdf", ".git/config"}: "off limits",
	} {
		result, err := Tool(found).Run(t.Context(), tool.Call{Args: fmt.Appendf(nil, `{"name":%q,"file":%q}`, in.Name, in.File)})
		if got := fmt.Sprintf("%v%s%v", result.Files, result.Text, err); !strings.Contains(got, want) {
			t.Errorf("%v: got %q, want %q", in, got, want)
		}
	}
}

func TestInstructions(t *testing.T) {
	at := tree(t, map[string]string{
		"AGENTS.md": "above", "r/.git": "", "r/.env": "secret", "r/AGENTS.md": "-> CLAUDE.md", "r/CLAUDE.md": "root", "r/a/agents.md": "\uFEFFnear\r\n",
		"r/a/b/AGENTS.md": "below", "r/out/AGENTS.md": "-> ../../AGENTS.md", "r/env/AGENTS.md": "-> ../.env",
		"r/big/AGENTS.md": strings.Repeat("x", maxInstructions), "plain/file": "",
	})
	for dir, want := range map[string]struct{ text, err string }{
		"r/a":   {"From ../AGENTS.md:\n\nroot\n\nFrom agents.md:\n\nnear", "<nil>"},
		"r/out": {"From ../AGENTS.md:\n\nroot", "leads out"},
		"r/env": {"From ../AGENTS.md:\n\nroot", "off limits"},
		"r/big": {"From ../AGENTS.md:\n\n\n[The rest of this file is left out.]\n\nFrom AGENTS.md:\n\n" + strings.Repeat("x", maxInstructions), "<nil>"},
		"plain": {"", "<nil>"},
	} {
		text, err := Instructions(at(dir))
		if _, got, _ := strings.Cut(text, "work in.\n\n"); got != want.text || !strings.Contains(fmt.Sprint(err), want.err) {
			t.Errorf("%s: got %.300q, %v", dir, text, err)
		}
	}
}
