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
	Failures int
	Cooldown time.Duration // 0 while it is closed
	Until    time.Time     // no call starts before this
	Asked    time.Time     // the part of that which the resource itself asked for

	First  string // a task that has met the present failures
	Shared bool   // so has another
}

func (b *breaker) open() bool { return b.Cooldown > 0 }

func (b *breaker) admit(now time.Time) {
	if b.open() {
		b.Cooldown = min(2*b.Cooldown, maxCooldown)
		b.Until = now.Add(b.Cooldown)
	}
}

func (b *breaker) involve(task string) {
	if b.First == "" {
		b.First = task
	}
	b.Shared = b.Shared || b.First != task
}

// succeed closes the breaker, and reports whether it was open. A wait that the
// resource asked for still holds: this call began before it.
func (b *breaker) succeed(now time.Time) bool {
	was := b.open()
	if b.Asked.After(now) {
		b.Failures, b.Cooldown, b.Until = 0, 0, b.Asked
	} else {
		*b = breaker{}
	}
	return was
}

// fail reports whether the failure is part of an outage. One task's failures
// alone are not: its own request may be the cause, so they use up its retries.
func (b *breaker) fail(task string, now time.Time, retryAfter time.Duration) bool {
	b.involve(task)
	if b.Failures++; b.Failures >= maxFailures && !b.open() {
		b.Cooldown, b.Until = firstCooldown, later(b.Until, now.Add(firstCooldown))
	}
	if retryAfter > 0 {
		b.Asked = later(b.Asked, now.Add(retryAfter))
		b.Until = later(b.Until, b.Asked)
	}
	return b.Shared && (b.open() || retryAfter > 0)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
