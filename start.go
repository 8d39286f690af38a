package agentos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/internal/engine"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

const (
	// MaxInput is the most bytes in an input, a message or an answer.
	MaxInput = 8 << 20
	// MaxAttached is the most bytes in the files of one run.
	MaxAttached = 24 << 20
	// MaxDepth is how many agents may call one another in a row, through tools and protocols.
	MaxDepth = 8
	// DefaultTenant is the tenant of a run that names none.
	DefaultTenant = "default"
	// maxLabel is the most bytes in a key or a tenant.
	maxLabel = 256
	// maxVars is the most bytes in a run's variables, which each of its steps repeats.
	maxVars = 256 << 10
)

// Start records a run of an agent or a workflow, and drives it in the background. Once Start
// has returned, the run is on disk; ctx does not bound it.
func (rt *Runtime) Start(ctx context.Context, agent, input string, options ...Option) (*Run, error) {
	c := rt.catalogue()
	a, err := c.agent(agent)
	if err != nil {
		return nil, err
	}
	l := launch{TaskCreated: journal.TaskCreated{Name: agent, Definition: a.blob.Hash, Origin: c.cfg.Origin.File, Workflow: a.def.Plan != nil}}
	for _, option := range options {
		option(&l)
	}
	created := l.TaskCreated
	if err := rt.complete(ctx, &created, input); err != nil {
		return nil, err
	}
	unjoined := rt.join(ctx, &created) // what is in its way may be the very run that has its key
	if run, err := rt.keyed(ctx, created); run != nil || err != nil {
		return run, err
	}
	if a, err = a.withClientTools(l.tools); err == nil {
		err = cmp.Or(unjoined, rt.checkBranch(ctx, a.def, created.Branch))
	}
	if err != nil {
		return nil, err
	}
	blobs, err := storeFiles(created.Files)
	if err != nil {
		return nil, err
	}
	definitions, warnings, err := rt.definitions(ctx, a)
	if err != nil {
		return nil, err
	}
	needed := slices.Clip(a.vars)
	for _, definition := range definitions {
		program, err := rt.engine.Define(definition)
		if err != nil {
			return nil, err
		}
		needed = append(needed, program.Vars()...)
	}
	for _, name := range needed {
		if _, given := created.Vars[name]; !given {
			return nil, invalid("%s needs the variable %s", agent, name)
		}
	}
	created.Definition, created.Warnings = definitions[0].Hash, warnings
	id, err := rt.create(ctx, created, append(blobs, definitions...)...)
	if errors.Is(err, journal.ErrDuplicate) {
		if run, err := rt.keyed(ctx, created); run != nil || err != nil {
			return run, err
		}
	}
	return rt.handle(id, err)
}

// create records a task for whoever asks, under the controls in force.
func (rt *Runtime) create(ctx context.Context, c journal.TaskCreated, blobs ...journal.Blob) (string, error) {
	controls, err := rt.engine.Controls(ctx, journal.Task{Definition: c.Definition, Policy: c.Policy})
	if err == nil && c.Undoes == "" {
		err = rt.engine.Stopped(ctx, c.Name, c.Tenant)
	}
	if err != nil {
		return "", err
	}
	if c.Caller, c.Policy = ActorOf(ctx).Name, controls.Blob.Hash; c.Policy != "" {
		blobs = append(blobs, controls.Blob)
	}
	hop := model.HopOf(ctx)
	hop.Untrusted = hop.Untrusted || c.Untrusted || tool.Caller(ctx) != ""
	if c.Hop = hop; hop.Depth > MaxDepth {
		return "", invalid("this is %d agents deep, and the limit is %d: they may be calling each other in a circle", hop.Depth, MaxDepth)
	} else if !hop.Expires.IsZero() && time.Now().After(hop.Expires) {
		return "", invalid("its caller's time to live has run out")
	}
	if c.Place, err = rt.place(ctx, c); err != nil {
		return "", err
	}
	rt.sweep()
	return rt.engine.Create(ctx, c, !rt.catalogue().cfg.Detached, blobs...)
}

// keyed returns the run that already has a new one's key, or nil.
func (rt *Runtime) keyed(ctx context.Context, c journal.TaskCreated) (*Run, error) {
	if c.Key == "" {
		return nil, nil
	}
	same, err := rt.store.Tasks(ctx, journal.Filter{Key: c.Key, Tenant: c.Tenant})
	if len(same) == 0 {
		return nil, err
	}
	return rt.drive(same[0].ID, nil)
}

// storeFiles moves the data of attached files into blobs.
func storeFiles(files []model.File) ([]journal.Blob, error) {
	blobs, size := make([]journal.Blob, len(files)), 0
	for i, f := range files {
		if size += len(f.Data); size > MaxAttached {
			return nil, invalid("%s takes the attached files past the limit of %d MiB", f.Name, MaxAttached>>20)
		}
		if files[i], blobs[i] = engine.StoreFile(strings.ToValidUTF8(f.Name, "\uFFFD"), f.Data); files[i].Type == "" {
			return nil, invalid("%s is not a PNG, JPEG, GIF, WebP or PDF file", f.Name)
		}
	}
	return blobs, nil
}

// complete checks a task's first event, and fills in its input and defaults.
func (rt *Runtime) complete(ctx context.Context, c *journal.TaskCreated, input string) (err error) {
	if c.Input, err = rt.admit(ctx, c.Definition, input); err != nil {
		return err
	}
	if c.Priority != "" && !slices.Contains(journal.Priorities, c.Priority) {
		return invalid("a priority is interactive, batch or housekeeping, not %q", c.Priority)
	}
	if c.Workflow && (c.Files != nil || c.Model != "" || c.Follows != "" || len(c.History) > 0) {
		return invalid("a workflow takes no file, no model and no earlier turn")
	}
	if c.Tenant, err = tenantOf(ctx, c.Tenant); err != nil {
		return err
	}
	c.Tenant = cmp.Or(c.Tenant, DefaultTenant)
	if badLabel(c.Key) || badLabel(c.Tenant) || badLabel(c.Topic) {
		return invalid("a key, a tenant or a thread's name must be text of at most %d bytes", maxLabel)
	}
	if size := len(fmt.Sprint(c.Vars)); size > maxVars {
		return invalid("the vars are over the limit of %d KiB", maxVars>>10)
	}
	for _, label := range []*string{&c.Key, &c.Topic} {
		if c.Rehearsal != nil && *label != "" { // so that it never stands in for a real run
			*label = journal.RehearsalPrefix + *label
		}
	}
	for name, value := range c.Vars {
		c.Vars[name] = strings.ToValidUTF8(rt.catalogue().mask(value), "\uFFFD")
	}
	return rt.checkModel(ctx, c.Definition, c.Model)
}

func badLabel(label string) bool {
	return len(label) > maxLabel || strings.ContainsRune(label, 0) || strings.ToValidUTF8(label, "") != label
}

// admit makes a person's text fit to record on a task with some definition.
func (rt *Runtime) admit(ctx context.Context, definition, text string) (string, error) {
	if len(text) > MaxInput {
		return "", invalid("the text is over the limit of %d MiB", MaxInput>>20)
	}
	if text == "" {
		return "", nil
	}
	mask := rt.catalogue().mask
	if b, err := rt.engine.Bind(ctx, definition); err == nil {
		mask = b.Mask
	}
	return strings.ToValidUTF8(mask(text), "\uFFFD"), nil
}

// checkModel refuses the name of a model that a definition's process would not find.
func (rt *Runtime) checkModel(ctx context.Context, definition, name string) error {
	if name == "" {
		return nil
	}
	b, err := rt.engine.Bind(ctx, definition)
	if errors.Is(err, ErrElsewhere) {
		return nil
	} else if err != nil {
		return err
	}
	if own, _ := b.Models(""); len(own) > 0 && own[0] != nil && own[0].Info().Outside {
		return invalid("an outside agent brings its own model")
	} else if _, err := b.Models(name); err != nil {
		return invalidError{err}
	}
	return nil
}
