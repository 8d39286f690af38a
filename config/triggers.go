package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/robfig/cron/v3"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/internal/weburl"
	"github.com/agentos/agentos/internal/yamlfile"
	"github.com/agentos/agentos/journal"
)

type triggersSpec struct {
	Schedules map[string]scheduleSpec `json:"schedules,omitempty"`
	Webhooks  map[string]webhookSpec  `json:"webhooks,omitempty"`
	Notify    []Target                `json:"notify,omitempty"`
}

// Triggers are what starts a config's runs from outside, and who hears of them.
type Triggers struct {
	// Origin is the file's path, and URL its server.url.
	Origin, URL string
	Retention   time.Duration
	Schedules   []Schedule
	Webhooks    map[string]Webhook
	Notify      []Target
}

// A Launch is the run that a trigger starts.
type Launch struct {
	Run      string            `json:"run,omitzero"`
	Prompt   string            `json:"prompt,omitzero"`
	Vars     map[string]string `json:"vars,omitempty"`
	Tenant   string            `json:"tenant,omitzero"`
	Priority journal.Priority  `json:"priority,omitzero"`
}

type scheduleSpec struct {
	Cron     string `json:"cron"`
	Timezone string `json:"timezone,omitzero"`
	Launch
}

// A Schedule starts a run at times that Cron gives as the clocks of Zone show them.
type Schedule struct {
	// ID changes with any edit to it.
	Name, ID string
	Cron     cron.Schedule
	Zone     *time.Location
	Launch
}

// A Target hears of runs at its URL, or else through its command.
type Target struct {
	On      []string `json:"on,omitempty"`
	URL     string   `json:"url,omitzero"`
	Command []string `json:"command,omitempty"`
	// ID stays the same when only the value of a variable changes.
	ID string `json:"-"`
}

// The things that a [Target] can be on.
const (
	Waiting = "waiting"
	Ended   = "ended"
)

func fingerprint[T any](v T) string {
	data, _ := json.Marshal(v, json.Deterministic(true)) // it was read from JSON
	return journal.NewBlob(data).Hash
}

func (b *builder) triggers() Triggers {
	t := b.notifying()
	t.Retention, t.Webhooks = time.Duration(b.Retention), map[string]Webhook{}
	for name, spec := range sorted(b.Schedules) {
		// A time that a variable has changed must not wait for the one that it replaces.
		spec.Cron, spec.Timezone = b.text(spec.Cron, "schedules", name, "cron"), b.text(spec.Timezone, "schedules", name, "timezone")
		s := Schedule{Name: name, ID: name + "/" + fingerprint(spec), Launch: b.launch(spec.Launch, "schedules", name)}
		var err error
		s.Cron, err = parseCron(spec.Cron)
		b.fail(at("schedules", name, "cron"), err)
		s.Zone, err = parseZone(spec.Timezone)
		b.fail(at("schedules", name, "timezone"), err)
		t.Schedules = append(t.Schedules, s)
	}
	for name, spec := range sorted(b.Webhooks) {
		t.Webhooks[name] = b.webhook(name, spec)
	}
	return t
}

func (b *builder) launch(l Launch, kind, name string) Launch {
	if l.Run != "" || kind == "schedules" {
		names := slices.AppendSeq(slices.Collect(maps.Keys(b.Agents)), maps.Keys(b.Workflows))
		b.fail(at(kind, name, "run"), known("agent or workflow", l.Run, names))
	}
	l.Prompt, l.Tenant, l.Vars = b.text(l.Prompt, kind, name, "prompt"), b.text(l.Tenant, kind, name, "tenant"), maps.Clone(l.Vars)
	for key, value := range sorted(l.Vars) {
		l.Vars[key] = b.text(value, kind, name, "vars", key)
	}
	return l
}

// notifying returns the triggers' targets, less those that have a mistake.
func (b *builder) notifying() Triggers {
	t := Triggers{Origin: b.path, URL: b.text(b.Server.URL, "server", "url")}
	for i, spec := range b.Notify {
		path, before := at("notify", strconv.Itoa(i)), len(b.errs)
		target := Target{On: spec.On, URL: b.secret(spec.URL, append(path, "url")...), Command: b.words(spec.Command, append(path, "command")...)}
		if target.On == nil {
			target.On = []string{Waiting, Ended}
		}
		switch {
		case len(b.errs) > before:
		case (spec.URL == "") == (spec.Command == nil):
			b.fail(path, errors.New("needs url or command, and not both"))
		case spec.Command != nil:
			b.fail(append(path, "command"), process.Check(process.Command{Args: target.Command, Dir: b.dir()}))
		case weburl.Parse(target.URL) == nil:
			b.fail(append(path, "url"), errors.New("needs an http or https address"))
		}
		spec.URL = cmp.Or(b.vars.lifted[fmt.Sprintf("notify.%d.url", i)], spec.URL)
		target.ID = fingerprint(spec)
		if len(b.errs) == before && !slices.ContainsFunc(t.Notify, func(other Target) bool { return other.ID == target.ID }) {
			t.Notify = append(t.Notify, target)
		}
	}
	return t
}

// Notifying returns the targets of the file that an [agentos.Agent.Source] came from, as that is now.
// It returns nothing for a file that cannot be read, or for a built-in agent that takes nothing from it.
func (l Loader) Notifying(data []byte) (Triggers, error) {
	var s source
	if json.Unmarshal(data, &s) != nil || s.Alone {
		return Triggers{}, nil
	}
	if text, _ := yamlfile.ReadText(s.File); strings.Contains(strings.ToLower(text), "notify") { // or a long file would be parsed again for nothing
		if f, err := read(s.File); err == nil && f.Notify != nil {
			b := l.builder(f)
			return b.notifying(), b.err()
		}
	}
	return Triggers{}, nil
}
