package control

import (
	"slices"
	"strings"
	"testing"

	"github.com/agentos/agentos/tool"
)

func TestDecide(t *testing.T) {
	policy, err := Compile([]Rule{
		{When: `tool.name == "refund" && args.usd < 50`, Then: Allow},
		{When: `tool.name == "drop" && args.id == 9007199254740993`, Then: Deny},
		{When: `tool.name == "look" && tenant == "acme" && agent == "a" && vars.env == "prod"`, Then: Ask},
		{When: `tool.name == "odd" && args.flag`, Then: Allow},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		tool   string
		effect tool.Effect
		args   string
		action Action
		reason string
	}{
		{"refund", tool.Critical, `{"usd":49.5}`, Allow, "policy rule 1"},
		{"refund", tool.Critical, `{"usd":50}`, Ask, "critical"},
		{"refund", tool.Idempotent, `{"usd":50}`, Allow, "idempotent"},
		{"refund", tool.Read, `{}`, Ask, "policy rule 1 cannot be evaluated: no such key: usd"},
		{"refund", tool.Read, `{"usd":"1"}`, Ask, "policy rule 1 cannot be evaluated"},
		{"refund", tool.Read, `{"usd":-1e999}`, Ask, "policy rule 1 cannot be evaluated"},
		{"drop", tool.Read, `{"id":9007199254740993}`, Deny, "policy rule 2"},
		{"drop", tool.Read, `{"id":9007199254740995}`, Allow, "read"},
		{"look", tool.Read, `{}`, Ask, "policy rule 3"},
		{"odd", tool.Read, `{"flag":"yes"}`, Ask, "policy rule 4 cannot be evaluated"},
	} {
		d := policy.Decide(Call{Agent: "a", Tenant: "acme", Vars: map[string]string{"env": "prod"}, Tool: c.tool, Effect: c.effect, Args: []byte(c.args)})
		if d.Action != c.action || !strings.HasPrefix(d.Reason, c.reason) {
			t.Errorf("%s %s: got %v, want %s (%s)", c.tool, c.args, d, c.action, c.reason)
		}
	}
}

func TestCompileRefusesRulesThatCouldNeverWork(t *testing.T) {
	for rule, want := range map[Rule]string{
		{When: `tool.nmae == "x"`, Then: Deny}: "undeclared reference",
		{When: `tool.name = "x"`, Then: Deny}:  "Syntax error",
		{When: `tool.name`, Then: Deny}:        "not true or false",
		{When: `true`, Then: "permit"}:         "not allow, ask or deny",
	} {
		if _, err := Compile([]Rule{rule}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", rule, err, want)
		}
	}
}

func TestLiterals(t *testing.T) {
	c, err := CompileCondition(`(tool.name == "a" || "b" != tool.name || tool.name in ["c", agent]) && agent == "d"`)
	if err != nil {
		t.Fatal(err)
	}
	if got := c.Literals("tool.name"); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %v", got)
	}
}
