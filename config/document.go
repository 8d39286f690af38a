package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// A document is agentos.yaml as it is written, with ${NAME} unexpanded.
// agentos.schema.json describes its fields. Tasks keep a part of it as their
// source, so a change here must still read what earlier versions stored.
type document struct {
	Models    map[string]modelSpec    `json:"models,omitempty"`
	Tools     map[string]toolSpec     `json:"tools,omitempty"`
	Agents    map[string]agentSpec    `json:"agents,omitempty"`
	Workflows map[string]workflowSpec `json:"workflows,omitempty"`
	Limits    limitsSpec              `json:"limits,omitzero"`
	Memory    memorySpec              `json:"memory,omitzero"`
	Stage     stageSpec               `json:"stage,omitzero"`
	Server    Server                  `json:"server,omitzero"`
	controlsSpec
	triggersSpec
}

type limitsSpec struct {
	Running int `json:"running,omitzero"`
	Queued  int `json:"queued,omitzero"`
}

type modelSpec struct {
	Provider        string       `json:"provider"`
	Model           string       `json:"model"`
	BaseURL         string       `json:"base_url,omitzero"`
	APIKey          string       `json:"api_key,omitzero"`
	ContextWindow   int          `json:"context_window,omitzero"`
	MaxOutputTokens int          `json:"max_output_tokens,omitzero"`
	Price           *priceSpec   `json:"price,omitzero"`
	Concurrency     int          `json:"concurrency,omitzero"`
	Rate            rate         `json:"rate,omitzero"`
	Temperature     *float64     `json:"temperature,omitzero"`
	TopP            *float64     `json:"top_p,omitzero"`
	Seed            *int64       `json:"seed,omitzero"`
	Reasoning       model.Effort `json:"reasoning,omitzero"`
	Region          string       `json:"region,omitzero"`
	Project         string       `json:"project,omitzero"`
}

// UnmarshalJSON also accepts the short form.
func (m *modelSpec) UnmarshalJSON(data []byte) (err error) {
	var short string
	if json.Unmarshal(data, &short) == nil {
		*m, err = shortModel(short)
		return err
	}
	type fields modelSpec
	return json.Unmarshal(data, (*fields)(m), json.RejectUnknownMembers(true))
}

type priceSpec struct {
	Input       float64  `json:"input"`
	CachedInput *float64 `json:"cached_input,omitzero"`
	CacheWrite  *float64 `json:"cache_write,omitzero"`
	Output      float64  `json:"output"`
}

type toolSpec struct {
	Description string                    `json:"description,omitzero"`
	Command     []string                  `json:"command,omitempty"`
	Input       jsontext.Value            `json:"input,omitzero"`
	Effect      tool.Effect               `json:"effect,omitzero"`
	Probe       []string                  `json:"probe,omitempty"`
	Timeout     duration                  `json:"timeout,omitzero"`
	Rate        rate                      `json:"rate,omitzero"`
	Serial      bool                      `json:"serial,omitzero"`
	Env         map[string]string         `json:"env,omitempty"`
	Undo        []string                  `json:"undo,omitempty"`
	Concurrency int                       `json:"concurrency,omitzero"`
	Bind        map[string]jsontext.Value `json:"bind,omitempty"`
	Resource    string                    `json:"resource,omitzero"`
	Polls       bool                      `json:"polls,omitzero"`
	Identity    bool                      `json:"identity,omitzero"`
	Untrusted   *bool                     `json:"untrusted,omitzero"`
	MCP         *serverSpec               `json:"mcp,omitzero"`
	Effects     effectList                `json:"effects,omitzero"`
}

// A serverSpec has one of Command, URL and From.
type serverSpec struct {
	Command      string            `json:"command,omitzero"`
	Args         []string          `json:"args,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	URL          string            `json:"url,omitzero"`
	Headers      map[string]string `json:"headers,omitempty"`
	ClientID     string            `json:"client_id,omitzero"`
	ClientSecret string            `json:"client_secret,omitzero"`
	From         string            `json:"from,omitzero"`
	Server       string            `json:"server,omitzero"`
}

// An effectList is an object from globs to effects, whose order matters.
type effectList = jsontext.Value

type stageSpec struct {
	Share   []string          `json:"share,omitzero"`
	Env     map[string]string `json:"env,omitempty"`
	Network bool              `json:"network,omitzero"`
	sandboxSpec
}

type sandboxSpec struct {
	Sandbox string `json:"sandbox,omitzero"`
	Image   string `json:"image,omitzero"`
}

type agentSpec struct {
	Description  string          `json:"description,omitzero"`
	A2A          *remoteSpec     `json:"a2a,omitzero"`
	ACP          *programSpec    `json:"acp,omitzero"`
	Model        chain           `json:"model"`
	Instructions string          `json:"instructions,omitzero"`
	Constraints  []string        `json:"constraints,omitempty"`
	Tools        []string        `json:"tools,omitempty"`
	Tiers        []journal.Tier  `json:"tiers,omitempty"`
	Shell        shellSpec       `json:"shell,omitzero"`
	RunCode      sandboxSpec     `json:"run_code,omitzero"`
	FetchURL     fetchSpec       `json:"fetch_url,omitzero"`
	Writes       []string        `json:"writes,omitzero"`
	Check        string          `json:"check,omitzero"`
	Grounding    string          `json:"grounding,omitzero"`
	Episodes     bool            `json:"episodes,omitzero"`
	Skills       []string        `json:"skills,omitzero"`
	Phases       []journal.Phase `json:"phases,omitempty"`
	Output       jsontext.Value  `json:"output,omitzero"`
	Budget       budgetSpec      `json:"budget,omitzero"`
	Grants       []agentos.Grant `json:"grants,omitzero"`
	Breakers     *bool           `json:"breakers,omitzero"`
	Label        string          `json:"label,omitzero"`
	Retries      *int            `json:"retries,omitzero"`
}

type shellSpec struct {
	Allow   []string `json:"allow,omitempty"`
	Timeout duration `json:"timeout,omitzero"`
}

type fetchSpec struct {
	Private bool `json:"private,omitzero"`
}

// A chain is a model and its fallbacks, or one name.
type chain []string

func (c *chain) UnmarshalJSON(data []byte) error {
	if *c = make(chain, 1); json.Unmarshal(data, &(*c)[0]) == nil {
		return nil
	}
	return json.Unmarshal(data, (*[]string)(c))
}

// A duration is positive, and is written with its unit.
type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// A rate is written as calls/time, such as 10/m or 100/15m.
type rate tool.Rate

func (r rate) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%d/%s", r.Calls, r.Per), nil }

func (r *rate) UnmarshalText(text []byte) (err error) {
	calls, per, _ := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "/")
	if r.Per, err = ParseDuration(per); err != nil {
		r.Per, err = ParseDuration("1" + per)
	}
	if err == nil {
		r.Calls, err = strconv.Atoi(calls)
	}
	if err != nil || r.Calls <= 0 {
		return fmt.Errorf("%q is not a rate: write calls/time, such as 10/s, 10/m, 100/15m or 1000/d", text)
	}
	return nil
}

// ParseDuration reads a positive length of time, such as 500ms, 1h30m or 90d.
func ParseDuration(text string) (time.Duration, error) {
	plain := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if days, ok := strings.CutSuffix(plain, "d"); ok {
		if n, err := strconv.ParseFloat(days, 64); err == nil {
			plain = fmt.Sprintf("%fh", n*24)
		}
	}
	d, err := time.ParseDuration(plain)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a length of time: write a number above 0 and a unit, such as 30s, 5m, 2h or 7d", text)
	}
	return d, nil
}
