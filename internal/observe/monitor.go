package observe

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/agentos/agentos/internal/feed"
	"github.com/agentos/agentos/journal"
)

// maxTimed is how many waits, and how many model calls, are timed at once.
const maxTimed = 1 << 17

// A Monitor counts and logs what happens in a state folder from the time that it is made.
type Monitor struct {
	store journal.Store
	log   *slog.Logger

	mu    sync.Mutex
	query journal.FeedQuery
	// ready and asking say since when a task has waited for a worker, or for its model.
	ready, asking map[string]time.Time

	all                                         []*metric
	tasks, ended, duration, queued, escalations *metric
	calls, latency, tokens, cost, unpriced      *metric
	tools, hits, goroutines                     *metric
}

// NewMonitor returns one that reads nothing until it is run or asked.
func NewMonitor(ctx context.Context, store journal.Store, log *slog.Logger) (_ *Monitor, err error) {
	m := &Monitor{store: store, log: log, ready: map[string]time.Time{}, asking: map[string]time.Time{}}
	add := func(name, kind, help string, labels ...string) *metric {
		m.all = append(m.all, &metric{"agentos_" + name, kind, help, labels, map[string]bool{}, map[[2]string]*series{}})
		return m.all[len(m.all)-1]
	}
	m.tasks = add("tasks", "gauge", "Tasks that have not ended.", "state")
	m.ended = add("tasks_ended_total", "counter", "Tasks that have ended.", "agent", "state")
	m.duration = add("task_duration_seconds", "histogram", "From a task's creation to its end, waits included.", "agent")
	m.queued = add("queue_wait_seconds", "histogram", "From being ready to having a worker.", "agent")
	m.escalations = add("escalations_total", "counter", "Times that a task could not go on without a person.", "agent")
	m.calls = add("model_calls_total", "counter", "Attempts at a model call, by ok or the kind of failure.", "model", "outcome")
	m.latency = add("model_duration_seconds", "histogram", "From a request to its whole reply.", "model")
	m.tokens = add("tokens_total", "counter", "Tokens. Input includes cache_read and cache_write.", "model", "type")
	m.cost = add("cost_usd_total", "counter", "The cost of the calls whose cost is known.", "model")
	m.unpriced = add("unpriced_calls_total", "counter", "Calls whose cost is unknown.", "model")
	m.hits = add("cache_hits_total", "counter", "Model calls that read the prompt cache, and subtasks whose output was reused.", "cache")
	m.tools = add("tool_calls_total", "counter", "Results of tool calls.", "tool", "outcome")
	m.goroutines = add("goroutines", "gauge", "Goroutines of this process.")
	m.query = journal.FeedQuery{AllOrigins: true, Span: page, Types: names(
		journal.TaskCreated{}, journal.TaskParked{}, journal.TaskClaimed{}, journal.TaskEnded{}, journal.TimerFired{}, journal.ApprovalAnswered{}, journal.ResumeRequested{},
		journal.ModelRequested{}, journal.ModelReplied{}, journal.ModelFailed{}, journal.ModelInterrupted{}, journal.ModelVoted{}, journal.ContextSwapped{},
		journal.MemoryRecalled{}, journal.MemoryCommitted{}, journal.StageFailed{}, journal.ToolFinished{}, journal.StepReused{},
	)}
	_, m.query.After, err = store.Feed(ctx, journal.FeedQuery{})
	return m, err
}

// Start follows the feed in the background. Stop reads what is left.
func (m *Monitor) Start(ctx context.Context) (stop func()) {
	closing := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for last := false; !last; {
			select {
			case <-closing:
				last = true
			case <-time.After(feed.Poll):
			}
			if err := m.catchUp(context.WithoutCancel(ctx)); err != nil {
				m.log.Warn("metrics and logs are behind", "error", err)
			}
		}
	})
	return func() { close(closing); wg.Wait() }
}

// Metrics returns them as of now, in Prometheus's text format. It reads no task that has ended before.
func (m *Monitor) Metrics(ctx context.Context) (text []byte, _ error) {
	counts, err := m.store.Census(ctx)
	if err = errors.Join(err, m.catchUp(ctx)); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, state := range journal.Unfinished {
		m.tasks.of(string(state)).sum = float64(counts[state])
	}
	m.goroutines.of().sum = float64(runtime.NumGoroutine())
	for _, metric := range m.all {
		text = metric.appendTo(text)
	}
	return text, nil
}

func (m *Monitor) catchUp(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return feed.Drain(ctx, m.store, m.query, func(events []journal.Event, through int64) error {
		for _, e := range events {
			if err := m.apply(ctx, e); err != nil {
				return err
			}
			m.query.After = e.Pos
		}
		m.query.After = through
		return nil
	})
}

func mark(since map[string]time.Time, e journal.Event) {
	if len(since) < maxTimed {
		since[e.Task] = e.Time
	}
}

func (m *Monitor) apply(ctx context.Context, e journal.Event) error {
	switch p := e.Data.(type) {
	case journal.TaskCreated:
		if mark(m.ready, e); p.Definition != "" { // otherwise it is only a record of usage
			m.say(ctx, e, slog.LevelInfo, "run started", slog.String("tenant", p.Tenant))
		}
	case journal.TimerFired, journal.ResumeRequested, journal.ApprovalAnswered:
		mark(m.ready, e)
	case journal.TaskClaimed:
		if since, ok := m.ready[e.Task]; ok {
			m.queued.of(e.Agent).observe(e.Time.Sub(since))
		}
		delete(m.ready, e.Task)
	case journal.TaskParked:
		m.parked(ctx, e, p)
	case journal.TaskEnded:
		return m.end(ctx, e, p)
	case journal.ModelRequested:
		mark(m.asking, e)
	case journal.ModelReplied:
		if since, ok := m.asking[e.Task]; ok {
			m.latency.of(p.Spend.Model).observe(e.Time.Sub(since))
		}
		delete(m.asking, e.Task)
	case journal.ModelFailed:
		m.calls.of(p.Model, string(p.Kind)).sum++
	case journal.ToolFinished:
		if p.Outcome == journal.Missing { // a model may have made the name up
			p.Tool = overflow
		}
		m.tools.of(p.Tool, string(p.Outcome)).sum++
	case journal.StepReused:
		m.hits.of("subtask").sum++
	}
	if spend, ok := journal.Spent(e.Data); ok {
		m.spent(e, spend)
	}
	return nil
}

func (m *Monitor) parked(ctx context.Context, e journal.Event, p journal.TaskParked) {
	delete(m.ready, e.Task)
	delete(m.asking, e.Task)
	level := slog.LevelInfo
	if p.State == journal.Ready {
		mark(m.ready, e)
	}
	if p.State == journal.Escalated {
		m.escalations.of(e.Agent).sum++
		level = slog.LevelWarn
	}
	m.say(ctx, e, level, "run waits", slog.String("state", string(p.State)))
}

func (m *Monitor) end(ctx context.Context, e journal.Event, p journal.TaskEnded) error {
	delete(m.ready, e.Task)
	delete(m.asking, e.Task)
	t, err := m.store.Task(ctx, e.Task)
	if errors.Is(err, journal.ErrNotFound) || err == nil && t.Definition == "" {
		return nil
	} else if err != nil {
		return err
	}
	took, level := e.Time.Sub(t.Created), slog.LevelInfo
	if p.State == journal.Failed {
		level = slog.LevelWarn
	}
	m.ended.of(e.Agent, string(p.State)).sum++
	m.duration.of(e.Agent).observe(took)
	m.say(ctx, e, level, "run ended", slog.String("state", string(p.State)), slog.Float64("seconds", took.Seconds()))
	return nil
}

func (m *Monitor) spent(e journal.Event, s journal.Spend) {
	switch e.Data.(type) {
	case journal.ModelFailed: // counted by its kind
	case journal.ModelInterrupted:
		m.calls.of(s.Model, string(journal.Interrupted)).sum++
	default:
		m.calls.of(s.Model, string(journal.OK)).sum++
	}
	t := s.Totals()
	m.tokens.of(s.Model, "input").sum += float64(t.Input)
	m.tokens.of(s.Model, "output").sum += float64(t.Output)
	m.tokens.of(s.Model, "cache_read").sum += float64(t.Cached)
	m.tokens.of(s.Model, "cache_write").sum += float64(t.CacheWrite)
	if t.Cached > 0 {
		m.hits.of("prompt").sum++
	}
	if t.USD == nil {
		m.unpriced.of(s.Model).sum++
	} else {
		m.cost.of(s.Model).sum += *t.USD
	}
}

// say logs an event of a run's root, at the event's time. It leaves out reasons, which may quote content.
func (m *Monitor) say(ctx context.Context, e journal.Event, level slog.Level, message string, attrs ...slog.Attr) {
	if e.Task != e.Run || !m.log.Enabled(ctx, level) {
		return
	}
	r := slog.NewRecord(e.Time, level, message, 0)
	r.AddAttrs(slog.String("run", e.Run), slog.String("agent", e.Agent), slog.String("trace_id", TraceID(e.Run)))
	r.AddAttrs(attrs...)
	_ = m.log.Handler().Handle(ctx, r) // as a Logger does
}
