package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agentos/agentos/internal/yamlfile"
)

var (
	// reference matches ${NAME} and ${NAME:-default}, and the same after a $ that escapes it.
	reference = regexp.MustCompile(`\$?\$\{([A-Za-z_][\w.-]*)(:-[^}]*)?\}`)
	// onlyReference matches a value that holds nothing of its own.
	onlyReference = regexp.MustCompile(`^(\$\{\w+\})?$`)
	notInName     = regexp.MustCompile(`[^\w.-]`)
	secretName    = regexp.MustCompile(`(?i)(^|[_-]|API)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|CREDENTIALS?|AUTHORIZATION|COOKIE)$`)
)

// A value shorter than these is not masked, or it would blank out ordinary words.
const (
	minSecret      = 8
	minNamedSecret = 4 // given to a tool under a name that says it is a secret
)

// variables are what ${NAME} can read.
type variables struct {
	values map[string]string // the environment, over .env
	lifted map[string]string // see liftSecrets; unexpanded
}

func readVariables(dir string) (variables, error) {
	path := filepath.Join(dir, ".env")
	// Python's virtual environments are often a folder of this name.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return environment(nil), nil
	}
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return variables{}, err
	}
	values, err := parseDotenv(text)
	if err != nil {
		return variables{}, fmt.Errorf("%s:%w", path, err)
	}
	return environment(values), nil
}

// environment returns the process's variables, over those of a file.
func environment(file map[string]string) variables {
	v := variables{values: map[string]string{}, lifted: map[string]string{}}
	maps.Copy(v.values, file)
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if _, inFile := file[name]; value != "" || !inFile {
			v.values[name] = value
		}
	}
	return v
}

// first returns the first of some variables that is not empty.
func (v variables) first(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(v.values[name]); value != "" {
			return value
		}
	}
	return ""
}

// expand replaces the references in text, and tells used of each variable's value.
func (v variables) expand(text string, used func(value string)) (string, error) {
	var errs []error
	text = reference.ReplaceAllStringFunc(text, func(ref string) string {
		match := reference.FindStringSubmatch(ref)
		name, fallback := match[1], match[2]
		value, set := v.values[name]
		lifted, isLifted := v.lifted[name]
		switch {
		case strings.HasPrefix(ref, "$$"):
			return ref[1:]
		case name == "AGENTOS_TASK" || name == "AGENTOS_TENANT" || name == "AGENTOS_IDEMPOTENCY_KEY" || name == "AGENTOS_IDENTITY":
			return ref // each call has its own, for its shell to expand
		case isLifted:
			value, err := variables{values: v.values}.expand(lifted, used)
			errs = append(errs, err)
			return value
		case value == "" && fallback != "":
			return fallback[2:]
		case !set && (strings.HasPrefix(name, "models.") || strings.HasPrefix(name, "tools.") || strings.HasPrefix(name, "agents.")):
			errs = append(errs, errors.New("its value was written in the config, and is kept nowhere else: put it back there"))
		case !set:
			errs = append(errs, fmt.Errorf("%s is not set: export it, or put it in the .env beside the config (to leave it for a shell, write $%s)", ref, ref))
		}
		used(value)
		return value
	})
	return text, errors.Join(errs...)
}

// secrets returns the values of all variables whose names say that they are secret.
func (v variables) secrets() (found []string) {
	for name, value := range v.values {
		if len(value) >= minSecret && isSecret(name, value) {
			found = append(found, value)
		}
	}
	return found
}

// liftSecrets moves what may be a secret written in the file itself out of the
// document, and leaves a reference to it. So a task's source holds none, and
// takes them from the file as it is when the task goes on.
func (f *file) liftSecrets() {
	lift := func(value string, path ...string) string {
		name := notInName.ReplaceAllString(strings.Join(path, "."), "_")
		for _, taken := f.vars.lifted[name]; taken; _, taken = f.vars.lifted[name] {
			name += "_"
		}
		if f.vars.lifted[name] = value; onlyReference.MatchString(value) {
			return value
		}
		return "${" + name + "}"
	}
	for name, m := range sorted(f.Models) {
		m.APIKey = lift(m.APIKey, "models", name, "api_key")
		if strings.ContainsAny(m.BaseURL, "@?") {
			m.BaseURL = lift(m.BaseURL, "models", name, "base_url")
		}
		f.Models[name] = m
	}
	liftAll := func(values map[string]string, path ...string) {
		for key, value := range sorted(values) {
			if isSecret(key, value) {
				values[key] = lift(value, append(slices.Clip(path), key)...)
			}
		}
	}
	if strings.ContainsAny(f.Memory.At, "@?=") {
		f.Memory.At = lift(f.Memory.At, "memory", "at")
	}
	if o := f.Server.OIDC; o != nil {
		o.ClientSecret = lift(o.ClientSecret, "server", "oidc", "client_secret")
	}
	for name, h := range sorted(f.Webhooks) {
		h.Secret = lift(h.Secret, "webhooks", name, "secret")
		f.Webhooks[name] = h
	}
	for i, t := range f.Notify {
		f.Notify[i].URL = lift(t.URL, "notify", strconv.Itoa(i), "url")
	}
	liftAll(f.Stage.Env, "stage", "env")
	for name, a := range sorted(f.Agents) {
		if liftAll(cmp.Or(a.ACP, &programSpec{}).Env, "agents", name, "acp", "env"); a.A2A != nil {
			liftAll(a.A2A.Headers, "agents", name, "a2a", "headers")
			if strings.ContainsAny(a.A2A.URL, "@?") {
				a.A2A.URL = lift(a.A2A.URL, "agents", name, "a2a", "url")
			}
		}
	}
	for name, t := range sorted(f.Tools) {
		if liftAll(t.Env, "tools", name, "env"); t.MCP != nil {
			liftAll(t.MCP.Env, "tools", name, "mcp", "env")
			liftAll(t.MCP.Headers, "tools", name, "mcp", "headers")
			t.MCP.ClientSecret = lift(t.MCP.ClientSecret, "tools", name, "mcp", "client_secret")
			if strings.ContainsAny(t.MCP.URL, "@?") {
				t.MCP.URL = lift(t.MCP.URL, "tools", name, "mcp", "url")
			}
		}
	}
}

// isSecret reports whether a tool's variable is a secret, by its name or as an address with a password.
func isSecret(name, value string) bool {
	return secretName.MatchString(name) || strings.Contains(value, "://") && strings.Contains(value, "@")
}
