package scheduler

import "time"

const (
	// A breaker opens after so many failures in a row.
	maxFailures = 5
	// While it is open it lets one call through after each cool-down, which doubles.
	firstCooldown = 2 * time.Second
	maxCooldown   = 30 * time.Second
)

// A breaker keeps an outage from becoming a storm of retries.
type breaker struct {
	failures int
	cooldown time.Duration // 0 while it is closed
	until    time.Time     // no call starts before this
	asked    time.Time     // the part of that which the resource itself asked for

	first  string // a task that has met the present failures
	shared bool   // so has another
}

func (b *breaker) open() bool { return b.cooldown > 0 }

func (b *breaker) admit(now time.Time) {
	if b.open() {
		b.cooldown = min(2*b.cooldown, maxCooldown)
		b.until = now.Add(b.cooldown)
	}
}

func (b *breaker) involve(task string) {
	if b.first == "" {
		b.first = task
	}
	b.shared = b.shared || b.first != task
}

// succeed closes the breaker, and reports whether it was open. A wait that the
// resource asked for still holds: this call began before it.
func (b *breaker) succeed(now time.Time) bool {
	was := b.open()
	if b.asked.After(now) {
		b.failures, b.cooldown, b.until = 0, 0, b.asked
	} else {
		*b = breaker{}
	}
	return was
}

// fail reports whether the failure is part of an outage. One task's failures
// alone are not: its own request may be the cause, so they use up its retries.
func (b *breaker) fail(task string, now time.Time, retryAfter time.Duration) bool {
	b.involve(task)
	if b.failures++; b.failures >= maxFailures && !b.open() {
		b.cooldown, b.until = firstCooldown, later(b.until, now.Add(firstCooldown))
	}
	if retryAfter > 0 {
		b.asked = later(b.asked, now.Add(retryAfter))
		b.until = later(b.until, b.asked)
	}
	return b.shared && (b.open() || retryAfter > 0)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
