package improve

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/eval"
	"github.com/agentos/agentos/journal"
)

func TestTiersComeFromWhatDiffers(t *testing.T) {
	const old = `
models:
  own: {provider: p, temperature: 1}
  shared: {provider: p, temperature: 2}
  unused: {provider: p, temperature: 3}
tools: {t: {effects: {a: read, "*": critical}}, u: {command: [ours]}, v: {command: [mine]}}
agents:
  a: {model: [own, shared], instructions: &x one, retries: 1, budget: {usd: 1}, tools: [t], grants: []}
  b: {model: shared, constraints: [*x], retries: 2, tools: [u]}
confidence: {threshold: 0.5, voters: [v]}
policy: [{when: "args.usd < 5", then: allow}]
`
	for _, c := range []struct {
		from, to string
		want     Tier
	}{
		{"retries: 1", "retries:    1", ""},
		{"retries: 1", "retries: 3", Assembly},
		{"temperature: 1", "top_p: 1", Assembly},
		{"temperature: 1", "temperature: 1, base_url: u", Unclassified},
		{"temperature: 2", "temperature: 0", Unclassified},
		{"temperature: 3", "temperature: 0", Unclassified},
		{"retries: 2", "retries: 3", Unclassified},
		{"[own, shared]", "[shared, own]", Unclassified},
		{"< 5", "< 50", Policy},
		{"threshold: 0.5", "threshold: 0.1", Policy},
		{"usd: 1", "usd: 2", Policy},
		{"[v]", "[]", Unclassified},
		{"tools: [t]", "tools: [t, shell]", Tools},
		{"mine", "other", Tools},
		{"ours", "other", Unclassified},
		{"threshold: 0.5, voters: [v]", "voters: [v], threshold: 0.5", Unclassified},
		{", grants: []", "", Unclassified},
		{"&x one", "&x two", Unclassified},
		{"retries: 1", "retries: 3, constraints: [c]", Instructions},
		{"retries: 1", "retries: 1, constraints: ['${KEY}']", Unclassified},
	} {
		parts, err := settings("a", old, strings.Replace(old, c.from, c.to, 1))
		if got, _ := gates(parts); got != c.want || err != nil {
			t.Errorf("%s to %s: got %q from %v (%v), want %q", c.from, c.to, got, parts, err, c.want)
		}
	}
	for from, to := range map[string]string{`a: read, "*": critical`: `"*": critical, a: read`, "critical": "read", "[mine]": "[mine], effect: read"} {
		if _, err := settings("a", old, strings.Replace(old, from, to, 1)); err == nil || !strings.Contains(err.Error(), "change the effect") {
			t.Errorf("%s to %s: %v", from, to, err)
		}
	}
}

func TestOnlyANewCaseHasNoGate(t *testing.T) {
	file, link := journal.Version{Blob: "b"}, journal.Version{Blob: "b", Mode: journal.Link}
	for edit, want := range map[journal.Edit]Tier{
		{Path: "evals/a.yaml", New: file}:            Cases,
		{Path: "evals/a.yaml", Old: file}:            "",
		{Path: "evals/a.yaml", Old: file, New: file}: "",
		{Path: "evals/a.yaml", New: link}:            Unclassified,
		{Path: "evals/s/SKILL.md", New: file}:        Tools,
		{Path: "evals.sh", New: file}:                Unclassified,
	} {
		got, err := fileTier(edit)
		if _, g := gates([]Part{{Tier: got}}); got != want || (err != nil) != (want == "") || (g == Gates{}) != (want == Cases) {
			t.Errorf("%+v: got %q with %+v (%v), want %q", edit, got, g, err, want)
		}
	}
}

func TestWatchVerdicts(t *testing.T) {
	if p := chance(Tally{4, 1}, Tally{4, 3}); math.Abs(p-17.0/70) > 1e-12 { // the lady tasting tea
		t.Errorf("p = %v", p)
	}
	runs := func(pattern string, times int) (failed []bool) {
		for _, c := range pattern {
			failed = append(failed, c == 'x')
		}
		return slices.Repeat(failed, times)
	}
	for i, c := range []struct {
		before, after []bool
		want          Verdict
	}{
		{nil, runs("x", 80), TooFew},
		{runs(".", 80), runs("x", 4), TooFew},
		{runs(".", 5), runs("x", 5), Worse},
		{runs(".", 5), runs("xxxx.", 1), Holding},
		{runs("x...", 20), runs("x...", 10), Holding},
		{runs("x...", 20), runs("x...", 20), Kept},
		{runs("x...", 20), runs("x.", 40), Worse},
		{runs("x.", 40), runs(".", 80), Kept},
	} {
		if w := judge(c.before, c.after); w.Verdict != c.want {
			t.Errorf("%d: want %s, got %+v", i, c.want, w)
		}
	}
}

func TestTrainingHasNothingHeldOutAndNoTenant(t *testing.T) {
	const open, hidden = "Where is my refund?", "The refund never arrived"
	all := []eval.Case{{Input: hidden}, {Input: open}, {Input: open, Tenant: "acme"}, {Input: open, History: []eval.Said{{Text: hidden}}}}
	for i := range 10 {
		all = append(all, eval.Case{Input: strings.ToUpper(hidden) + strings.Repeat(" ", i)})
	}
	if training, heldOut := divide(all, ""); len(training) != 1 || len(heldOut) != 1 || training[0].Input != open {
		t.Errorf("it trains on %+v, and holds out %+v", training, heldOut)
	}
}
