// Package control holds the rules that govern agents from outside them.
// They reach the gates as immutable snapshots, so a decision is a function call.
package control

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/tool"
)

// An Action is what the policy says about a call.
type Action string

// The three actions.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// A Rule gives the action for the calls that its condition matches.
type Rule struct {
	// When is a CEL condition over tool.name, tool.effect, args, agent, tenant and vars.
	When string `json:"when"`
	Then Action `json:"then"`
	// AfterUntrusted lets the rule allow a critical call even once the task has
	// read untrusted text. Otherwise it then asks.
	AfterUntrusted bool `json:"after_untrusted,omitzero"`
}

// A Policy is a compiled list of rules. The nil Policy has none.
type Policy struct {
	rules []compiledRule
}

type compiledRule struct {
	Rule
	*Condition
}

// Compile returns the policy in which the first matching rule wins.
func Compile(rules []Rule) (*Policy, error) {
	p := new(Policy)
	for i, rule := range rules {
		if rule.Then != Allow && rule.Then != Ask && rule.Then != Deny {
			return nil, fmt.Errorf("policy rule %d: %q is not allow, ask or deny", i+1, rule.Then)
		}
		condition, err := CompileCondition(rule.When)
		if err != nil {
			return nil, fmt.Errorf("policy rule %d: %w", i+1, err)
		}
		p.rules = append(p.rules, compiledRule{rule, condition})
	}
	return p, nil
}

// A Call is what a policy decides on.
type Call struct {
	Agent, Tenant string
	Vars          map[string]string
	Tool          string
	Effect        tool.Effect
	Args          jsontext.Value
	Shell         *tool.Shell
	// Untrusted is set once the task has read other people's text.
	Untrusted bool
}

// A Decision is an action and the reason for it.
type Decision struct {
	Action Action
	Reason string
}

// Decide applies the first rule that matches, or else the effect's default.
// A rule that cannot be evaluated asks a person.
func (p *Policy) Decide(call Call) Decision {
	if p != nil && len(p.rules) > 0 {
		vars := &variables{Call: call}
		for i, rule := range p.rules {
			matches, err := rule.matches(vars)
			if err != nil {
				return Decision{Ask, fmt.Sprintf("policy rule %d cannot be evaluated: %v", i+1, err)}
			}
			if matches {
				return call.wary(Decision{rule.Then, fmt.Sprintf("policy rule %d", i+1)}, rule.AfterUntrusted)
			}
		}
	}
	if call.Shell != nil {
		var args struct {
			Command string `json:"command"`
		}
		if err := json.Unmarshal(call.Args, &args); err != nil {
			return Decision{Ask, "its command cannot be read"}
		}
		if reason := Unlisted(args.Command, call.Shell.Allow); reason != "" {
			return Decision{Ask, reason}
		}
		return call.wary(Decision{Allow, "the allow-list"}, false)
	}
	if call.Effect == tool.Critical {
		return Decision{Ask, string(call.Effect)}
	}
	return Decision{Allow, string(call.Effect)}
}

// wary turns leave for a critical call into a question, if untrusted text may be behind it.
func (c Call) wary(d Decision, regardless bool) Decision {
	if d.Action == Allow && c.Effect == tool.Critical && c.Untrusted && !regardless {
		return Decision{Ask, d.Reason + " would allow it, but the task has read untrusted text"}
	}
	return d
}
