package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/journal"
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
	// When is a CEL condition: see docs/control.md.
	When string `json:"when"`
	Then Action `json:"then"`
	// On is "commit" for a rule about a run's finished work, and not about calls.
	On string `json:"on,omitzero"`
	// AfterUntrusted lets the rule allow a critical call, or a commit that would
	// otherwise ask, even once the task has read untrusted text.
	AfterUntrusted bool `json:"after_untrusted,omitzero"`
	// Role is who must answer if the rule asks, and Expires how long they have.
	Role    string        `json:"role,omitzero"`
	Expires time.Duration `json:"expires_ns,omitzero"`
}

const onCommit = "commit"

type compiledRule struct {
	Rule
	*Condition
}

func (r Rule) compile() (compiledRule, error) {
	condition, err := CompileCondition(r.When)
	return compiledRule{r, condition}, cmp.Or(r.Check(), err)
}

// Check reports what is wrong with a rule, apart from its condition.
func (r Rule) Check() error {
	switch {
	case r.Then != Allow && r.Then != Ask && r.Then != Deny:
		return fmt.Errorf("%q is not allow, ask or deny", r.Then)
	case r.On != "" && r.On != "call" && r.On != onCommit:
		return fmt.Errorf("a rule is on call or on commit, not on %q", r.On)
	case r.Then == Deny && (r.Role != "" || r.Expires != 0):
		return errors.New("a rule that denies asks nobody, so it takes no role and no expires")
	}
	return nil
}

// A Call is what a policy decides on. A commit has no Tool, and its Paths are the files that it changes.
type Call struct {
	Agent    string            `json:"agent"`
	Workflow string            `json:"workflow,omitzero"`
	Caller   string            `json:"caller,omitzero"`
	Tenant   string            `json:"tenant"`
	Vars     map[string]string `json:"vars,omitempty"`
	Tool     string            `json:"tool,omitzero"`
	Effect   tool.Effect       `json:"effect,omitzero"`
	Args     jsontext.Value    `json:"args,omitzero"`
	Resource string            `json:"resource,omitzero"`
	Paths    []string          `json:"paths,omitempty"`
	Routine  bool              `json:"routine,omitzero"`
	// Bound names the arguments that the tool fixes.
	Bound []string    `json:"-"`
	Shell *tool.Shell `json:"-"`
	// Confidence is nil while it is unknown.
	Confidence *float64 `json:"confidence"`
	// Untrusted is set once the task has read other people's text.
	Untrusted bool `json:"untrusted"`
	// FollowUp is set if the run goes on from an earlier one, whose calls Total leaves out.
	FollowUp bool `json:"follow_up,omitzero"`
	// Total sums a field over the run's earlier calls of a tool, or counts them for "".
	Total func(tool, field string) float64 `json:"-"`
	// Began holds the rights with which the agent's task, and then its workflow's, began.
	Began [2]journal.Rights `json:"-"`
}

// A Decision is an action and the reason for it.
type Decision struct {
	Action Action `json:"action"`
	Reason string `json:"reason"`
	journal.Ruling
	Role    string        `json:"role,omitzero"`
	Expires time.Duration `json:"expires_ns,omitzero"`
	// Results holds lists of fields. The task gets only those of the result that are in all.
	Results [][]string `json:"results,omitempty"`
	// Tallied is set if it rests on the run's earlier calls.
	Tallied bool `json:"-"`
}

// Decide denies a call that no grant covers. Otherwise it applies the first rule that
// matches, or else the default. A rule that cannot be evaluated asks a person.
func (s *Snapshot) Decide(call Call) Decision {
	vars := &variables{Call: call, core: s.Core}
	results, refusal := s.granted(vars)
	d := Decision{Action: Deny, Reason: refusal}
	if refusal == "" {
		d = s.decide(vars)
	}
	d.Policy, d.Results, d.Tallied = s.Blob.Hash, results, vars.tallied
	return d
}

func (s *Snapshot) decide(v *variables) Decision {
	for i := range s.rules {
		rule := &s.rules[i]
		matches, err := rule.applies(v)
		if !matches && err == nil {
			continue
		}
		d := Decision{Action: rule.Then, Reason: fmt.Sprint("policy rule ", i+1), Ruling: journal.Ruling{Rule: i + 1}, Role: rule.Role, Expires: rule.Expires}
		switch {
		case err != nil:
			d.Action, d.Reason = Ask, d.Reason+" cannot be evaluated: "+err.Error()
		case rule.AfterUntrusted || !s.wary(v, &d):
			return d
		}
		if d.Role == "" { // a question that the rule did not mean to ask goes to whoever the later rules would ask
			d.Role, d.Expires = s.nextRole(v, i+1)
		}
		return d
	}
	d := s.usual(v)
	s.wary(v, &d)
	return d
}

func (r *compiledRule) applies(v *variables) (bool, error) {
	if (r.On == onCommit) != (v.Tool == "") {
		return false, nil
	}
	return r.matches(v)
}

func (s *Snapshot) nextRole(v *variables, from int) (string, time.Duration) {
	for _, rule := range s.rules[from:] {
		if matches, err := rule.applies(v); rule.Then == Ask && (matches || err != nil) {
			return rule.Role, rule.Expires
		}
	}
	return "", 0
}

// usual is the decision where no rule matches.
func (s *Snapshot) usual(v *variables) Decision {
	switch {
	case v.Tool == "":
		return s.usualCommit(v)
	case v.Shell != nil:
		var args struct {
			Command string `json:"command"`
		}
		if err := json.Unmarshal(v.Args, &args); err != nil {
			return Decision{Action: Ask, Reason: "its command cannot be read"}
		}
		if reason := Unlisted(args.Command, v.Shell.Allow); reason != "" {
			return Decision{Action: Ask, Reason: reason}
		}
		return Decision{Action: Allow, Reason: "the allow-list"}
	case v.Routine:
		return Decision{Action: Allow, Reason: "routine"}
	case v.Effect == tool.Critical:
		return Decision{Action: Ask, Reason: string(v.Effect)}
	}
	return Decision{Action: Allow, Reason: string(v.Effect)}
}

func (s *Snapshot) usualCommit(v *variables) Decision {
	switch threshold := s.Confidence.Threshold; {
	case v.inCore() != "":
		return Decision{Action: Ask, Reason: v.inCore() + " is in a core module"}
	case threshold > 0 && v.Confidence == nil && len(v.Paths) > 0:
		return Decision{Action: Ask, Reason: fmt.Sprintf("its confidence is unknown, and %.2f is needed", threshold)}
	case v.Confidence != nil && *v.Confidence < threshold:
		return Decision{Action: Ask, Reason: fmt.Sprintf("its confidence is %.2f, and %.2f is needed", *v.Confidence, threshold)}
	}
	return Decision{Action: Allow, Reason: "nothing holds it back"}
}

// wary turns leave for what matters into a question, if untrusted text may be behind it.
func (s *Snapshot) wary(v *variables, d *Decision) bool {
	if d.Action != Allow || !v.Untrusted || v.Routine || v.Effect != tool.Critical && (v.Tool != "" || s.usualCommit(v).Action == Allow) {
		return false
	}
	d.Action, d.Reason = Ask, d.Reason+" would allow it, but the task has read untrusted text"
	return true
}

// Judges reports whether anything could hold a commit back.
func (s *Snapshot) Judges() bool {
	return len(s.Core) > 0 || s.Confidence.Threshold > 0 || len(s.Confidence.Voters) > 0 ||
		slices.ContainsFunc(s.Policy, func(r Rule) bool { return r.On == onCommit })
}

// A Trial is what one rule makes of a call.
type Trial struct {
	Rule
	Number  int    `json:"number"`
	Matches bool   `json:"matches"`
	Error   string `json:"error,omitzero"`
}

// Explain tries each rule that [Snapshot.Decide] would, up to the one that decides.
func (s *Snapshot) Explain(call Call) (trials []Trial) {
	v := &variables{Call: call, core: s.Core}
	if _, refusal := s.granted(v); refusal != "" {
		return nil
	}
	for i, rule := range s.rules {
		matches, err := rule.applies(v)
		if trials = append(trials, Trial{Rule: rule.Rule, Number: i + 1, Matches: matches}); err != nil {
			trials[i].Error = err.Error()
		}
		if matches || err != nil {
			break
		}
	}
	return trials
}
