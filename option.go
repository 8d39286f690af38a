package agentos

import (
	"maps"
	"slices"
	"time"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// An Option changes how a run starts.
type Option func(*launch)

type launch struct {
	journal.TaskCreated
	tools []tool.Contract
}

// WithKey makes Start safe to repeat: within a tenant, the same key returns the
// same run, whatever else the call says.
func WithKey(key string) Option { return func(c *launch) { c.Key = key } }

// WithTenant says who the run is for. Tools, the policy and the ledger see it.
func WithTenant(tenant string) Option { return func(c *launch) { c.Tenant = tenant } }

// WithVars gives the policy values that the model cannot change.
func WithVars(vars map[string]string) Option {
	return func(c *launch) { c.Vars = maps.Clone(vars) }
}

// WithModel replaces the agent's model with one from [Config.Models].
func WithModel(name string) Option { return func(c *launch) { c.Model = name } }

// WithFile attaches an image (PNG, JPEG, GIF or WebP) or a PDF to the input.
func WithFile(name string, data []byte) Option {
	return func(c *launch) { c.Files = append(c.Files, model.File{Name: name, Data: data}) }
}

// WithPriority says how soon the run gets what tasks share.
func WithPriority(p journal.Priority) Option { return func(c *launch) { c.Priority = p } }

// WithDeadline says when the result is wanted. It orders the run among those of its priority, and does not stop it.
func WithDeadline(t time.Time) Option { return func(c *launch) { c.Deadline = t.UTC() } }

// WithBranch commits the run's edits to a git branch, and leaves the working tree alone.
func WithBranch(name string) Option { return func(c *launch) { c.Branch = name } }

// Untrusted marks the input as other people's text, so that rules which allow critical calls ask instead.
func Untrusted(is bool) Option { return func(c *launch) { c.Untrusted = is } }

// After makes the run the next turn of a thread: it starts with the history of
// the ended task that has this id.
func After(id string) Option { return func(c *launch) { c.Follows = id } }

// InThread gives the run's thread a name of the caller's own. Unless [After] says otherwise, an
// agent's run follows its tenant's latest of that agent and name, which must have ended.
func InThread(name string) Option { return func(c *launch) { c.Topic = name } }

// WithHistory begins a thread with what a user and an assistant have said elsewhere. Only roles and texts count.
func WithHistory(said ...model.Message) Option {
	return func(c *launch) { c.History = slices.Clone(said) }
}

// WithClientTools adds tools that the caller carries out. A call of one opens a request
// of kind [journal.Result]: approve that with the result as its message, or revise it with an error.
func WithClientTools(tools ...tool.Contract) Option { return func(c *launch) { c.tools = tools } }

// Rehearsed keeps the run from changing anything: see [journal.Rehearsal].
func Rehearsed(r *journal.Rehearsal) Option { return func(c *launch) { c.Rehearsal = r } }
