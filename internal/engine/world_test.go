package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool"
)

// A plot is a generated run: what the model says, how it fails, and what people answer.
type plot struct {
	replies  script.Script
	failures map[int][]model.ErrorKind  // by step
	verdicts map[string]journal.Verdict // by the arguments of a call, or by a workflow's step
	def      journal.Definition
	members  []journal.Blob // the definitions of a workflow's agents
	model    model.Model    // if not the one that plays replies
}

var simulatedTools = map[string]tool.Effect{
	"look": tool.Read, "put": tool.Idempotent, "forbidden": tool.Idempotent, "flaky": tool.Read, "broken": tool.Read, "refund": tool.Critical, "tip_slow": tool.Critical,
	"batch": tool.Read, "pay": tool.Critical, "pay_probed": tool.Critical, "tip": tool.Critical, "tip_probed": tool.Critical,
}

var simulatedPolicy = sync.OnceValues(func() (*control.Snapshot, error) {
	return control.Compile(control.Controls{Policy: []control.Rule{
		{When: `tool.name.startsWith("tip")`, Then: control.Allow},
		{When: `tool.name == "forbidden"`, Then: control.Deny},
	}}, strings.Clone)
})

func newPlot(seed uint64) plot {
	random := rand.New(rand.NewPCG(seed, 0))
	p := plot{failures: map[int][]model.ErrorKind{}, verdicts: map[string]journal.Verdict{}, def: journal.Definition{Name: "sim", Steps: 4, Retries: 2}}
	names := []string{"look", "put", "forbidden", "pay", "pay_probed", "tip", "tip_probed", "ask_user", "batch"}
	for _, name := range names {
		c := tool.Contract{Name: name, Effect: simulatedTools[name], Timeout: time.Minute, Input: []byte(`{"type":"object"}`)}
		if name == "ask_user" {
			c = tool.AskUser().Contract
		}
		p.def.Tools = append(p.def.Tools, c)
	}
	names = append(names, "no_such_tool")
	verdicts := append(slices.Repeat([]journal.Verdict{journal.Approve, journal.Approve, journal.Revise}, 4), journal.Reject)
	kinds := []model.ErrorKind{model.Unavailable, model.RateLimit, model.Auth}
	for step := range 1 + random.IntN(5) {
		var reply script.Reply
		for i := range 1 + random.IntN(4) {
			args := fmt.Sprintf(`{"question":"%d.%d"}`, step, i)
			reply, p.verdicts[args] = reply.And(names[random.IntN(len(names))], args), verdicts[random.IntN(len(verdicts))]
		}
		p.replies = append(p.replies, reply)
		for random.IntN(4) == 0 {
			p.failures[step] = append(p.failures[step], kinds[random.IntN(len(kinds))])
		}
	}
	p.replies = append(p.replies, script.Say("done"), script.Say("done"))
	return p
}

// A world is all that outlives a crash: the store, the effects of tools, and the people.
type world struct {
	sent sync.Map // of requests
	t    *testing.T
	plot
	store     journal.Store
	key, home string
	bind      Binder // if not the plot's own tools and model
	// meddle is called before each append, with its number from 1.
	meddle func(n int, a journal.Append) fate

	mu       lock
	process  *process
	appends  int
	acked    []journal.Event
	effects  map[string]int      // by tool and arguments
	order    []string            // the same, as they happened
	actors   []string            // the task of each of those
	flaked   map[string]string   // the task in which a flaky call fails
	keys     map[string][]string // the idempotency keys of each
	attempts map[int]int         // model calls, by step
}

// A lock is a mutex that lets the fake clock run while it is waited for, since the store may sleep under it.
type lock struct {
	once sync.Once
	held chan struct{}
}

func (l *lock) Lock() {
	l.once.Do(func() { l.held = make(chan struct{}, 1) })
	l.held <- struct{}{}
}

func (l *lock) Unlock() { <-l.held }

type fate int

const (
	survive fate = iota
	dieBefore
	dieAfter // the append is stored, but nobody hears that it was
)

var errCrashed = errors.New("the process has crashed")

// A process is one life of an engine. Once it has crashed it can touch nothing.
type process struct {
	journal.Store
	*world
	name  string
	dead  atomic.Bool
	watch func(journal.Change)
}

var processes atomic.Int64

func (p *process) Worker(context.Context) (string, error) { return p.name, nil }
func (p *process) Watch(fn func(journal.Change))          { p.watch = fn }

func (p *process) Alive(_ context.Context, worker string) (bool, error) { return worker == p.name, nil }

func (p *process) Append(ctx context.Context, appends ...journal.Append) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead.Load() {
		return errCrashed
	}
	p.appends++
	fate := p.meddle(p.appends, appends[0])
	if p.dead.Store(fate != survive); fate == dieBefore {
		return errCrashed
	}
	if err := p.Store.Append(ctx, appends...); fate == dieAfter {
		return errCrashed
	} else if err != nil {
		return err
	}
	for _, a := range appends {
		if a.Spare && a.Events[0].Pos == 0 {
			if t, err := p.Task(ctx, a.Task); !t.State.Ended() {
				p.t.Errorf("an append was left out, though its task is %s: %v", t.State, err)
			}
			continue
		}
		p.acked = append(p.acked, a.Events...)
		p.watch(journal.Change{Task: a.Task, Run: a.Events[0].Run, Own: !a.Events[0].Data.Type().Outside})
	}
	return nil
}

func (p *process) Info() model.Info                     { return model.Info{Name: "sim"} }
func (p *process) Open(model.Prompt) model.Conversation { return p }

func (p *process) Next(ctx context.Context, history []model.Message, stream func(model.Delta)) (model.Reply, error) {
	time.Sleep(time.Duration(len(history)%3) * linger) // sometimes beyond the next commit
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := checkHistory(history); err != nil {
		p.t.Error(err)
	}
	step := len(slices.DeleteFunc(slices.Clone(history), func(m model.Message) bool { return m.Role != model.Assistant }))
	if p.attempts[step]++; p.attempts[step] <= len(p.failures[step]) {
		return model.Reply{}, &model.Error{Kind: p.failures[step][p.attempts[step]-1], Message: "simulated"}
	}
	return p.replies.Open(model.Prompt{}).Next(ctx, history, stream)
}

// checkHistory refuses what a provider would: a call without its result, or the reverse.
func checkHistory(history []model.Message) error {
	var open []model.Call
	for _, m := range history {
		if isResult := m.Role == model.ToolResult; isResult != (len(open) > 0) || isResult && m.CallID != open[0].ID {
			return fmt.Errorf("%+v is out of place in %+v", m, history)
		} else if isResult {
			open = open[1:]
		} else {
			open = m.Calls
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("calls without results: %+v", open)
	}
	return nil
}

func (p *process) binding(def *journal.Definition) (*Binding, error) {
	if p.bind != nil {
		return p.bind(def)
	}
	same := func(text string) string { return text }
	b := &Binding{Tools: map[string]tool.Tool{}, Controls: simulatedPolicy, Mask: same, Expand: same, Models: func(string) ([]model.Model, error) {
		return []model.Model{tapped{cmp.Or[model.Model](p.model, p), p.world, model.Prompt{}}}, nil
	}}
	for name := range simulatedTools {
		t := tool.Tool{Run: func(_ context.Context, c tool.Call) (tool.Result, error) { return p.run(name, c) }}
		if strings.HasSuffix(name, "_probed") {
			t.Probe = func(_ context.Context, c tool.Call) (bool, error) { return p.happened(name, c.Args), nil }
		}
		b.Tools[name] = t
	}
	return b, nil
}

func (p *process) run(name string, c tool.Call) (tool.Result, error) {
	// Parallel calls end in another order in each life.
	time.Sleep(rand.N(3 * linger))
	if name == "tip_slow" {
		time.Sleep(2 * linger)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead.Load() {
		return tool.Result{}, errCrashed
	}
	if inner := []string{"tip", "put", "pay_probed"}; name == "batch" && len(c.Trail) < len(inner) {
		return tool.Result{Inner: &tool.Inner{Tool: inner[len(c.Trail)], Args: c.Args}}, nil
	}
	what := name + string(c.Args)
	if name == "flaky" {
		p.flaked[what] = cmp.Or(p.flaked[what], c.Task)
	}
	if name == "broken" || p.flaked[what] == c.Task {
		return tool.Result{}, errors.New("simulated")
	}
	if simulatedTools[name] != tool.Read {
		p.effects[what]++
		p.order, p.actors = append(p.order, what), append(p.actors, c.Task)
		p.keys[what] = append(p.keys[what], c.Key)
		if !slices.ContainsFunc(p.acked, func(e journal.Event) bool {
			started, ok := e.Data.(journal.ToolStarted)
			return ok && e.Task == c.Task && strings.HasSuffix(c.Key, "-"+started.Call)
		}) {
			p.t.Errorf("%s ran before its start was on disk", what)
		}
	}
	return tool.Result{Text: what}, nil
}

func (w *world) happened(name string, args []byte) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.effects[name+string(args)] > 0
}

// answer is what the people in the plot do about a task that waits for them.
func (w *world) answer(t journal.Task) []journal.Payload {
	if t.Paused {
		return []journal.Payload{journal.ResumeRequested{}}
	}
	r := t.Requests[max(0, slices.IndexFunc(t.Requests, func(r journal.Request) bool { return r.Kind == journal.InDoubt }))]
	a := journal.ApprovalAnswered{Request: r.ID, Verdict: journal.Approve}
	switch r.Kind {
	case journal.InDoubt:
		if a.Finding = journal.NotHappened; w.happened(r.Tool, r.Args) {
			a.Finding = journal.Happened
		}
	case journal.Permission, journal.Question:
		if t.For != "" {
			a.Verdict = cmp.Or(w.verdicts[t.For], journal.Approve)
			break
		}
		a.Verdict, a.Message = w.verdicts[string(r.Args)], "about "+string(r.Args)
		return []journal.Payload{a, journal.MessageReceived{Text: "also " + a.Message}}
	}
	return []journal.Payload{a}
}

// live runs one process until the task ends, or the process crashes.
func (w *world) live(ctx context.Context) (journal.Task, error) {
	w.process = &process{Store: w.store, world: w, name: fmt.Sprint("process", processes.Add(1))}
	e := New(w.process, w.home, Limits{Running: 100, Queued: 100}, w.process.binding)
	defer e.Close()
	data, err := json.Marshal(w.def, journal.JSON)
	if err != nil {
		return journal.Task{}, err
	}
	blob := journal.NewBlob(data)
	if _, err := e.Define(blob); err != nil {
		return journal.Task{}, err
	}
	created := journal.TaskCreated{Name: "sim", Definition: blob.Hash, Input: "go", Key: w.key, Workflow: w.def.Plan != nil}
	id, err := e.Create(ctx, created, true, append(slices.Clip(w.members), blob)...)
	if errors.Is(err, journal.ErrDuplicate) {
		var same []journal.Task
		same, err = w.store.Tasks(ctx, journal.Filter{Key: w.key})
		id = same[0].ID
	}
	var t journal.Task
	for err == nil && !t.State.Ended() {
		if t, err = w.await(ctx, e, id); err == nil && !t.State.Ended() {
			err = w.respond(ctx, e, id, t.State.Parked())
		}
	}
	return t, err
}

// await returns the task once it has ended or waits for a person. People also
// look in on a workflow while it runs, and then it returns the zero Task.
func (w *world) await(ctx context.Context, e *Engine, id string) (journal.Task, error) {
	patience := ctx
	if w.def.Plan != nil {
		var cancel context.CancelFunc
		patience, cancel = context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
	}
	t, err := e.Wait(patience, id, func(t journal.Task) bool { return t.State.Parked() && t.Until.IsZero() })
	if errors.Is(err, context.DeadlineExceeded) {
		err = ctx.Err()
	}
	return t, err
}

// respond answers each task of a run that waits for a person. A run that is parked must have one.
func (w *world) respond(ctx context.Context, e *Engine, run string, parked bool) error {
	tasks, err := w.store.Tasks(ctx, journal.Filter{Run: run, States: journal.Unfinished})
	tasks = slices.DeleteFunc(tasks, func(t journal.Task) bool { return !t.Paused && len(t.Requests) == 0 })
	if err == nil && parked && len(tasks) == 0 {
		return errors.New("the run waits for a person, but asks nothing")
	}
	for i := 0; i < len(tasks) && err == nil; i++ {
		if strings.Contains(tasks[i].Reason, "internal error") {
			return errors.New(tasks[i].Reason)
		}
		if err = e.Tell(ctx, tasks[i], w.answer(tasks[i])...); errors.Is(err, journal.ErrEnded) && tasks[i].For != "" {
			err = nil // a step can time out or be cancelled while its answer is on the way
		}
	}
	return err
}

// tapped keeps the bytes of each request that a model is sent.
type tapped struct {
	model.Model
	world  *world
	prompt model.Prompt
}

func (t tapped) Open(p model.Prompt) model.Conversation { t.prompt = p; return t }

func (t tapped) Next(ctx context.Context, history []model.Message, stream func(model.Delta)) (model.Reply, error) {
	t.world.sent.Store(requestBytes(Sight{Prompt: t.prompt, History: history}), true)
	return t.Model.Open(t.prompt).Next(ctx, history, stream)
}

func requestBytes(s Sight) string {
	data, _ := json.Marshal(Sight{Prompt: s.Prompt, History: s.History}) // it came from JSON
	return string(data)
}
