package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/agentos/agentos/internal/expr"
	"github.com/agentos/agentos/journal"
)

// minHookSecret is the shortest secret that may face a network.
const minHookSecret = 16

type webhookSpec struct {
	Secret    string `json:"secret"`
	When      string `json:"when,omitzero"`
	Key       string `json:"key,omitzero"`
	Untrusted *bool  `json:"untrusted,omitzero"`
	Callback  string `json:"callback,omitzero"`
	Result    string `json:"result,omitzero"`
	Launch
}

// A Webhook starts Run for each signed delivery or, if that is empty, posts a callback's result.
// Its expressions take [Delivery] as their values.
type Webhook struct {
	Secret, Run, Tenant string
	Priority            journal.Priority
	Untrusted           bool
	When                *expr.Expr
	// Text is the prompt or the result.
	Text, Key, Address expr.Template
	Vars               map[string]expr.Template
}

type (
	// An Expr is a webhook's condition, compiled.
	Expr = expr.Expr
	// A Template is a webhook's text, with its expressions compiled.
	Template = expr.Template
)

// Delivery returns the values for a webhook's expressions.
func Delivery(body []byte, headers map[string]string) expr.Values {
	return expr.Values{"input": string(body), "body": expr.Decode(body), "headers": headers}
}

var hookName = regexp.MustCompile(`^[\w-]{1,64}$`)

func (b *builder) webhook(name string, spec webhookSpec) Webhook {
	check := func(path []string, err error, exprs ...*expr.Expr) {
		for i := 0; i < len(exprs) && err == nil; i++ {
			if err = exprs[i].Only("body", "headers", "input"); err == nil && (path[2] == "key" || path[2] == "callback") && exprs[i].Only("body", "input") != nil {
				err = errors.New("headers are not signed, so a replay could change them: use body")
			}
		}
		b.fail(path, err)
	}
	template := func(text string, key ...string) expr.Template {
		t, err := expr.Parse(text)
		check(append(at("webhooks", name), key...), err, t.Exprs...)
		return t
	}
	l, before := b.launch(spec.Launch, "webhooks", name), len(b.errs)
	h := Webhook{
		Secret: b.secret(spec.Secret, "webhooks", name, "secret"), Run: l.Run, Tenant: l.Tenant, Priority: l.Priority,
		Untrusted: spec.Untrusted == nil || *spec.Untrusted, Vars: map[string]expr.Template{},
	}
	switch {
	case len(h.Secret) < minHookSecret && len(b.errs) == before:
		b.fail(at("webhooks", name, "secret"), fmt.Errorf("needs at least %d characters", minHookSecret))
	case !hookName.MatchString(name):
		b.fail(at("webhooks", name), errors.New("its name goes in an address, so it is of letters, digits, _ and -"))
	case (l.Run == "") == (spec.Callback == ""):
		b.fail(at("webhooks", name), errors.New("needs run or callback, and not both"))
	case l.Run != "" && spec.Result != "", l.Run == "" && (l.Prompt+spec.Key != "" || l.Priority != "" || l.Vars != nil || spec.Untrusted != nil):
		b.fail(at("webhooks", name), errors.New("result goes with callback; prompt, vars, key, priority and untrusted go with run"))
	}
	if h.Text = template(cmp.Or(l.Prompt, "{{ input }}"), "prompt"); spec.Result != "" {
		h.Text = template(spec.Result, "result")
	}
	h.Key, h.Address = template(spec.Key, "key"), template(spec.Callback, "callback")
	for key, text := range sorted(l.Vars) {
		h.Vars[key] = template(text, "vars", key)
	}
	if spec.When != "" {
		var err error
		h.When, err = expr.Compile(spec.When)
		check(at("webhooks", name, "when"), err, h.When)
	}
	return h
}
