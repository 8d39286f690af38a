package scheduler

import (
	"time"

	"github.com/agentos/agentos/tool"
)

// A state says when a resource may be called. It changes only by steps, whether
// it is kept in memory or in a record.
type state struct {
	Breaker breaker
	Window  window
}

// opens returns when it lets a call through, if so many others are to go before that one.
func (st *state) opens(ahead int, now time.Time) time.Time {
	return later(st.Window.opens(ahead, now), st.Breaker.Until)
}

type verb int

const (
	look    verb = iota // reports whether a call could start
	admit               // counts a call, if it can start
	involve             // says that a task is held
	succeed             // reports whether that closed the breaker
	fail                // reports whether that is an outage
)

// A step is one question to a state, or one piece of news.
type step struct {
	verb       verb
	task       string
	retryAfter time.Duration
	rate       tool.Rate
	coarse     bool // see [window.admit]
}

func (st *state) take(p step, now time.Time) bool {
	st.Window.rate = p.rate
	switch p.verb {
	case involve:
		st.Breaker.involve(p.task)
		return true
	case succeed:
		return st.Breaker.succeed(now)
	case fail:
		return st.Breaker.fail(p.task, now, p.retryAfter)
	}
	free := !st.opens(0, now).After(now)
	if free && p.verb == admit {
		st.Window.admit(now, p.coarse)
		st.Breaker.admit(now)
	}
	return free
}
